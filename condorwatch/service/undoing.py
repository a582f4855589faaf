"""Reverses actions in the ledger, but never over something that a person has done since."""

import time
from dataclasses import replace

from condorwatch.core.events import JobId
from condorwatch.core.matching import Edit
from condorwatch.core.order import Guard, Order, Result, Verdict
from condorwatch.core.queue import IN_QUEUE, REASON_PREFIX, JobAd
from condorwatch.core.settings import Action
from condorwatch.pool.client import PoolClient
from condorwatch.pool.questions import Question
from condorwatch.service.journal import INTENT
from condorwatch.store.database import Database
from condorwatch.store.ledger import Entry, Ledger
from condorwatch.worker import Problem

REVERSIBLE = (Action.HOLD, Action.EDIT, Action.REPAIR, Action.AVOID_MACHINE)
WAIT_FOR_SHADOWS = 60


def why_not_reversible(entry: Entry) -> str | None:
    if entry.undoes:
        return "it is itself an undo"
    if entry.undone_by:
        return f"action {entry.undone_by} has undone it already"
    if entry.verdict.result is not Result.DONE:
        return f"its result is '{entry.verdict.result.value}', not 'done'"
    return None if entry.order.action in REVERSIBLE else f"a {entry.order.action.value} cannot be reversed"


class Undoer:
    def __init__(self, database: Database, pool: PoolClient, who: str) -> None:
        self._database, self._ledger, self._pool, self._who = database, Ledger(database), pool, who
        self._patient_until = time.monotonic() + WAIT_FOR_SHADOWS

    def settle_earlier(self) -> None:
        """Finishes undos that were cut short."""
        for entry in self._ledger.unsettled():
            if entry.undoes:
                self._record(entry.id, self._pool.settle(entry.order))

    def undo(self, entry: Entry, dry_run: bool = False) -> Entry:
        """Returns the undo's own entry. It is in the ledger unless this is a dry run."""
        order, verdict = self._plan(entry)
        if dry_run:
            return Entry(0, time.time(), order, verdict or Verdict(Result.WOULD), undoes=entry.id)
        with self._database.transaction():
            number = self._ledger.add(time.time(), order, verdict or INTENT, undoes=entry.id)
        if verdict is None:
            try:
                verdict = self._pool.execute([order])[0]
            except Problem as problem:
                verdict = Verdict(Result.UNKNOWN, f"{problem}; run the same undo again to settle it")
            self._record(number, verdict)
        return Entry(number, time.time(), order, verdict, undoes=entry.id)

    def _record(self, number: int, verdict: Verdict) -> None:
        with self._database.transaction():
            self._ledger.set_verdicts([(number, verdict)])

    def _plan(self, entry: Entry) -> tuple[Order, Verdict | None]:
        """The reversing order, and the refusal if there is one."""
        done = entry.order
        assert done.job and done.guard
        order = Order(
            rule=done.rule,
            action=Action.RELEASE if done.action is Action.HOLD else Action.EDIT,
            job=done.job,
            owner=done.owner,
            decided_at=time.time(),
            summary=f"{self._who} undid action {entry.id}.",
            by_person=True,
            cause="undone",
            # An attribute cannot be deleted, but undefined reads the same.
            edits=tuple(Edit(edit.attribute, edit.old or "undefined", edit.value) for edit in reversed(done.edits)),
        )
        ad = self._read(done.job, after_its_shadow=done.action is Action.HOLD)
        if ad is None or ad.global_id != done.guard.global_id or ad.status not in IN_QUEUE:
            return order, Verdict(Result.REFUSED, "the job has left the queue")
        if done.action is Action.HOLD:
            guard = Guard(
                global_id=ad.global_id, statuses=(ad.status,), holds=ad.holds, entered_status=ad.entered_status
            )
            refusal = None if _is_under(done, ad) else Verdict(Result.REFUSED, "the job is no longer under that hold")
            if ad.slot and not refusal:
                refusal = Verdict(Result.FAILED, "the job's last run is still ending; try again in a minute")
            return replace(order, guard=guard), refusal
        order = replace(order, guard=Guard(global_id=ad.global_id, statuses=IN_QUEUE, holds=ad.holds))
        prepared = self._pool.prepare(order)
        return (order, Verdict(Result.REFUSED, prepared.detail)) if isinstance(prepared, Verdict) else (prepared, None)

    def _read(self, job: JobId, after_its_shadow: bool) -> JobAd | None:
        """A schedd can overlook a job that is released before its old shadow has exited."""
        while True:
            ad = next(iter(self._pool.look_up(Question(jobs=(job,))).ads), None)
            if not (after_its_shadow and ad and ad.hold and ad.slot) or time.monotonic() > self._patient_until:
                return ad
            time.sleep(0.5)


def _is_under(hold: Order, ad: JobAd) -> bool:
    assert hold.guard
    is_ours = ad.hold is not None and (ad.hold.reason or "").startswith(f"{REASON_PREFIX}{hold.rule}:")
    return is_ours and ad.holds <= hold.guard.holds + 1
