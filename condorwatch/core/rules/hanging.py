"""What the rules about hung jobs share: the witnesses that a run makes no progress."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from condorwatch.core.model.history import Progress, Run
from condorwatch.core.model.job import Visibility
from condorwatch.core.model.units import HOUR, MINUTE, Bounds, Factor, Interval
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.view import JobView
from condorwatch.core.text.formatting import counted, duration, iso_time, listed
from condorwatch.core.tracking.progress import BUSY

# On stock timers the queue's figures can be 20 minutes old. The next ones are worth waiting for.
NEXT_SAMPLE_WITHIN = 30 * MINUTE
LOOKS_PER_WAIT = 8


@dataclass(frozen=True)
class Settings(RuleSettings):
    no_progress_for: Interval = 2 * HOUR
    sibling_factor: Factor = 3
    min_siblings: Annotated[int, Bounds(0)] = 3
    check_output: bool = True

    @property
    def look_every(self) -> float:
        return self.no_progress_for / LOOKS_PER_WAIT


class Witness(NamedTuple):
    agrees: bool
    words: str


@dataclass(frozen=True)
class Stillness:
    run: Run
    started: float
    progress: Progress
    cpu: Witness
    others: list[Witness]

    def _words(self, agrees: bool) -> list[str]:
        return [witness.words for witness in (self.cpu, *self.others) if witness.agrees is agrees]

    @property
    def is_confirmed(self) -> bool:
        return not self._words(agrees=False)

    @property
    def grounds(self) -> str:
        """The end of a sentence that says how long the run has been still."""
        return f": {listed(self._words(True))}." if self.is_confirmed else f", but {listed(self._words(False))}."

    @property
    def evidence(self) -> dict[str, object]:
        return {
            "last_progress_at": iso_time(self.progress.seen_at),
            "cpu_seconds": self.progress.cpu_seconds,
            "witnesses": self._words(True),
            "lacking": self._words(False),
        }


def stillness(job: JobView, settings: Settings) -> Stillness | None:
    """None unless the current run has shown no progress for the time."""
    run, progress, wait = job.history.running, job.history.progress, settings.no_progress_for
    if not (run and progress and run.start is not None):
        return None
    if progress.paused or progress.transferring or (job.ad and (job.ad.suspended or job.ad.transferring)):
        return None
    if not job.waited(progress.seen_at, wait):
        return None
    is_cpu_due = progress.cpu_seconds is not None and _flat_for(progress) < wait
    is_output_due = settings.check_output and progress.output is Visibility.VISIBLE and _still_for(progress) < wait
    if job.ad and (is_cpu_due or is_output_due) and not job.waited(progress.seen_at, wait + NEXT_SAMPLE_WITHIN):
        return None
    others = [_output(progress, wait)] if settings.check_output else []
    others += [_siblings(job, run.start, settings)] if settings.min_siblings else []
    return Stillness(run, run.start, progress, _cpu(job, progress, wait), others)


def _flat_for(progress: Progress) -> float:
    return (progress.cpu_flat_to or 0) - (progress.cpu_flat_from or 0)


def _still_for(progress: Progress) -> float:
    return (progress.output_looked_at or 0) - progress.seen_at


def _cpu(job: JobView, progress: Progress, wait: float) -> Witness:
    if job.ad is None or progress.cpu_seconds is None:
        return Witness(False, "its CPU use is unknown")
    if (job.ad.gpu_usage or 0) >= BUSY:
        return Witness(False, "it may be computing on its GPU")
    if _flat_for(progress) < wait:
        return Witness(False, "its CPU figures do not yet cover that time")
    return Witness(True, "no CPU use")


def _output(progress: Progress, wait: float) -> Witness:
    if progress.output is Visibility.NO_FILES:
        return Witness(True, "no output file")
    if progress.output is Visibility.VISIBLE and _still_for(progress) >= wait:
        return Witness(True, "no new output")
    return Witness(False, "its output cannot be seen")


def _siblings(job: JobView, started: float, settings: Settings) -> Witness:
    siblings = job.siblings
    if siblings.succeeded < settings.min_siblings:
        return Witness(False, "too few of its siblings have finished to compare with")
    slowest = f"the slowest of {counted(siblings.succeeded, 'finished sibling')} ({duration(siblings.slowest)})"
    if not job.waited(started, settings.sibling_factor * siblings.slowest):
        return Witness(False, f"it has not run {settings.sibling_factor:g} times as long as {slowest}")
    return Witness(True, f"over {settings.sibling_factor:g} times as long as {slowest}")
