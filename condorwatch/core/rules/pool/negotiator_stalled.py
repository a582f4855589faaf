"""Jobs wait beside free slots, and the negotiator runs no cycle."""

from dataclasses import dataclass

from condorwatch.core.actions import NUDGE, RESCHEDULE
from condorwatch.core.model.events import JobId
from condorwatch.core.model.findings import Cover, Sighting
from condorwatch.core.model.job import Status
from condorwatch.core.model.units import MINUTE, Interval
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.jobs import never_negotiated
from condorwatch.core.rules.rule import Needs, Pace, PoolRule
from condorwatch.core.rules.view import JobView, PoolView
from condorwatch.core.text.formatting import counted, duration, iso_time
from condorwatch.core.tracking.state import Case, State

CYCLE_FOLLOWS_WITHIN = MINUTE
ASKER = never_negotiated.RULE.name
NO_NUDGES = Cover(ASKER, action=NUDGE)


@dataclass(frozen=True)
class Settings(RuleSettings):
    idle_for: Interval = 30 * MINUTE


def check(view: PoolView, settings: Settings) -> list[Sighting]:
    state, pool = view.state, view.pool
    if not (pool and pool.negotiator_asked):
        return []
    # A negotiator that does not answer this account may still be at work, which shows in the jobs.
    stamps = (waiting.considered_at or 0 for waiting in state.waiting.values())
    last_sign = state.steady(max(pool.last_negotiation or 0, *stamps, 0))
    if pool.observed_at - last_sign < settings.idle_for:
        return []
    overlooked = {
        job: since
        for job in state.free_since
        if job in state.histories
        and (
            since := never_negotiated.overlooked_since(
                JobView(state, state.histories[job], view.now), settings.idle_for
            )
        )
    }
    if not overlooked:
        return []

    grace = min(CYCLE_FOLLOWS_WITHIN, settings.idle_for)
    in_vain = [
        case for case in _requests(state) if last_sign + grace < (case.stepped_at or 0) < pool.observed_at - grace
    ]
    answers, since = pool.last_negotiation is not None, min(overlooked.values())
    if answers and not in_vain and pool.observed_at - state.steady(since) < 2 * settings.idle_for:
        return []  # it may only be waiting to be asked
    jobs = sum(state.waiting[job].alike for job in overlooked)
    trouble = "has run no cycle" if answers else "does not answer, and has considered no job"
    sighting = Sighting(
        summary=f"The negotiator {trouble} for over {duration(settings.idle_for)}"
        + (", even when asked" if in_vain else "")
        + f", while free slots could run {counted(jobs, 'waiting job')}; "
        "look at NegotiatorLog on the central manager, and restart it with condor_restart -negotiator.",
        cause="the negotiator runs no cycles",
        confirmed=bool(in_vain),
        evidence_at=since,
        evidence={
            "waiting_jobs": jobs,
            "negotiator_answers": answers,
            "asked": bool(in_vain),
            "last_negotiation": pool.last_negotiation and iso_time(pool.last_negotiation),
        },
        # A reschedule can be lost on its way, so a negotiator that answers is owed one round of nudges.
        covers=NO_NUDGES if any(case.touched_job or not answers for case in in_vain) else None,
    )
    return [sighting]


def _requests(state: State) -> list[Case]:
    """The cases in which a negotiation was really asked for, on behalf of a job that has not run since."""
    requests = []
    for job, cases in state.cases.items():
        case = cases.get(ASKER)
        history = state.histories.get(job) if isinstance(job, JobId) else None
        if case and case.stepped_at and history and state.status(history) is Status.IDLE:
            has_run = bool(history.runs) and history.runs[-1].ended_at > case.stepped_at
            was_refused = case.skip_wait
            asked = any(step in (RESCHEDULE, NUDGE) for step in case.ladder[: case.step])
            requests += [case] if asked and not (case.rehearsed or was_refused or has_run) else []
    return requests


RULE = PoolRule(
    name="negotiator_stalled",
    settings=Settings,
    check=check,
    may_cover=NO_NUDGES,
    statuses=(Status.IDLE,),
    needs=lambda settings: Needs(idle_for=settings.idle_for),
    needs_queue=True,
    outlasts=("idle_for", Pace.NEGOTIATIONS),
    subcode=19607,
    advice="Nothing is wrong with the jobs; the pool's admin must restart the negotiator.",
)
