"""What the words of a reason say. Every site and version has its own, so nothing is concluded from unclear ones."""

import re
from functools import lru_cache

from condorwatch.core.model.faults import Fault

# Written so that the schedd can use them too.
MEMORY_WORDS = "memory|ResidentSetSize|(^|[^a-z])(OOM|RSS|RAM|[vp]?mem)([^a-z]|$)"
DISK_WORDS = "disk|scratch"
QUOTED_CHARACTERS = 700


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_PLACE = re.compile(r"^Error from (?:starter on )?\S+: ")  # a machine may well be called big-memory-3
_KIND_OF_MACHINE = _words(
    r"(high|big|large|low|small).?mem(ory|\b)(?!.?us)|mem(ory)?.(node|machine|queue|partition|pool)"
)
_NOT_ITS_REQUEST = _words(r"gpu.?s?.?mem|(node|system|machine) (is|ran) out of memory|/dev/shm")
_UNUSED = _words(
    r"wast(e|ing)|less than \d+ ?(%|percent)|under.?utiliz|far below|reduce your request|efficiency|UserCpu ?<"
)
_DISK_ITSELF = _words(r"disk.(I/O|server|maintenance|failure|error)")
_NOT_RUN_TIME = _words(
    r"\b(idle|held|on hold|in the queue) (for|too|more|longer|over)\b|\b(idle|hold|queue|wait(ing)?).?time"
    r"|container runtime"
)
_LIMITED = {
    Fault.MEMORY: _words(MEMORY_WORDS),
    Fault.DISK: _words(DISK_WORDS),
    Fault.TIME_LIMIT: _words(
        r"(run(ning)?|wall|cpu|execution).?(time|clock)|time.?limit|(job|execute).?duration|timed? ?out"
        r"|\b(wall|cput)\b"
        r"|\b(ran|runs?|running|executing) (for )?(too long|(more|longer) than|over \d)|(complete|finish) (with)?in \d"
        r"|(exceed|limit|maximum).{0,30}\d ?(h|hrs?|hours?|days?)\b|\d.?(h|hrs?|hours?|days?) (limit|max)"
        r"|(time\(\)|CurrentTime) ?- ?Job\w*Start\w*Date|JobStatus ?=\??= ?2.{0,40}EnteredCurrentStatus"
    ),
    Fault.EXIT_CODE: _words(r"exit.?(code|status)|exited with(?! (a )?signal)|non.?zero|ExitBySignal"),
    Fault.CREDENTIAL: _words(r"credential|proxy|token|kerberos|x509"),
}
_SIGNALLED = _words(r"\bsignal\b|seg(mentation )?fault")
_SAVED = _words(r"\bcheckpoint(ed|ing)?\b")
_NOT_SAVED = _words(r"\b(no|not|without)\b|n't|cannot|unable|fail|error|missing|corrupt|invalid|evaluated to")
_FAILED = {
    Fault.CONTAINER: _words(
        r"singularity|apptainer|docker|unable to find image|(container|\.sif) image|pull access|manifest unknown"
    ),
    Fault.EXECUTABLE: _words(r"failed to execute|exec format error|invalid interpreter|executable file not found"),
    Fault.INPUT: _words(r"standard input|stage.?in\b|initial working directory"),
    Fault.OUTPUT: _words(r"standard (output|error)|stage.?out\b"),
    Fault.CREDENTIAL: _words(
        r"(credential|proxy|token)s?\b.{0,40}(expired|not available|unavailable|missing|invalid)|expired (proxy|token)"
        r"|proxy (is )?about to expire|\b(no|failed to( \w+){1,4}) (credential|proxy|token)"
    ),
    Fault.LOST_CONTACT: _words(
        r"no longer talk to|socket .{0,60}closed|disconnected|lease.{0,40}expired|reconnect|not found at execution"
    ),
}
_EXCESS = _words(
    r"exceed|excess|limit|usage|request|allocat|exhaust|killed:|\b(us(ed|es|ing)|over|above|too|more|out.of|OOM)\b|>"
)
_AMOUNT = r"\D{0,6}?(\d{1,12}(?:\.\d{1,9})?) ?([KMGT])(?:i?B|[a-z]{3}bytes)\b"
_LIMIT = _words(rf"(?:limit|requested|allocated disk|request_disk){_AMOUNT}")
_USED = _words(rf"(?:usage|used){_AMOUNT}")


@lru_cache(maxsize=256)
def without_place(reason: str | None) -> str:
    return " ".join(_PLACE.sub("", reason or "").split())


@lru_cache(maxsize=1024)
def limits_named(reason: str) -> frozenset[Fault]:
    """What a policy's reason may have been for. One that quotes a long expression names several."""
    text = _DISK_ITSELF.sub("", _KIND_OF_MACHINE.sub("", without_place(reason)))
    named = {fault for fault, words in _LIMITED.items() if words.search(text)}
    if _UNUSED.search(text):
        named -= {Fault.MEMORY, Fault.DISK, Fault.TIME_LIMIT}
    # A reason that gives sizes is clear, whatever else it mentions.
    if _NOT_RUN_TIME.search(text) or any(kilobytes_in(reason)):
        named.discard(Fault.TIME_LIMIT)
    return frozenset(named)


def names_signal(reason: str) -> bool:
    return bool(_SIGNALLED.search(reason))


def tells_of_checkpoint(reason: str | None) -> bool:
    """Whether it says that the work was saved, and complains of nothing."""
    return bool(reason and _SAVED.search(reason) and not (_NOT_SAVED.search(reason) or limits_named(reason)))


def is_beyond_request(reason: str | None) -> bool:
    """Whether it speaks of memory that request_memory does not set."""
    return bool(_NOT_ITS_REQUEST.search(reason or ""))


def failure_named(reason: str) -> Fault | None:
    """What an error of the shadow or the starter was about."""
    text = without_place(reason)
    subject = re.sub(r"'[^']*'", "", text)  # without the job's own paths and arguments
    return next((fault for fault, words in _FAILED.items() if words.search(subject)), None)


def blames_use(reason: str | None) -> bool:
    """Whether the reason is about how much the job used, and not about faulty memory, say."""
    return bool(_EXCESS.search(without_place(reason)))


@lru_cache(maxsize=1024)
def kilobytes_in(reason: str | None) -> tuple[int | None, int | None]:
    """The limit and the use that a reason states."""
    limit, used = (pattern.search(reason or "") for pattern in (_LIMIT, _USED))
    return _kilobytes(limit), _kilobytes(used)


def _kilobytes(found: re.Match[str] | None) -> int | None:
    return round(float(found[1]) * 1024 ** "KMGT".index(found[2].upper())) if found else None


@lru_cache(maxsize=1024)
def quoted(reason: str | None) -> str:
    """A reason as the end of a sentence. The finding's evidence has the end of a very long one."""
    text = without_place(reason).rstrip(".| ")
    if len(text) > QUOTED_CHARACTERS:
        text = f"{text[:QUOTED_CHARACTERS]} .."
    return f": {text}." if text else "."
