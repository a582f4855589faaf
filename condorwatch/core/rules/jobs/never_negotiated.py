"""A job fits a free slot, and the negotiator does not look at it."""

from dataclasses import dataclass

from condorwatch.core.actions import NUDGE, RESCHEDULE
from condorwatch.core.model.action import Step
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import Status
from condorwatch.core.model.units import MINUTE, Interval
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.rule import JobRule, Needs, Pace
from condorwatch.core.rules.view import JobView
from condorwatch.core.text.formatting import duration, iso_time

# In a busy pool some slot is always free for a moment. One that stays free for several cycles is another matter.
SEVERAL_CYCLES = 5 * MINUTE


@dataclass(frozen=True)
class Settings(RuleSettings):
    steps: tuple[Step, ...] = (Step(RESCHEDULE), Step(NUDGE, after=5 * MINUTE))
    idle_for: Interval = 30 * MINUTE


def overlooked_since(job: JobView, idle_for: float) -> float | None:
    """Since when a job that waits for nothing else has gone unconsidered beside a free slot, if for that long."""
    ad, waiting, pool, free_since = job.ad, job.waiting, job.pool, job.free_since
    if not (ad and waiting and pool) or free_since is None or ad.waits_for or pool.schedd_is_full:
        return None
    if waiting.rejection and "no match" not in waiting.rejection:
        return None  # a quota, a limit or its owner's priority
    since = max(ad.entered_status, waiting.considered_at or 0)
    # Only a later sweep can show that the slot stayed free and the job unconsidered.
    seen_for = pool.observed_at - job.state.steady(free_since)
    if seen_for < min(idle_for, SEVERAL_CYCLES) or pool.observed_at - job.state.steady(since) < idle_for:
        return None
    return since


def check(job: JobView, settings: Settings) -> Sighting | None:
    since = overlooked_since(job, settings.idle_for)
    if since is None:
        return None
    assert job.ad and job.waiting and job.waiting.match and job.pool and job.free_since
    slot, last_cycle = job.waiting.match.free[0], job.pool.last_negotiation
    cause, ending, confirmed = "not looked at by the negotiator", ".", True
    if job.ad.released_early:
        cause, ending = "overlooked by the schedd", ", as it was released before its last run had ended."
    elif last_cycle is not None and last_cycle > job.free_since:
        # Where cycles run anyway, a quota or a ceiling is the likelier cause, and starting another would not help.
        cause, ending, confirmed = "passed over by the negotiator", ", though the negotiator is running cycles.", False
    return Sighting(
        summary=f"It fits the free slot {slot}, but has not been considered for {duration(settings.idle_for)}{ending}",
        cause=cause,
        confirmed=confirmed,
        stands_for=job.waiting.alike,
        evidence_at=since,
        evidence={
            "free_slot": slot,
            "unconsidered_since": iso_time(since),
            "jobs_alike": job.waiting.alike,
            "last_negotiation": last_cycle and iso_time(last_cycle),
        },
    )


RULE = JobRule(
    name="never_negotiated",
    settings=Settings,
    check=check,
    statuses=(Status.IDLE,),
    needs=lambda settings: Needs(idle_for=settings.idle_for),
    needs_queue=True,
    outlasts=("idle_for", Pace.NEGOTIATIONS),
    subcode=19604,
    advice="Nothing is wrong with the job; ask the pool's admin to look at the negotiator.",
)
