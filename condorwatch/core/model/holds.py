"""Reads a hold: what kind it is, and what its job's owner can do."""

import re
from dataclasses import dataclass
from functools import lru_cache

from condorwatch.core.model.job import Hold

OUT_OF_RESOURCES, MACHINE_POLICY, SYSTEM_POLICY = 34, 21, 26
RESOURCE_CODES = (OUT_OF_RESOURCES, MACHINE_POLICY, SYSTEM_POLICY)
# Written so that the schedd can use it too.
MEMORY_WORDS = "memory|ResidentSetSize|(^|[^a-z])(OOM|RSS|RAM)([^a-z]|$)"
QUOTED_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class HoldKind:
    cause: str  # completes "held ..."
    advice: str


MEMORY = HoldKind("for using too much memory", "Raise request_memory, then release it.")
DISK = HoldKind("for using too much disk", "Raise request_disk, then release it.")
ON_REQUEST = HoldKind("on request", "Release it or remove it.")
_KINDS = {
    (3, 5): HoldKind("by its own policy", "See periodic_hold and on_exit_hold in its submit file."),
    (4,): HoldKind("for a bad credential", "Renew the proxy or token, then release it."),
    (6,): HoldKind("as its program could not be started", "Check the executable's path, mode and first line."),
    (7, 9): HoldKind("as its output could not be opened", "Make the folders of output and error, then release it."),
    (8, 10): HoldKind("as its input could not be opened", "Check the input file, then release it."),
    (12,): HoldKind(
        "as its output could not be transferred",
        "See whether it wrote all of transfer_output_files, and whether their destination has room.",
    ),
    (13,): HoldKind("as its input could not be transferred", "Check transfer_input_files, then release it."),
    (14,): HoldKind("as its working folder is out of reach", "Restore its initialdir, then release it."),
    (15,): HoldKind("since it was submitted", ON_REQUEST.advice),
    (16,): HoldKind("while its input is spooled", "The remote submit never finished; remove it and submit again."),
    (19, 48): HoldKind("as a hook of the site failed", "Show the reason to the pool's admin."),
    (20,): HoldKind("for missing its start time", "Widen deferral_window, or set a new deferral_time."),
    (MACHINE_POLICY,): HoldKind("by a machine's policy", "Ask the pool's admin which limit it met."),
    (22,): HoldKind("as its log could not be written", "Check the log's folder and its quota, then release it."),
    (SYSTEM_POLICY, 27): HoldKind("by the site's policy", "Ask the pool's admin which limit it met."),
    (32, 33): HoldKind("for transferring too much", "Send less, or raise max_transfer_input_mb or _output_mb."),
    (OUT_OF_RESOURCES,): HoldKind("for exceeding its slot", "Request more of what ran out, then release it."),
    (35, 45): HoldKind("as its container could not be started", "Check the image's name and that it can be read."),
    (46, 47): HoldKind("for running too long", "Raise its allowed duration, or split the work."),
}
_BY_CODE = {code: kind for codes, kind in _KINDS.items() for code in codes}
_OTHER = HoldKind("for another reason", "Mend what the reason names, then release it.")

_PLACE = re.compile(r"^Error from \S+: ")  # a machine may well be called big-memory-3
_MEMORY = re.compile(MEMORY_WORDS, re.IGNORECASE)
_DISK = re.compile("disk|scratch", re.IGNORECASE)
_NOT_THE_JOBS_MEMORY = re.compile(r"gpu.?s?.?memory|(node|system|machine) (is|ran) out of memory", re.IGNORECASE)
_KIND_OF_MACHINE = re.compile(
    r"(high|big|large|low|small).?memory|memory.(node|machine|queue|partition|pool)", re.IGNORECASE
)
_TIME_LIMIT = re.compile(r"\b((run|wall|cpu).?(time|clock)|time.limit)\b", re.IGNORECASE)
_EXCESS = re.compile(
    r"exceed|excess|limit|usage|request|allocat|\b(us(ed|es|ing)|over|above|too|more|out.of|OOM)\b|>", re.IGNORECASE
)
_AMOUNT = r"\D{0,6}?(\d{1,9}(?:\.\d{1,9})?) ?([MG])(?:i?B|egabytes|igabytes)\b"
_LIMIT = re.compile(rf"(?:limit|requested){_AMOUNT}", re.IGNORECASE)
_USED = re.compile(rf"(?:usage|used){_AMOUNT}", re.IGNORECASE)


def is_on_request(hold: Hold) -> bool:
    """Old logs give no code."""
    return hold.deliberate or (hold.code is None and "condor_hold" in (hold.reason or ""))


def kind_of(hold: Hold) -> HoldKind:
    if is_on_request(hold):
        return _BY_CODE.get(hold.code or 0, ON_REQUEST)
    by_text = _resource(hold.reason or "") if hold.code in RESOURCE_CODES else None
    return by_text or _BY_CODE.get(hold.code or 0, _OTHER)


@lru_cache(maxsize=1024)
def _resource(reason: str) -> HoldKind | None:
    """These codes cover disk as well as memory, and every site has its own subcodes, so only the text tells."""
    text = _KIND_OF_MACHINE.sub("", _PLACE.sub("", reason))
    memory, disk = bool(_MEMORY.search(text)), bool(_DISK.search(text))
    # A reason that gives the figures is clear, whatever else it mentions.
    may_be_time = _TIME_LIMIT.search(text) and not any(megabytes_in(reason))
    if memory == disk or may_be_time or _NOT_THE_JOBS_MEMORY.search(text):
        return None
    return MEMORY if memory else DISK


def blames_use(hold: Hold) -> bool:
    """Whether the reason is about how much the job used, and not about faulty memory, say."""
    return bool(_EXCESS.search(_PLACE.sub("", hold.reason or "")))


@lru_cache(maxsize=1024)
def megabytes_in(reason: str | None) -> tuple[int | None, int | None]:
    """The limit and the use that a memory hold's reason states."""
    limit, used = (pattern.search(reason or "") for pattern in (_LIMIT, _USED))
    return _megabytes(limit), _megabytes(used)


def _megabytes(found: re.Match[str] | None) -> int | None:
    return round(float(found[1]) * (1024 if found[2] in "gG" else 1)) if found else None


def quoted(reason: str | None) -> str:
    """A reason as the end of a sentence."""
    text = " ".join(_PLACE.sub("", reason or "").split())
    if len(text) > QUOTED_CHARACTERS:
        # Transfer errors put the file and the errno last.
        text = f"{text[: QUOTED_CHARACTERS // 4]} ... {text[-QUOTED_CHARACTERS * 3 // 4 :]}"
    return f": {text.removesuffix('.')}." if text else "."


def hold_evidence(hold: Hold) -> dict[str, object]:
    return {"hold_code": hold.code, "hold_subcode": hold.subcode, "hold_reason": hold.reason}
