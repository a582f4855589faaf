"""A job fits a free slot, and does not get it."""

from dataclasses import dataclass, replace

from condorwatch.core.actions import NUDGE, REPAIR, RESCHEDULE
from condorwatch.core.model.action import Step
from condorwatch.core.model.blockage import Blockage
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import Status
from condorwatch.core.model.match import Edit
from condorwatch.core.model.obstacles import Obstacle, is_plain_rejection
from condorwatch.core.model.units import MINUTE, Interval
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.idle_time import idle_since
from condorwatch.core.rules.rule import JobRule, Needs, Pace
from condorwatch.core.rules.view import JobView
from condorwatch.core.text import obstacles as words
from condorwatch.core.text.formatting import duration, iso_time

# In a busy pool some slot is always free for a moment. One that stays free for several cycles is another matter.
SEVERAL_CYCLES = 5 * MINUTE
CAUSES = {
    Obstacle.NO_CYCLE: "not looked at by the negotiator",
    Obstacle.RELEASED_EARLY: "overlooked by the schedd",
    Obstacle.BLOCKED: "behind its owner's jobs that get no slot",
    Obstacle.ACTIVATION_REFUSED: "behind its owner's jobs that slots refuse to start",
    Obstacle.CLAIM_FAILS: "matched, but the claim fails",
    Obstacle.REJECTED: "rejected by the negotiator, though a free slot fits",
    Obstacle.PASSED_OVER: "passed over by the negotiator",
}
OUTLAST_ANY_CYCLE = (Obstacle.BLOCKED, Obstacle.ACTIVATION_REFUSED, Obstacle.CLAIM_FAILS, Obstacle.REJECTED)


@dataclass(frozen=True)
class Settings(RuleSettings):
    steps: tuple[Step, ...] = (Step(REPAIR), Step(RESCHEDULE), Step(NUDGE, after=5 * MINUTE))
    idle_for: Interval = 30 * MINUTE


def _has_lasted(job: JobView, since: float, seconds: float) -> bool:
    """Only a later sweep can show that nothing has changed."""
    return job.pool is not None and job.pool.observed_at - job.state.steady(since) >= seconds


def _beside_free_slot_since(job: JobView, idle_for: float) -> float | None:
    """Since when a slot has stood free for a long-idle job that waits for nothing by design."""
    ad, waiting, pool = job.ad, job.waiting, job.pool
    if not (ad and waiting and pool) or ad.waits_for or pool.schedd_is_full or waiting.standing.is_at_limit:
        return None
    since = min(job.state.free_since.get(waiting.leader or ad.job, {}).values(), default=None)
    if since is None or not _has_lasted(job, since, min(idle_for, SEVERAL_CYCLES)):
        return None
    return since if _has_lasted(job, idle_since(job), idle_for) else None


def overlooked_since(job: JobView, idle_for: float) -> float | None:
    """Since when a job that waits for nothing else has gone unconsidered beside a free slot, if for that long."""
    waiting = job.waiting
    if waiting is None or _beside_free_slot_since(job, idle_for) is None:
        return None
    if waiting.rejection and not is_plain_rejection(waiting.rejection):
        return None
    since = max(idle_since(job), waiting.considered_at or 0)
    return since if _has_lasted(job, since, idle_for) else None


def _obstacle(job: JobView, idle_for: float, free_since: float) -> Obstacle | None:
    ad, waiting, pool = job.ad, job.waiting, job.pool
    assert ad and waiting and pool
    if waiting.blockage:
        return Obstacle.BLOCKED
    is_overlooked = overlooked_since(job, idle_for) is not None
    if is_overlooked and ad.released_early:
        return Obstacle.RELEASED_EARLY
    # A partitionable slot of a busy pool can look free at many sweeps and be full at each cycle, so this takes longer.
    is_rejected = (
        is_plain_rejection(waiting.rejection)
        and (waiting.considered_at or 0) > free_since + idle_for / 2
        and _has_lasted(job, max(free_since, waiting.matched_at or 0), idle_for)
    )
    if not (is_overlooked or is_rejected):
        return None
    if wasted := waiting.standing.wasted_match(max(free_since, pool.observed_at - SEVERAL_CYCLES)):
        return wasted
    if not is_overlooked:
        return Obstacle.REJECTED
    if (pool.last_negotiation or 0) <= free_since:
        return Obstacle.NO_CYCLE
    # The cycles that passed a job by before its repair say nothing of the next ones.
    acted_at = job.case.acted_at if job.case else None
    return None if acted_at and not _has_lasted(job, acted_at, min(idle_for, SEVERAL_CYCLES)) else Obstacle.PASSED_OVER


def _summary(job: JobView, obstacle: Obstacle, slot: str, idle_for: float) -> str:
    assert job.waiting
    unconsidered = f"It fits the free slot {slot}, but has not been considered for {duration(idle_for)}"
    match obstacle:
        case Obstacle.NO_CYCLE:
            return f"{unconsidered}."
        case Obstacle.RELEASED_EARLY:
            return f"{unconsidered}, as it was released before its last run had ended."
        case Obstacle.BLOCKED:
            assert job.waiting.blockage
            return words.blocked(job.history.job, job.waiting.blockage)
        case Obstacle.ACTIVATION_REFUSED:
            return words.behind_refused(job.waiting.standing)
        case Obstacle.CLAIM_FAILS:
            return words.claim_fails(slot, job.waiting.standing)
        case Obstacle.REJECTED:
            return words.rejected(slot)
        case Obstacle.PASSED_OVER:
            return words.passed_over(slot)


def check(job: JobView, settings: Settings) -> Sighting | None:
    free_since = _beside_free_slot_since(job, settings.idle_for)
    if free_since is None or (obstacle := _obstacle(job, settings.idle_for, free_since)) is None:
        return None
    waiting = job.waiting
    assert job.ad and job.pool and waiting and waiting.match
    slot, last_cycle = waiting.match.free[0], job.pool.last_negotiation
    overlooked = overlooked_since(job, settings.idle_for)
    sighting = Sighting(
        summary=_summary(job, obstacle, slot, settings.idle_for),
        cause=CAUSES[obstacle],
        # Where cycles run anyway, a quota is the likelier cause, and starting another would not help.
        confirmed=obstacle is not Obstacle.PASSED_OVER,
        stands_for=1 + waiting.unlisted if waiting.blockage else waiting.alike,
        # A rejection that is repeated in each cycle is no news, and must not start the ladder again.
        evidence_at=overlooked or idle_since(job),
        evidence={
            "obstacle": obstacle.value,
            "free_slot": slot,
            "unconsidered_since": overlooked and iso_time(overlooked),
            "jobs_alike": waiting.alike,
            "last_negotiation": last_cycle and iso_time(last_cycle),
        },
        futile=(REPAIR, RESCHEDULE, NUDGE) if obstacle in OUTLAST_ANY_CYCLE else (REPAIR,),
    )
    return _with_blockage(sighting, waiting.blockage, job.ad.owner) if waiting.blockage else sighting


def _with_blockage(sighting: Sighting, blockage: Blockage, owner: str) -> Sighting:
    blockers = {"blocking_clusters": list(blockage.clusters[:20]), "blocking_jobs": blockage.jobs}
    sighting = replace(sighting, circumstance=owner, evidence={**sighting.evidence, **blockers})
    # Jobs that only wait for a busy slot are healthy, and keep the place that their owner gave them.
    if not blockage.hopeless or blockage.cure is None:
        return sighting
    raised = Edit("JobPrio", str(blockage.cure), str(blockage.priority))
    return replace(sighting, repair=(raised,), futile=(RESCHEDULE, NUDGE))


RULE = JobRule(
    name="never_negotiated",
    settings=Settings,
    check=check,
    statuses=(Status.IDLE,),
    offers=(REPAIR,),
    needs=lambda settings: Needs(idle_for=settings.idle_for),
    needs_queue=True,
    outlasts=("idle_for", Pace.NEGOTIATIONS),
    subcode=19604,
    advice="Nothing is wrong with the job; `condorwatch explain` says what is in its way, and who can clear it.",
)
