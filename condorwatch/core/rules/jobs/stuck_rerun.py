"""A job was interrupted, started again, and has shown no progress since."""

from dataclasses import dataclass
from typing import Annotated

from condorwatch.core.actions import HOLD
from condorwatch.core.model.action import Step
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.history import Progress
from condorwatch.core.model.job import Status, Visibility
from condorwatch.core.model.units import HOUR, MINUTE, Bounds, Factor, Interval
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.rule import JobRule, Needs, Pace
from condorwatch.core.rules.view import JobView
from condorwatch.core.text.formatting import counted, duration, iso_time, listed
from condorwatch.core.tracking.progress import BUSY

# On stock timers the queue's CPU figure can be 20 minutes old. The next one is worth waiting for.
NEXT_SAMPLE_WITHIN = 30 * MINUTE


@dataclass(frozen=True)
class Settings(RuleSettings):
    steps: tuple[Step, ...] = (Step(HOLD),)
    no_progress_for: Interval = 2 * HOUR
    sibling_factor: Factor = 3
    min_siblings: Annotated[int, Bounds(0)] = 3
    check_output: bool = True


def check(job: JobView, settings: Settings) -> Sighting | None:
    run, progress = job.history.running, job.history.progress
    if not (run and progress and run.start is not None and (interruptions := job.interruptions)):
        return None
    if progress.paused or progress.transferring or (job.ad and (job.ad.suspended or job.ad.transferring)):
        return None
    if not job.waited(progress.seen_at, settings.no_progress_for):
        return None
    sample_is_due = job.ad and progress.cpu_seconds is not None and _flat_for(progress) < settings.no_progress_for
    if sample_is_due and not job.waited(progress.seen_at, settings.no_progress_for + NEXT_SAMPLE_WITHIN):
        return None

    witnesses = [_cpu(job, progress, settings)]
    if settings.check_output:
        witnesses.append(_output(progress))
    if settings.min_siblings:
        witnesses.append(_siblings(job, run.start, settings))
    seen = [words for agrees, words in witnesses if agrees]
    lacking = [words for agrees, words in witnesses if not agrees]
    quiet = f"Restarted after an interruption, it has shown no progress for {duration(settings.no_progress_for)}"
    return Sighting(
        summary=f"{quiet}, but {listed(lacking)}." if lacking else f"{quiet}: {listed(seen)}.",
        cause="may be hung after a restart" if lacking else "hung after a restart",
        confirmed=not lacking,
        machine=run.machine,
        evidence_at=run.start,
        evidence={
            "interrupted_at": iso_time(interruptions[-1].ended_at),
            "restarted_at": iso_time(run.start),
            "last_progress_at": iso_time(progress.seen_at),
            "cpu_seconds": progress.cpu_seconds,
            "witnesses": seen,
            "lacking": lacking,
        },
    )


def _flat_for(progress: Progress) -> float:
    return (progress.cpu_flat_to or 0) - (progress.cpu_flat_from or 0)


def _cpu(job: JobView, progress: Progress, settings: Settings) -> tuple[bool, str]:
    if job.ad is None or progress.cpu_seconds is None:
        return False, "its CPU use is unknown"
    if (job.ad.gpu_usage or 0) >= BUSY:
        return False, "it may be computing on its GPU"
    if _flat_for(progress) < settings.no_progress_for:
        return False, "its CPU figures do not yet cover that time"
    return True, "no CPU use"


def _output(progress: Progress) -> tuple[bool, str]:
    if progress.output is Visibility.NO_FILES:
        return True, "no output file"
    if progress.output is Visibility.VISIBLE:
        return True, "no new output"
    return False, "its output cannot be seen"


def _siblings(job: JobView, started: float, settings: Settings) -> tuple[bool, str]:
    siblings = job.siblings
    if siblings.succeeded < settings.min_siblings:
        return False, "too few of its siblings have finished to compare with"
    slowest = f"the slowest of {counted(siblings.succeeded, 'finished sibling')} ({duration(siblings.slowest)})"
    if not job.waited(started, settings.sibling_factor * siblings.slowest):
        return False, f"it has not run {settings.sibling_factor:g} times as long as {slowest}"
    return True, f"over {settings.sibling_factor:g} times as long as {slowest}"


RULE = JobRule(
    name="stuck_rerun",
    settings=Settings,
    check=check,
    needs_trouble=True,
    statuses=(Status.RUNNING,),
    needs=lambda _: Needs("JobStatus == 2 && NumShadowStarts > 1", never_run=False, progress=True),
    outlasts=("no_progress_for", Pace.JOB_UPDATES),
    subcode=19601,
    advice="Look for a lock or a partial file that the first run left behind.",
)
