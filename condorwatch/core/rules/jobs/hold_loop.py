"""A job is held and released again and again for one reason."""

from dataclasses import dataclass

from condorwatch.core.model import holds
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.history import Ending
from condorwatch.core.model.job import Hold
from condorwatch.core.model.units import DAY, Interval, PerJobCount
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.relapse import has_outlasted
from condorwatch.core.rules.rule import JobRule
from condorwatch.core.rules.view import JobView
from condorwatch.core.text.formatting import counted, duration, iso_time


@dataclass(frozen=True)
class Settings(RuleSettings):
    count: PerJobCount = 5
    window: Interval = DAY


def check(job: JobView, settings: Settings) -> Sighting | None:
    every = job.history.holds
    if len(every) < settings.count or holds.is_on_request(last := every[-1]):
        return None
    reason = _reason(last)
    alike = [
        hold
        for hold in every
        if not (hold.excused or job.waited(hold.time, settings.window)) and _reason(hold) == reason
    ]
    if len(alike) < settings.count:
        return None
    if has_outlasted(job, (run for run in job.history.runs if run.ending is Ending.HELD)):
        return None
    kind = holds.kind_of(last)
    return Sighting(
        summary=f"Held {counted(len(alike), 'time')} within {duration(settings.window)} {kind.cause}, "
        f"and released in between{holds.quoted(last.reason)} {kind.advice}",
        cause=f"held again and again {kind.cause}",
        # Some jobs work in slices: they checkpoint, meet a time limit, and are released to go on.
        confirmed=not (job.ad and job.ad.checkpointed),
        evidence_at=last.time,
        evidence=holds.hold_evidence(last)
        | {"holds": len(alike), "first_at": iso_time(alike[0].time), "last_at": iso_time(last.time)},
    )


def _reason(hold: Hold) -> object:
    """The text differs with the machine. A job that is held at a higher memory limit each time is getting somewhere."""
    kind = holds.kind_of(hold)
    return hold.code, kind, holds.megabytes_in(hold.reason)[0] if kind is holds.MEMORY else None


RULE = JobRule(
    name="hold_loop",
    settings=Settings,
    check=check,
    needs_trouble=True,
    subcode=19610,
    advice="Releasing the job does not cure this; mend the cause, and give periodic_release a limit.",
)
