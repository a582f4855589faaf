"""Gathers the facts on which the gate judges a step."""

from collections.abc import Iterator
from itertools import chain

from condorwatch.core.deciding import ladder
from condorwatch.core.deciding.budgets import Account, Spending
from condorwatch.core.deciding.detector import Detector
from condorwatch.core.deciding.due_steps import Due
from condorwatch.core.deciding.gate import Request
from condorwatch.core.deciding.trials import Trials
from condorwatch.core.model.events import JobId
from condorwatch.core.model.findings import Cover
from condorwatch.core.model.job import ON_A_SLOT, Hold, is_personal_reason
from condorwatch.core.model.subject import Subject, place
from condorwatch.core.policy.overrides import JobPolicy, Policy
from condorwatch.core.policy.settings import thresholds
from condorwatch.core.rules.rule import PoolRule, Rule
from condorwatch.core.rules.view import JobView
from condorwatch.core.tracking.state import Case, State


class Requests:
    def __init__(self, state: State, policy: Policy, detector: Detector, spent: dict[Account, Spending]) -> None:
        self._state = state
        self._policy = policy
        self._detector = detector
        self._spent = spent
        self.trials = Trials()

    def for_step(self, item: Due, now: float) -> Request:
        state, name, action = self._state, item.rule.name, item.step.action
        view = JobView(state, state.histories[item.subject], now) if isinstance(item.subject, JobId) else None
        ad = state.ads.get(item.subject) if isinstance(item.subject, JobId) else None
        status, hold = (view.status, view.hold) if view else (None, None)
        rounds = max(
            item.case.rounds, state.memory.node_rounds.get(ladder.node_key(state, item.subject, name), (0, 0))[0]
        )
        before_first_start = item.sighting.evidence_at < int(state.memory.first_start)
        # A pool rule's steps on a job follow from its finding about the machine, the batch or the pool.
        found_on = item.sighting.group or place(item.sighting.machine)
        return Request(
            action=action,
            rule=item.rule,
            sighting=item.sighting,
            policy=item.policy,
            ad=ad,
            status=status,
            hold=hold,
            held_by=self._holder(item.subject, hold),
            hold_is_old=hold is not None and self._is_old(hold, item, now),
            overruled=view is not None and _is_overruled(item, view),
            acknowledged=state.is_silenced(found_on if isinstance(item.rule, PoolRule) else item.subject, name),
            owner_asked=name in item.policy.asked_for,
            used_up=not item.sighting.cured
            and ladder.starts_round(item.case, item.index)
            and rounds >= item.policy.settings[name].max_attempts,
            # A rule with `needs` judges the job as it is now; the others judge what happened to it.
            is_history=before_first_start and status in ON_A_SLOT and item.rule.needs is None,
            awaits_trial=self.trials.next_turn(item) > now,
            covered=any(
                cover.rule == name
                and cover.action in (None, action)
                and (cover.jobs is None or item.subject in cover.jobs)
                for cover in self.covers()
            ),
            breaker_open=name in state.open_breakers,
            budget_has_room=self._spent[item.account].room(self._policy.safety.budget, item.owner) > 0,
        )

    def note_grounds(self, job: JobId, case: Case, rule: Rule, policy: JobPolicy, now: float) -> None:
        """Remembers what a later reload must not blur: why the job is held, and that a hold came on its watch."""
        settings = policy.settings[rule.name]
        may_act = policy.lets_act(rule) and any(step.action in self._policy.safety.allow for step in settings.steps)
        before = case.held_under, case.fresh_hold
        if case.held_at is None:
            case.held_under = thresholds(settings)
        hold = JobView(self._state, self._state.histories[job], now).hold
        if may_act and hold and self._began_on_watch(hold, rule.name):
            case.fresh_hold = hold.time
        if before != (case.held_under, case.fresh_hold):
            self._state.news.subjects.add(job)

    def _began_on_watch(self, hold: Hold, rule: str) -> bool:
        return hold.time >= int(self._state.memory.in_force.get(rule, ("", 0))[1])

    def _is_old(self, hold: Hold, item: Due, now: float) -> bool:
        settings = item.policy.settings[item.rule.name]
        waits = sum(step.after for step in settings.steps[: item.index + 1])
        is_stale = settings.max_age is not None and now - self._state.steady(hold.time) > settings.max_age + waits
        is_known = hold.time == item.case.fresh_hold or self._began_on_watch(hold, item.rule.name)
        return (is_stale or not is_known) and not settings.old_holds

    def _holder(self, subject: Subject, hold: Hold | None) -> str | None:
        if hold and is_personal_reason(hold.reason) != self._state.is_personal:
            return None  # the other daemon's, though its rule may have the same subcode
        for name, case in self._state.cases[subject].items():
            rule = self._policy.rules.get(name)
            if case.held_at is not None and hold and rule and hold.subcode == rule.subcode:
                return name
        return None

    def covers(self) -> Iterator[Cover]:
        return chain.from_iterable(self._detector.covers.values())


def _is_overruled(item: Due, job: JobView) -> bool:
    # A job that may not run twice needs its hold at each new interruption, whatever became of the last.
    if item.rule.name in job.history.undone and not item.sighting.never_rerun:
        return True
    overruled_at = job.history.overruled_at
    released_at = job.ad.released_at if job.ad and job.ad.overruled and not item.rule.is_custom else None
    return overruled_at is not None and item.sighting.evidence_at <= max(overruled_at, released_at or 0)
