"""Picks the job and the slots out of saved files, and refuses those from which a match would be judged wrongly."""

from dataclasses import dataclass

from classad2 import ClassAd

from condorwatch.classads.saved_text import Damaged, SavedAd, ads_in
from condorwatch.classads.structure import mentions
from condorwatch.classads.values import job_id, stated_text, stated_whole
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import Status
from condorwatch.core.text.formatting import counted, listed
from condorwatch.matching.slot_table import text_of
from condorwatch.pool.one_job.details import SavedFile
from condorwatch.worker import Problem

_JOBS_NAMED = 5
_STATUS_WORDS = {int(status): status.name.lower().replace("_", " ") for status in Status}


@dataclass(frozen=True)
class _Kind:
    noun: str
    option: str
    command: str
    numbers: tuple[str, ...]  # that every whole ad states
    others: tuple[str, ...]
    late: str  # near the end of a whole ad, though people also delete it for privacy

    def cure(self) -> str:
        return f"give {self.option} all that `{self.command}` prints"


_JOB = _Kind("job", "--job-ad", "condor_q -long JOB", ("ClusterId", "ProcId", "JobStatus"), ("Requirements",), "User")
_SLOT = _Kind(
    "slot",
    "--slot-ads",
    "condor_status -long",
    (),
    ("Arch", "Cpus", "Memory", "Name", "Requirements", "State"),
    "UidDomain",
)


def job_in(file: SavedFile, wanted: JobId | None) -> tuple[ClassAd, list[str]]:
    """The ad of an idle or held job, and notes on it."""
    jobs = {job_id(saved.ad): saved for saved in _whole_ads(file, _JOB)}
    waiting = [job for job, saved in jobs.items() if saved.ad["JobStatus"] in (Status.IDLE, Status.HELD)]
    choices = [wanted] if wanted else waiting or list(jobs)
    if wanted and wanted not in jobs:
        raise Problem(f"{file.name} has no job {wanted}; choose from {_named(list(jobs))}")
    if len(waiting) > 1 and not wanted:
        example = f"condorwatch explain {waiting[0]} --job-ad ..."
        raise Problem(f"{file.name} has the waiting jobs {_named(waiting)}; name one, as in `{example}`")
    chosen = jobs[choices[0]]
    if choices[0] not in waiting:
        status = _STATUS_WORDS.get(chosen.ad["JobStatus"], "in an unknown state")
        cure = "save the ad while the job is idle or held, or explain its runs with --log"
        raise Problem(f"{file.name}, line {chosen.line}: job {choices[0]} is {status}, so it needs no match; {cure}")
    return chosen.ad, _doubts(file, [chosen], _JOB)


def slots_in(file: SavedFile) -> tuple[list[ClassAd], list[str]]:
    """The slots, and notes on them. Of one that was pasted twice, the later ad counts."""
    found = _whole_ads(file, _SLOT)
    return list({text_of(ad, "Name"): ad for _, ad in found}.values()), _doubts(file, found, _SLOT)


def _whole_ads(file: SavedFile, kind: _Kind) -> list[SavedAd]:
    try:
        ads = [(_kind_of(saved, kind), saved) for saved in ads_in(file.text)]
        found = [saved for its_kind, saved in ads if its_kind is kind]
        for line, ad in found:
            if lacking := _lacking(ad, kind):
                raise Damaged(line, f"the {kind.noun} ad that starts here has no {listed(lacking)}; {kind.cure()}")
    except Damaged as error:
        raise Problem(f"{file.name}, {error}") from None
    if found:
        return found
    if other := next((its_kind for its_kind, _ in ads if its_kind), None):
        raise Problem(f"{file.name} has only {other.noun} ads, which belong after {other.option}; {kind.cure()}")
    if not file.text.strip():
        raise Problem(f"{file.name} is empty; {kind.cure()}")
    raise Problem(f"{file.name} has no {kind.noun} ad as text in the form of -long, -long:new or -json; {kind.cure()}")


def _kind_of(saved: SavedAd, wanted: _Kind) -> _Kind | None:
    """None for another daemon's ad, as `condor_status -any` lists them."""
    if stated := stated_text(saved.ad, "MyType"):
        return {"job": _JOB, "machine": _SLOT, "slot": _SLOT}.get(stated.lower())
    for kind in (_JOB, _SLOT):
        if not _lacking(saved.ad, kind):
            return kind
    cure = f"delete it if it is other text, or the blank lines that split an ad; else {wanted.cure()}"
    raise Damaged(saved.line, f"what starts here is no whole ad; {cure}")


def _lacking(ad: ClassAd, kind: _Kind) -> list[str]:
    read = mentions(text_of(ad, "Requirements") or "").references if kind is _SLOT else ()
    policy = [reference.spelling for reference in read if reference.name in ("start", "withinresourcelimits")]
    # The job's id goes into commands, so only a plain number will do.
    unstated = [name for name in kind.numbers if (value := stated_whole(ad, name)) is None or value < 0]
    return [*(f"number for {name}" for name in unstated), *(name for name in (*kind.others, *policy) if name not in ad)]


def _doubts(file: SavedFile, found: list[SavedAd], kind: _Kind) -> list[str]:
    short = [line for line, ad in found if kind.late not in ad]
    doubt = "so it may be cut short. What it lacks is taken to be undefined"
    return [f"The ad at line {line} of {file.name} has no {kind.late}, {doubt}." for line in short[:1]]


def _named(jobs: list[JobId]) -> str:
    more = [counted(len(jobs) - _JOBS_NAMED, "other")] if len(jobs) > _JOBS_NAMED else []
    return listed([*map(str, jobs[:_JOBS_NAMED]), *more])
