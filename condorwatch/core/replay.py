"""Drives the engine through old events on a virtual clock."""

import sys
from collections.abc import Callable, Iterable
from math import inf

from condorwatch.core.deciding.decider import Plan
from condorwatch.core.deciding.gate import Conditions
from condorwatch.core.deciding.suspicions import Suspicions
from condorwatch.core.engine import Engine
from condorwatch.core.model.events import Event, JobId
from condorwatch.core.model.findings import Finding
from condorwatch.core.model.order import ActionResult, Receipt, Rehearsal
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.tracking.lifecycle import KEPT_PER_JOB
from condorwatch.core.tracking.state import News

PRUNE_EVERY = 50_000  # events


class Replay:
    """`owner` stands in for the owner that logs do not name. `listener` hears all news, in order."""

    def __init__(
        self,
        policy: Policy,
        owner: str | None = None,
        listener: Callable[[News], None] | None = None,
        kept_per_job: int = KEPT_PER_JOB,
    ) -> None:
        self.engine = Engine(policy, kept_per_job=kept_per_job)
        self.engine.state.default_owner = owner
        self.now = -inf
        self.first_time: float | None = None
        self.events = 0
        self.jobs = 0
        self.findings: list[Finding] = []
        self.actions: list[Rehearsal] = []
        self.rule_errors: dict[str, str] = {}
        self._listener = listener
        self._rehearsed: list[Rehearsal] = []
        self._suspicions = Suspicions(policy)
        self._prune_at = PRUNE_EVERY

    def feed(self, events: Iterable[Event]) -> None:
        fold, histories = self.engine.fold, self.engine.state.histories
        for event in events:
            if event.time > self.now:
                self._advance(event.time)
            known = histories.get(event.job)
            if fold(event, self.now):
                self.events += 1
                self.jobs += histories.get(event.job) is not known
        if self.events >= self._prune_at:
            self._prune_at = self.events + PRUNE_EVERY
            self.engine.prune(self.now)
        self._take_news()

    def finish(self, until: float | None = None) -> None:
        """Runs the clock on to `until`, or stops it at the last event."""
        if self.first_time is not None:
            if until is not None and until > self.now:
                self._advance(until)
            self.engine.wind_up(self.now)
            self._tick()
        self._take_news(is_last=True)
        self.findings.sort(key=lambda finding: finding.id)
        self.actions.sort(key=lambda rehearsal: rehearsal.time)

    def _advance(self, time: float) -> None:
        if self.first_time is None:
            self.first_time = time
        else:
            self._tick()
            while self.now < (deadline := self.engine.next_deadline()) < time:
                self.now = deadline
                self._tick()
        self.now = time

    def _tick(self) -> None:
        self.engine.step(self, rounds=sys.maxsize)

    def conditions(self) -> Conditions:
        return Conditions(self.now)

    def look_up(self, wanted: dict[JobId, bool]) -> bool:
        return False

    def carry_out(self, plan: Plan) -> bool:
        self._rehearsed += [Rehearsal(self.now, order, receipt) for order, receipt in plan.withheld]
        for order in plan.rehearsals:
            receipt = Receipt(ActionResult.WOULD)
            self._rehearsed.append(Rehearsal(self.now, order, receipt))
            self.engine.conclude(order, receipt, self.now)
        return True

    def _take_news(self, is_last: bool = False) -> None:
        news = self.engine.take_news()
        news.opened, rehearsed = self._suspicions.sift(news, self._rehearsed, self.engine.state if is_last else None)
        self._rehearsed = []
        self.actions += rehearsed
        self.findings += news.opened
        self.rule_errors |= {rule: f"{subject}: {error}" for rule, subject, error in news.rule_errors}
        if self._listener:
            self._listener(news)
