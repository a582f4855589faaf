"""Carries out a plan: the intent goes into the ledger, then the schedd is asked, then the result is recorded."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from math import inf

from condorwatch.core.actions import NOTIFY, NUDGE
from condorwatch.core.deciding.budgets import Account
from condorwatch.core.deciding.decider import Plan
from condorwatch.core.engine import Engine
from condorwatch.core.model.order import ActionResult, Order, Receipt, Withheld
from condorwatch.core.model.survey import Questions
from condorwatch.core.model.units import DAY
from condorwatch.core.text.grouping import grouped
from condorwatch.pool.client import PoolClient
from condorwatch.pool.constraints import batches
from condorwatch.pool.queue.asking import needs_of
from condorwatch.pool.queue.query import QueueQuery
from condorwatch.service.notify.digests import Digests
from condorwatch.service.notify.outbox import Outbox
from condorwatch.service.recorder import Recorder
from condorwatch.worker import Problem, WorkerFailed

# Each call makes the schedd read its whole queue. Up to this many alike jobs still get a reason of their own.
SINGLY = 5
EDIT_FOR = 0.5  # seconds of a cycle
LONGEST_WAIT_TO_SETTLE = 60


@dataclass
class _Unsettled:
    order: Order
    due: float
    wait: float = 1


class Executor:
    """`schedd_failed` is told when the schedd stops answering; `may_act` is asked before each call."""

    def __init__(
        self,
        engine: Engine,
        recorder: Recorder,
        pool: PoolClient,
        notices: Digests,
        may_act: Callable[[], bool],
        schedd_failed: Callable[[Problem], None],
    ) -> None:
        self._engine = engine
        self._recorder = recorder
        self._pool = pool
        self._notices = notices
        self._may_act = may_act
        self._schedd_failed = schedd_failed
        self._unsettled: dict[int, _Unsettled] = {}
        self._resume()

    def _resume(self) -> None:
        """Takes up the budgets and the unfinished actions of the last run."""
        ledger, now = self._recorder.ledger, time.time()
        for entry in ledger.spent_since(now - self._engine.policy.safety.budget.window):
            if entry.order.costs_budget:
                self._engine.spent[Account.of(entry.order)].add(entry.order)
        for spending in self._engine.spent.values():
            spending.rewind(now)
        for entry in ledger.spent_since(now - self._notices.settings.min_interval):
            if entry.order.action is NOTIFY and entry.receipt.result is ActionResult.DONE:
                self._notices.note_sent(entry.order.owner, max(0, now - entry.time))
        for entry in ledger.unsettled():
            if entry.undoes is not None:
                continue  # `undo` settles its own
            self._engine.begin(entry.order, entry.id)
            if entry.order.action is NOTIFY:
                self._notices.add(entry.id, entry.order)
            else:
                self._unsettled[entry.id] = _Unsettled(entry.order, due=0)

    def carry_out(self, plan: Plan) -> bool:
        """Urgent orders go first. Edits are slow, so those that find no time wait for the next cycle."""
        for order, receipt in plan.withheld:
            self._recorder.add(order, receipt)
        self._post([order for order in plan.orders if order.action is NOTIFY])
        orders = [order for order in plan.orders if order.action is not NOTIFY]
        slow = [order for order in orders if order.edits_job and not order.urgent]
        self._run([order for order in orders if order.urgent or not order.edits_job], self._execute)
        self._run([order for order in plan.rehearsals if not order.edits_job], self._rehearse)
        deadline = time.monotonic() + EDIT_FOR if self._engine.live else inf
        is_whole = self._run(slow, self._execute, deadline)
        is_whole &= self._run([order for order in plan.rehearsals if order.edits_job], self._rehearse, deadline)
        is_whole &= time.monotonic() < deadline
        if plan.questions:
            self._ask(plan.questions)
        return is_whole

    def _run(self, orders: list[Order], do: Callable[[list[Order]], None], deadline: float = inf) -> bool:
        """Returns whether none had to wait. One batch always gets its turn, however long the preparation took."""
        if time.monotonic() > deadline:
            work, left = [], [orders]
        else:
            edits = [one for one in map(self._kept, orders, self._prepare(orders)) if one]
            work, left = [batch for line in _lines(edits) for batch in batches(line)], []
        for turn, batch in enumerate(work):
            if turn and time.monotonic() > deadline:
                left.append(batch)
            elif self._engine.live and not self._may_act():
                for order in batch:
                    self._drop(order, Receipt.withhold(Withheld.STALE))
            else:
                do(batch)
        for order in chain(*left):
            self._engine.postpone(order)
        return not any(left)

    def _ask(self, questions: Questions) -> None:
        try:
            survey = self._pool.survey(questions, QueueQuery(needs=needs_of(self._engine.policy)))
        except Problem as problem:
            if not (isinstance(problem, WorkerFailed) and problem.culprit):
                self._schedd_failed(problem)
        else:
            self._engine.observe_batches(survey)

    def _rehearse(self, orders: list[Order]) -> None:
        for order in orders:
            self._drop(order, Receipt(ActionResult.WOULD))

    def _prepare(self, orders: list[Order]) -> list[Order | Receipt]:
        edits = [order for order in orders if order.edits_job]
        if not (edits and self._engine.live and self._may_act()):
            return list(orders)
        try:
            prepared = iter(self._pool.prepare(edits))
        except Problem as problem:
            return [self._unprepared(order, problem) if order.edits_job else order for order in orders]
        return [next(prepared) if order.edits_job else order for order in orders]

    def _unprepared(self, order: Order, problem: Problem) -> Receipt:
        if isinstance(problem, WorkerFailed) and not problem.culprit:
            self._schedd_failed(problem)
        return Receipt.withhold(Withheld.STALE, str(problem))

    def _kept(self, order: Order, prepared: Order | Receipt) -> Order | None:
        if isinstance(prepared, Receipt):
            self._drop(order, prepared)
            return None
        return prepared

    def _drop(self, order: Order, receipt: Receipt) -> None:
        """Concludes an order that does not reach the schedd."""
        case = self._engine.state.case_of(order)
        if not (receipt.withheld and case and case.withheld is receipt.withheld):
            self._recorder.add(order, receipt)
        self._engine.conclude(order, receipt, time.time())

    def _begin(self, orders: list[Order]) -> list[tuple[int, Order]]:
        entries = self._recorder.commit(intents=orders) if orders else []
        if entries is None:
            for order in orders:
                self._drop(order, Receipt.withhold(Withheld.STALE, "the ledger cannot be written"))
            return []
        for entry, order in zip(entries, orders, strict=True):
            self._engine.begin(order, entry)
        return list(zip(entries, orders, strict=True))

    def _post(self, orders: list[Order]) -> None:
        for entry, order in self._begin(orders):
            self._notices.add(entry, order)
            self._recorder.conclude(
                entry, order, Receipt(ActionResult.UNKNOWN, "waiting for its digest"), is_news=False
            )

    def _execute(self, orders: list[Order]) -> None:
        if not (begun := self._begin(orders)):
            return
        cut_short = False
        try:
            receipts = self._pool.execute(orders)
        except Problem as problem:
            receipts, cut_short = (
                [Receipt(ActionResult.UNKNOWN, f"{problem}; a query will settle it")] * len(orders),
                True,
            )
            self._schedd_failed(problem)
        for (entry, order), receipt in zip(begun, receipts, strict=True):
            self._conclude(entry, order, receipt, is_news=cut_short or receipt.result is not ActionResult.UNKNOWN)

    def _conclude(self, entry: int, order: Order, receipt: Receipt, is_news: bool = True) -> None:
        is_more_of_the_same = order.follows and receipt.result in (ActionResult.DONE, ActionResult.WITHHELD)
        self._recorder.conclude(entry, order, receipt, is_news and not is_more_of_the_same)
        self._engine.conclude(order, receipt, time.time(), entry)
        if receipt.result is ActionResult.UNKNOWN:
            waiting = self._unsettled.setdefault(entry, _Unsettled(order, due=0))
            waiting.due, waiting.wait = time.monotonic() + waiting.wait, min(waiting.wait * 1.5, LONGEST_WAIT_TO_SETTLE)
        else:
            self._unsettled.pop(entry, None)
        if order.job and receipt.result in (ActionResult.DONE, ActionResult.WITHHELD) and order.action is not NOTIFY:
            self._engine.state.to_look_up.setdefault(order.job, False)

    def settle(self) -> None:
        """Learns from the queue what became of actions whose result is unknown. It never repeats one."""
        for entry, waiting in list(self._unsettled.items()):
            if waiting.due <= time.monotonic():
                try:
                    receipt = self._pool.settle(waiting.order, self._may_complete(waiting.order))
                except Problem as problem:
                    self._schedd_failed(problem)
                    return
                if receipt.result is ActionResult.UNKNOWN and waiting.order.edits and self._is_overdue(waiting.order):
                    receipt = Receipt(ActionResult.FAILED, "it stopped half-way, and is too old to be completed")
                self._conclude(entry, waiting.order, receipt, is_news=receipt.result is not ActionResult.UNKNOWN)

    def _may_complete(self, order: Order) -> bool:
        if order.members:
            return False  # what is left of it passes the gate again, as a follow-up
        if self._engine.policy.dry_run or not self._may_act():
            return False
        # Ending a nudge only takes our own hold back.
        return order.action is NUDGE or (self._engine.still_allows(order) and not self._is_overdue(order))

    def _is_overdue(self, order: Order) -> bool:
        return time.time() - self._engine.state.steady(order.decided_at) > DAY

    def send_notices(self, outbox: Outbox) -> None:
        for entry, order, receipt in self._notices.advance(outbox):
            self._conclude(entry, order, receipt)


def _lines(orders: list[Order]) -> list[list[Order]]:
    """The orders that can share a call, urgent ones first. An edit gives no reason, so any two alike ones can."""
    edits = grouped(
        [order for order in orders if order.edits_job], lambda o: (o.rule, o.action, o.edits, o.then_release), 1
    )
    others = grouped([o for o in orders if not o.edits_job], lambda o: (o.rule, o.action, o.cause, o.advice), SINGLY)
    return sorted((*others, *edits), key=lambda line: not line[0].urgent)
