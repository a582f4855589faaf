"""The core's one entry point. The daemon and `replay` both feed it events, and have it `step`."""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import replace
from math import inf
from typing import Protocol

from condorwatch.core.deciding.bookkeeping import Bookkeeper
from condorwatch.core.deciding.budgets import ACCOUNTS, Spending
from condorwatch.core.deciding.decider import Decider, Plan
from condorwatch.core.deciding.detector import Detector
from condorwatch.core.deciding.forecast import Forecast, forecast
from condorwatch.core.deciding.gate import Conditions
from condorwatch.core.model.acks import Acks
from condorwatch.core.model.events import Event, JobId
from condorwatch.core.model.job import Status
from condorwatch.core.model.order import Order
from condorwatch.core.model.snapshot import Snapshot
from condorwatch.core.model.subject import Group, Scope, Subject
from condorwatch.core.model.survey import Survey
from condorwatch.core.model.units import DAY, MINUTE
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.rules.rule import PoolRule
from condorwatch.core.tracking import clock
from condorwatch.core.tracking.fold import ACCOMPANIES_WITHIN, EventFolder
from condorwatch.core.tracking.lifecycle import KEPT_PER_JOB, Lifecycle, excuse
from condorwatch.core.tracking.reconcile import Reconciler
from condorwatch.core.tracking.state import Attempt, News, State

# A finished job is remembered this long, so that another log's copy of its last events is recognised.
LINGER = 10 * MINUTE
# With a queue, an end stays unsettled only while the schedd cannot answer, and then its hold event is late too.
ACCOMPANIES_WHILE_BLIND = 5 * MINUTE
# Of finished jobs, and of their clusters. Only catching up on a long log brings more than these within LINGER.
MOST_LINGERING = 2000
KEEP_BATCHES = 7 * DAY
KEEP_NODES = 30 * DAY


class Queue(Protocol):
    """What the engine steps against: the schedd in the daemon, nothing in a replay, and a fake in the tests."""

    def conditions(self) -> Conditions:
        """The time, and what hinders acting now."""

    def look_up(self, wanted: dict[JobId, bool]) -> bool:
        """Reads these jobs afresh, thoroughly where True, for `Engine.observe`. Returns whether it could."""

    def carry_out(self, plan: Plan) -> bool:
        """Has the engine `begin` and `conclude` each order. Returns False if it had to `postpone` some.

        It also answers the plan's questions, for `Engine.observe_batches`.
        """


class Engine:
    """`live` means that there is a queue to consult and to act on. `now` is when it starts."""

    def __init__(
        self,
        policy: Policy,
        state: State | None = None,
        live: bool = False,
        kept_per_job: int = KEPT_PER_JOB,
        now: float = 0.0,
    ) -> None:
        self.state = state or State()
        self.live = live
        self._lingering = 0  # after the last shedding, which keeps jobs that have findings
        self.spent = {account: Spending(self.state) for account in ACCOUNTS}
        self._life = Lifecycle(self.state, kept_per_job)
        self._reconciler = Reconciler(self._life)
        answering = [name for name, rule in policy.rules.items() if rule.answers_interruptions]
        self.fold = EventFolder(self._life, ACCOMPANIES_WHILE_BLIND if live else ACCOMPANIES_WITHIN, answering).fold
        results = Bookkeeper(self._life, self.spent, live, lambda key: self._detector.changed.add(key))
        self.begin, self.conclude, self.postpone = results.begin, results.conclude, results.postpone
        self.state.memory.first_start = self.state.memory.first_start or now
        clock.rewind(self.state, now, policy.safety.storm.cooldown)
        self.state.started_at = now
        self._restore(now)
        self.set_policy(policy, now)

    def _restore(self, now: float) -> None:
        state, histories = self.state, self.state.histories.values()
        for history in histories:
            for case in state.cases.get(history.job, {}).values():
                if case.forgiven_at is not None:
                    excuse(history, case.forgiven_at, now)
                    case.forgiven_at = None
                if self.live and case.leader and case.finding and case.held_at is None:
                    state.unjudged[history.job] = case.leader
        state.pool_subjects = {
            subject for subject in state.cases if isinstance(subject, Group) and subject.scope is not Scope.BATCH
        }
        self._life.batches.recall()
        state.unsettled = {history.job for history in histories if history.unsettled}
        state.departed.extend(sorted((history.noticed_at, history.job) for history in histories if history.finished))
        attempts = [Attempt(h.job, run) for h in histories for run in (*h.runs, *h.failed_starts)]
        state.recent.extend(sorted(attempts, key=lambda attempt: attempt.run.ended_at))
        for job, run in state.recent:
            if run.start is not None:
                state.placements.started(run, state.families(job))
            state.placements.ended(job, run, state.families(job))
        for history in histories:
            if history.running:
                state.placements.started(history.running, state.families(history.job))
            elif history.holds and not history.finished:
                state.outages.held(history.job, history.holds[-1])
        self._life.causes.recall(histories)

    def set_policy(self, policy: Policy, now: float) -> None:
        self.policy, memory = policy, self.state.memory
        if self.live:
            reaches = {rule: policy.reach(rule) for rule in policy.rules}
            same = {rule: known for rule, known in memory.in_force.items() if known[0] == reaches.get(rule)}
            memory.in_force = {rule: (reach, now) for rule, reach in reaches.items()} | same
        self._detector = Detector(self._life, policy, self.live)
        self._decider = Decider(self.state, policy, self._detector, self.spent, self.live)
        self.state.to_check.update(self.state.histories)

    def set_acks(self, acks: Acks) -> None:
        """Every open case is decided again."""
        self.state.acks, detector = acks, self._detector
        detector.flush_pool_rules()
        detector.changed.update((subject, rule) for rule, seen in detector.sightings.items() for subject in seen)

    def fold_all(self, events: Iterable[Event], now: float) -> list[Event]:
        """Returns the events that were news, which leaves out another log's copies."""
        news = [event for event in events if self.fold(event, now)]
        for history in filter(None, map(self.state.histories.get, {event.job for event in news})):
            history.shrink()
        return news

    def note_gap(self, sources: Collection[int]) -> None:
        """Events of these logs were lost: the next ad of each affected job fills in what it can."""
        for history in self.state.histories.values():
            if history.source in sources and not (history.finished or history.has_gap):
                history.has_gap = True
                if batch := self._life.batches.of(history.job.cluster):
                    batch.is_whole = False
                self.state.news.subjects.add(history.job)

    def note_clock_step(self, was: float, now: float) -> None:
        """The clock jumped. Everything heard from the queue is dated wrongly, and is asked for again."""
        state = self.state
        if now > was:
            clock.note_step_forward(state, was, now)
        clock.rewind(state, now, self.policy.safety.storm.cooldown)
        for spending in self.spent.values():
            spending.rewind(now)
        state.departed = deque((min(time, now), job) for time, job in state.departed)
        state.ads = {job: replace(ad, current=False, observed_at=0) for job, ad in state.ads.items()}
        state.free_since.clear()
        state.rumoured.clear()
        self.set_policy(self.policy, now)

    def note_undo(self, undo: Order, now: float) -> None:
        """A person has asked to reverse an action, whether or not that could still be done."""
        if batch := self.state.batch_named(undo.subject):
            self._life.batches.overrule(batch, undo.decided_at, [undo.rule])
        history = self.state.histories.get(undo.job) if undo.job else None
        if history and undo.guard and history.global_id == undo.guard.global_id:
            history.undone = tuple(sorted({*history.undone, undo.rule}))
            self._life.overrule(history, undo.decided_at, now)

    def still_allows(self, order: Order) -> bool:
        """Whether nobody has said stop since the order was decided."""
        assert order.job
        state, rule = self.state, self.policy.rules.get(order.rule)
        history, ad = state.histories.get(order.job), state.ads.get(order.job)
        if history is None or ad is None:
            state.to_look_up.setdefault(order.job, False)  # only its ad tells whether it is exempt
            return False
        is_overruled = (history.overruled_at or 0) > order.decided_at
        return rule is not None and not is_overruled and self.policy.for_job(ad.owner, ad).lets_act(rule)

    def observe(self, snapshot: Snapshot) -> None:
        self._reconciler.observe(snapshot)

    def observe_batches(self, survey: Survey) -> None:
        self._detector.batches.observe(survey)

    def reconcile(self, now: float) -> None:
        """Call it once the logs have been read to their end, after the last `observe`."""
        self._reconciler.reconcile(now)

    def step(self, queue: Queue, rounds: int = 3) -> None:
        """Draws conclusions from all that it has been told, and has the queue do what is due."""
        for _ in range(rounds):
            conditions = queue.conditions()
            self._detect(conditions.now)
            if not self._decider.has_work(conditions):
                return
            plan = self._decider.decide(conditions)
            if not queue.carry_out(plan) or (plan.unconfirmed and not queue.look_up(plan.unconfirmed)):
                return

    def _detect(self, now: float) -> None:
        if self.live:
            self.reconcile(now)
        elif self.state.unsettled:
            self.settle_until(now - ACCOMPANIES_WITHIN)
        self._life.causes.conclude(now)
        self._detector.detect(now)
        departed = self.state.departed
        while departed and departed[0][0] + LINGER <= now:
            self._forget_finished(departed.popleft()[1], now)

    def settle_until(self, time: float) -> None:
        """Without a queue, an end that no hold or removal has followed is what it seemed."""
        for job in sorted(self.state.unsettled):
            history = self.state.histories[job]
            if history.unsettled and history.unsettled.ended_at <= time:
                self._life.settle(history)

    def wind_up(self, now: float) -> None:
        """No more events will come, so the next step waits for nothing."""
        self.settle_until(now)
        self._life.causes.conclude(inf)
        self._detector.flush_pool_rules()
        self.state.is_wound_up = True
        self.state.to_check.update(job for job, one in self.state.histories.items() if one.status is Status.HELD)

    def has_work(self, conditions: Conditions) -> bool:
        """Whether the last step left something that is due undecided."""
        return self._decider.has_work(conditions)

    def next_deadline(self) -> float:
        """The next moment at which something changes without any new fact."""
        deadline = min(self._detector.next_deadline(), self._decider.next_deadline())
        if self.state.unsettled and not self.live:
            ends = (self.state.histories[job].unsettled for job in self.state.unsettled)
            deadline = min(deadline, min(run.ended_at for run in ends if run) + ACCOMPANIES_WITHIN)
        concluding = self._life.causes.next_deadline()
        return deadline if concluding is None else min(deadline, concluding)

    def forecast(self, subject: Subject, rule: str, first_step: int | None, now: float) -> Forecast | None:
        return forecast(self.state, self.policy, self._detector, self.spent, subject, rule, first_step, now)

    def take_news(self) -> News:
        news, self.state.news = self.state.news, News()
        return news

    def _forget_finished(self, job: JobId, now: float) -> None:
        history = self.state.histories.get(job)
        if not (history and history.finished):
            return
        if any(case.finding for case in self.state.cases.get(job, {}).values()):
            self.state.departed.append((now, job))
        else:
            self._life.forget(job, now)

    def shed_finished(self, now: float) -> bool:
        """Forgets finished jobs early, if there are very many. Call it only if no log repeats another's events."""
        departed = self.state.departed
        self._lingering = min(self._lingering, len(departed))
        if has_too_many := len(departed) > max(self._lingering, MOST_LINGERING) * 1.3:
            for _ in range(len(departed) - MOST_LINGERING):
                job = departed.popleft()[1]
                self._detector.check_if_due(job, now)
                self._forget_finished(job, now)
            self._lingering = len(departed)
            self.prune(now)
            self._detector.batches.forget_dropped(now)
        return has_too_many

    def prune(self, now: float) -> None:
        """Drops what only finished jobs needed. It reads all that is known, so call it now and then."""
        state, memory = self.state, self.state.memory
        in_use = {job.cluster for job in state.histories}
        unused = [number for number in state.clusters if number not in in_use]
        left_queue = [number for number in unused if number not in state.cluster_sizes]
        old = (number for number in unused if state.steady(state.clusters[number].seen_at) + 6 * LINGER < now)
        for number in {*old, *left_queue[:-MOST_LINGERING]}:
            del state.clusters[number]
            state.news.clusters.add(number)
        state.placements.keep_clusters(state.clusters)
        self._life.batches.prune()
        of_pool_rules = [self.policy.settings[n] for n, rule in self.policy.rules.items() if isinstance(rule, PoolRule)]
        longest = max((getattr(settings, "window", 0) for settings in of_pool_rules), default=0)
        while state.recent and state.steady(state.recent[0].run.ended_at) + longest < now:
            state.recent.popleft()
        batches = {cluster.sibling_key for cluster in state.clusters.values()}
        memory.batches = {
            key: batch
            for key, batch in memory.batches.items()
            if key in batches or state.steady(batch.updated_at) + KEEP_BATCHES > now
        }
        memory.node_rounds = {
            key: count for key, count in memory.node_rounds.items() if state.steady(count[1]) + KEEP_NODES > now
        }
        for subject in list(state.pool_subjects):
            if all(case.opened_at is None and case.pending is None for case in state.cases[subject].values()):
                del state.cases[subject]
                state.pool_subjects.discard(subject)
                state.news.subjects.add(subject)
