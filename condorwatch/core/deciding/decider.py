"""Turns open cases into orders: whose step is due, what the gate says, and who goes first."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from math import inf

from condorwatch.core.actions import NOTIFY, REPORT
from condorwatch.core.deciding import ladder
from condorwatch.core.deciding.breakers import Breakers
from condorwatch.core.deciding.budgets import Spending
from condorwatch.core.deciding.detector import Detector
from condorwatch.core.deciding.due_steps import Due, order_for
from condorwatch.core.deciding.gate import Conditions, Request, gate
from condorwatch.core.model.events import JobId
from condorwatch.core.model.findings import Cover
from condorwatch.core.model.order import Order, Receipt, Withheld
from condorwatch.core.model.queue import ON_A_SLOT, Hold, JobAd
from condorwatch.core.model.subject import Subject
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.policy.settings import Mode, thresholds
from condorwatch.core.rules.rule import PoolRule
from condorwatch.core.rules.view import JobView
from condorwatch.core.tracking.state import Case, State

Key = tuple[Subject, str]  # of a case: its subject and its rule
LIFTED_WITH_TIME = (Withheld.PAUSED, Withheld.STALE, Withheld.COVERED, Withheld.BREAKER)
# A schedd that crashed can leave a held job looking as if it had a shadow for good.
SHADOW_IS_GONE_AFTER = 1800.0


@dataclass
class Plan:
    orders: list[Order] = field(default_factory=list)  # to be carried out; each needs `begin`, then `conclude`
    rehearsals: list[Order] = field(default_factory=list)  # observe mode; each needs `conclude`
    withheld: list[tuple[Order, Receipt]] = field(default_factory=list)  # only those whose reason is new
    unconfirmed: dict[JobId, bool] = field(default_factory=dict)  # to be read again first; True: thoroughly


class Decider:
    def __init__(self, state: State, policy: Policy, detector: Detector, spent: dict[Mode, Spending], live: bool):
        self._state = state
        self._policy = policy
        self._detector = detector
        self._spent = spent
        self._live = live
        self._timers: list[tuple[float, int, Key]] = []
        self._timer_at: dict[Key, float] = {}
        self._timers_set = 0
        self._blocked: dict[Withheld, set[Key]] = {why: set() for why in LIFTED_WITH_TIME}
        self._over_budget: dict[tuple[Mode, str | None], dict[Key, None]] = defaultdict(dict)  # in order of arrival
        self._breakers = Breakers(state, policy, detector.sightings)

    def next_deadline(self) -> float:
        deadlines = [self._timers[0][0] if self._timers else inf]
        budget = self._policy.safety.budget
        for mode, owner in self._over_budget:
            deadlines.append(-inf if self._spent[mode].room(budget, owner) else self._spent[mode].next_room(budget))
        return min([*deadlines, *self._state.memory.breakers.values()])

    def has_work(self, conditions: Conditions) -> bool:
        """False is a promise that `decide` would do nothing."""
        return bool(self._detector.changed or self._lifted(conditions)) or self.next_deadline() <= conditions.now

    def _lifted(self, conditions: Conditions) -> list[Withheld]:
        """The reasons that have withheld some step, and hold no longer."""
        if not any(self._blocked.values()):
            return []
        holds = {
            Withheld.PAUSED: conditions.paused,
            Withheld.STALE: conditions.stale,
            Withheld.COVERED: bool(self._blocked[Withheld.COVERED]) and any(self._covers()),
        }
        return [why for why, still in holds.items() if self._blocked[why] and not still]

    def decide(self, conditions: Conditions) -> Plan:
        plan, now = Plan(), conditions.now
        keys = self._take_keys(now, conditions)
        due = [item for key in keys if (item := self._due(key, now))]
        for rule in {item.rule.name for item in due}:
            self._breakers.update(rule, now)
        for rule in {rule for _, rule in keys}:
            self._breakers.stop_if_broad(rule, self._spent[Mode.ENFORCE].jobs_of(rule))
        reserved = [(item.mode, self._decide(item, plan, now, conditions)) for item in self._in_fair_order(due)]
        # An unconfirmed action holds its place in the budget only while the others are decided.
        for mode, order in reserved:
            if order:
                self._spent[mode].refund(order)
        return plan

    def _take_keys(self, now: float, conditions: Conditions) -> set[Key]:
        keys, self._detector.changed = self._detector.changed, set()
        while self._timers and self._timers[0][0] <= now:
            due, _, key = heapq.heappop(self._timers)
            if self._timer_at.get(key) == due:
                del self._timer_at[key]
                keys.add(key)
        breakers = self._state.memory.breakers
        expired = [rule for rule, until in breakers.items() if until <= now]
        for rule in expired:
            del breakers[rule]
            self._breakers.update(rule, now, has_expired=True)
        keys.update(self._next_within_budget(now))
        for why in self._lifted(conditions) + [Withheld.BREAKER] * bool(expired):
            keys |= self._blocked[why]
            self._blocked[why].clear()
        return keys

    def _next_within_budget(self, now: float) -> Iterator[Key]:
        """Only as many as there is room for: thousands may be waiting."""
        budget = self._policy.safety.budget
        for spending in self._spent.values():
            spending.expire(budget, now)
        for (mode, owner), waiting in list(self._over_budget.items()):
            for key in list(islice(waiting, self._spent[mode].room(budget, owner))):
                del waiting[key]
                yield key
            if not waiting:
                del self._over_budget[mode, owner]

    def _due(self, key: Key, now: float) -> Due | None:
        subject, name = key
        case = self._state.cases.get(subject, {}).get(name)
        sighting = self._detector.sightings[name].get(subject)
        if case is None or sighting is None:
            return None
        job = subject if isinstance(subject, JobId) else None
        owner = self._state.owner(job) if job else None
        policy = self._policy.for_job(owner, self._state.ads.get(job) if job else None)
        rule, settings = self._policy.rules[name], policy.settings[name]
        if not settings.enabled:
            return None  # its finding can outlive it, while the job is under its hold
        is_enforced = self._live and policy.modes[name] is Mode.ENFORCE
        if case.rehearsed and is_enforced:
            ladder.restart(case)
        if job and settings.touches_jobs:
            may_act = policy.lets_act(rule) and any(step.action in self._policy.safety.allow for step in settings.steps)
            self._note_grounds(job, case, name, thresholds(settings), may_act, now)
        if sighting.cured:
            if case.held_at is None or case.pending is not None or not is_enforced:
                return None
            if (case.retry_at or 0) > now:
                self._set_timer(key, case.retry_at or 0)
                return None
            return Due(subject, rule, case, sighting, policy, owner, len(settings.steps))
        if all(step.action is REPORT for step in settings.steps):
            return None  # the case keeps its place, should an override apply again
        ladder.move_to(case, settings.steps)
        while rung := ladder.next_rung(self._state, case, settings, sighting):
            if rung.due_at > now:
                self._set_timer(key, rung.due_at)
                return None
            action = settings.steps[rung.index].action
            # A pool rule's notices are about the machine, and its other steps about the affected jobs.
            not_its_step = isinstance(rule, PoolRule) and (action is NOTIFY) == (job is not None)
            if action is not REPORT and not not_its_step:
                return Due(subject, rule, case, sighting, policy, owner, rung.index)
            ladder.climb(case, rung.index, REPORT, sighting.evidence_at, now)
            self._state.news.subjects.add(subject)
        return None

    def _note_grounds(self, job: JobId, case: Case, rule: str, settings: str, may_act: bool, now: float) -> None:
        """Remembers what a later reload must not blur: why the job is held, and that a hold came on its watch."""
        before = case.held_under, case.fresh_hold
        if case.held_at is None:
            case.held_under = settings
        hold = JobView(self._state, self._state.histories[job], now).hold
        if may_act and hold and self._began_on_watch(hold, rule):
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

    def _set_timer(self, key: Key, due: float) -> None:
        if due < self._timer_at.get(key, inf):
            self._timer_at[key] = due
            self._timers_set += 1
            heapq.heappush(self._timers, (due, self._timers_set, key))

    def _in_fair_order(self, due: list[Due]) -> Iterator[Due]:
        """Always from the owner who has had least, so that what is left of the budget is shared."""
        queues: dict[str, deque[Due]] = defaultdict(deque)
        for item in sorted(due, key=lambda item: (item.case.opened_at, str(item.subject), item.rule.name)):
            queues[item.owner or ""].append(item)
        turns = [(self._spent[queue[0].mode].used(queue[0].owner), owner) for owner, queue in queues.items()]
        heapq.heapify(turns)
        while turns:
            _, owner = heapq.heappop(turns)
            item = queues[owner].popleft()
            yield item
            if queues[owner]:
                heapq.heappush(turns, (self._spent[item.mode].used(item.owner), owner))

    def _decide(self, item: Due, plan: Plan, now: float, conditions: Conditions) -> Order | None:
        """Adds the item to the plan. Returns its order if that only reserved a place in the budget."""
        request = self._request(item, now)
        is_unread = isinstance(item.subject, JobId) and self._state.is_unread(item.subject)
        why = gate(request, self._policy.safety, conditions._replace(stale=True) if is_unread else conditions)
        if why:
            self._withhold(item, request, why, plan, now)
            return None
        order, key = order_for(item, request, now), (item.subject, item.rule.name)
        is_confirmed = not (self._live and order.job) or self._is_confirmed(request, conditions)
        if is_confirmed and request.releases and (wait := _wait_for_shadow(request.ad, now)):
            self._set_timer(key, now + wait)
            return None
        if order.costs_budget:
            self._spent[item.mode].add(order)
        if order.job and not is_confirmed:
            plan.unconfirmed[order.job] = plan.unconfirmed.get(order.job, False) or item.rule.needs is not None
            self._detector.changed.add(key)
            return order if order.costs_budget else None
        sends_anyway = order.action is NOTIFY and self._policy.notify_in_observe and not self._policy.dry_run
        acts = self._live and (item.mode is Mode.ENFORCE or sends_anyway)
        (plan.orders if acts else plan.rehearsals).append(order)
        return None

    def _is_confirmed(self, request: Request, conditions: Conditions) -> bool:
        """Only an ad that is newer than the log's last word has borne that word out."""
        ad = request.ad
        if ad is None or ad.observed_at < max(conditions.confirmed_since, self._state.histories[ad.job].noticed_at):
            return False
        return ad.thorough or request.rule.needs is None

    def _withhold(self, item: Due, request: Request, why: Withheld, plan: Plan, now: float) -> None:
        receipt, key = Receipt.withhold(why), (item.subject, item.rule.name)
        if why in self._blocked:
            self._blocked[why].add(key)
        elif why is Withheld.BUDGET:
            self._over_budget[item.mode, item.owner][key] = None
        # Passing staleness must not make the ledger repeat the lasting reason behind it.
        if why is not item.case.withheld and not (why is Withheld.STALE and item.case.withheld):
            item.case.withheld = why
            plan.withheld.append((order_for(item, request, now), receipt))
            self._state.news.subjects.add(item.subject)
        if why is Withheld.NO_REMEDY and (order := order_for(item, request, now)).next_action:
            ladder.apply_receipt(item.case, order, receipt, now)
            self._set_timer(key, now)

    def _request(self, item: Due, now: float) -> Request:
        state, name, action = self._state, item.rule.name, item.step.action
        view = JobView(state, state.histories[item.subject], now) if isinstance(item.subject, JobId) else None
        ad = state.ads.get(item.subject) if isinstance(item.subject, JobId) else None
        status, hold = (view.status, view.hold) if view else (None, None)
        rounds = max(
            item.case.rounds, state.memory.node_rounds.get(ladder.node_key(state, item.subject, name), (0, 0))[0]
        )
        before_first_start = item.sighting.evidence_at < int(state.memory.first_start)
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
            owner_asked=name in item.policy.asked_for,
            used_up=not item.sighting.cured
            and ladder.starts_round(item.case, item.index)
            and rounds >= item.policy.settings[name].max_attempts,
            # A rule with `needs` judges the job as it is now; the others judge what happened to it.
            is_history=before_first_start and status in ON_A_SLOT and item.rule.needs is None,
            covered=any(
                cover.rule == name
                and cover.action in (None, action)
                and (cover.jobs is None or item.subject in cover.jobs)
                for cover in self._covers()
            ),
            breaker_open=name in state.memory.breakers or name in state.memory.broad_rules,
            budget_has_room=self._spent[item.mode].room(self._policy.safety.budget, item.owner) > 0,
        )

    def _holder(self, subject: Subject, hold: Hold | None) -> str | None:
        for name, case in self._state.cases[subject].items():
            rule = self._policy.rules.get(name)
            if case.held_at is not None and hold and rule and hold.subcode == rule.subcode:
                return name
        return None

    def _covers(self) -> Iterator[Cover]:
        yield from self._detector.assumed_covers.values()
        for subject, cases in self._state.pool_cases():
            for name in cases:
                if (sighting := self._detector.sightings[name].get(subject)) and sighting.covers:
                    yield sighting.covers


def _is_overruled(item: Due, job: JobView) -> bool:
    # A job that may not run twice needs its hold at each new interruption, whatever became of the last.
    if item.rule.name in job.history.undone and not item.sighting.never_rerun:
        return True
    overruled_at = job.history.overruled_at
    released_at = job.ad.released_at if job.ad and job.ad.overruled and not item.rule.is_custom else None
    return overruled_at is not None and item.sighting.evidence_at <= max(overruled_at, released_at or 0)


def _wait_for_shadow(ad: JobAd | None, now: float) -> float:
    """A schedd leaves a job that is released before its old shadow has exited out of every negotiation."""
    if ad is None or ad.slot is None or now - ad.entered_status > SHADOW_IS_GONE_AFTER:
        return 0
    return min(max((now - ad.entered_status) / 4, 0.25), 30)
