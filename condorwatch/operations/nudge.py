"""Holds and releases one job at a person's request, through the same gate and ledger as the daemon's nudges."""

import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from condorwatch.core.actions import NUDGE
from condorwatch.core.deciding.gate import Conditions, Request, gate
from condorwatch.core.model.events import JobId
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import NUDGE_SUBCODE, JobAd, Status
from condorwatch.core.model.order import ActionResult, Guard, Order, Receipt
from condorwatch.core.model.survey import Questions, RollCall
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.rule import Rule
from condorwatch.pool.client import PoolClient
from condorwatch.pool.queue.asking import needs_of
from condorwatch.pool.queue.query import QueueQuery
from condorwatch.store.database import Database, NoState, ReadOnly
from condorwatch.store.ledger import INTENT, Ledger
from condorwatch.store.pauses import Pauses
from condorwatch.worker import Problem, WorkerFailed

_RULE = Rule(name="reschedule", settings=RuleSettings, subcode=NUDGE_SUBCODE, advice="")


def nudge(job: JobId, policy: Policy, state_dir: Path, who: str) -> tuple[Receipt, bool]:
    """Returns how it ended, and whether the ledger has it: only the admin can write there."""
    database, can_write = _open(state_dir)
    with PoolClient() as pool, closing(database) if database else nullcontext():
        ad = next(iter(pool.look_up(QueueQuery(needs=needs_of(policy), jobs=(job,))).ads), None)
        if ad is None or ad.status is not Status.IDLE or ad.slot:
            raise Problem(f"job {job} is no longer idle, or its last run is still ending, so it was left alone")
        order = _order(ad, who)
        request = Request(
            action=NUDGE,
            rule=_RULE,
            sighting=Sighting(summary=order.summary, cause="", evidence_at=order.decided_at),
            policy=policy.for_job(ad.owner, ad),
            ad=ad,
            status=ad.status,
            hold=None,
        )
        is_paused = database is not None and Pauses(database).current(time.time()) is not None
        why = gate(request, policy.safety, Conditions(order.decided_at, is_paused))
        if not (database and can_write):
            return Receipt.withhold(why) if why else _execute(pool, order), False
        receipt = Receipt.withhold(why) if why else INTENT
        with database.transaction():
            entry = Ledger(database).add(time.time(), order, receipt)
        if not why:
            receipt = _execute(pool, order)
            with database.transaction():
                Ledger(database).set_receipts([(entry, receipt)])
        return receipt, True


def idle_job_of(cluster: int, policy: Policy) -> JobId:
    """The cluster's first idle job, of those that may be nudged if there are any."""
    with PoolClient() as pool:
        questions = Questions(calls=(RollCall(cluster=cluster, owner=None),))
        kinds = [one for one in pool.survey(questions, QueueQuery(needs=needs_of(policy))).rolls[0].jobs if one.jobs]
    if not kinds:
        raise Problem(f"cluster {cluster} is not in the queue; check the id with condor_q")
    if not (idle := [one for one in kinds if one.ad.status is Status.IDLE]):
        raise Problem(f"no job of cluster {cluster} is idle, and only an idle job is negotiated for")

    def is_spared(ad: JobAd) -> bool:
        return ad.removed_if_held or policy.for_job(ad.owner, ad).is_exempt_from(_RULE)

    return min((is_spared(one.ad), min(one.jobs)) for one in idle)[1]


def _open(state_dir: Path) -> tuple[Database | None, bool]:
    try:
        return Database(state_dir, write=True), True
    except ReadOnly:
        return Database(state_dir), False
    except NoState:
        return None, False


def _order(ad: JobAd, who: str) -> Order:
    return Order(
        rule=_RULE.name,
        action=NUDGE,
        job=ad.job,
        owner=ad.owner,
        decided_at=time.time(),
        summary=f"{who} asked for a negotiation.",
        cause="a person asked",
        guard=Guard.of(ad),
        owner_asked=True,
    )


def _execute(pool: PoolClient, order: Order) -> Receipt:
    with _uninterrupted():
        try:
            try:
                return pool.execute([order])[0]
            except WorkerFailed:
                return pool.settle(order)
        except Problem as problem:
            return Receipt(ActionResult.UNKNOWN, str(problem))


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Stopping between the hold and the release would leave the job held."""
    handlers = {how: signal.signal(how, signal.SIG_IGN) for how in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for how, handler in handlers.items():
            signal.signal(how, handler)
