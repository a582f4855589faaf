"""Words the questions for the queue: as few jobs as will do."""

import random
import time
from collections.abc import Iterable
from dataclasses import replace
from heapq import nsmallest
from itertools import islice
from math import inf

from condorwatch.core.engine import Engine
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import ACTIVE, Status
from condorwatch.core.model.limits import SMALL_QUEUE
from condorwatch.core.model.snapshot import Selector, Snapshot
from condorwatch.core.model.units import DAY
from condorwatch.core.tracking.causes import PREEMPTED
from condorwatch.pool.queue.asking import known_from_logs, known_siblings, needs_of
from condorwatch.pool.queue.query import QueueQuery

MOST_LOOKED_UP = 500
PAGE = 1000  # of a backlog's unread jobs
REREAD = 300  # in each census: of a backlog's jobs that have findings, and as many of all
ASK_AGAIN_AFTER = 60
SWEEPS_PER_CENSUS = 5  # of a larger queue
OVERLAP = 5  # seconds; the schedd dates things to the second, and commits them a little later


class QueryPlanner:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._needs = needs_of(engine.policy)
        self._last_sweep: float | None = None
        self._sweeps_since_census = inf
        self._had_logs = False
        self._turn = self._idle_turn = random.randrange(1000)  # or single runs would all take the same turn
        self._selectors: dict[Selector, bool] = {}  # whether each has matched anything since the last reload
        self._unanswered: dict[JobId, float] = {}

    def start_over(self) -> None:
        """After a reload, a gap in a log or a step of the clock, the next sweep assumes nothing."""
        self._needs = needs_of(self._engine.policy)
        self._last_sweep, self._sweeps_since_census = None, inf

    def forget_selectors(self) -> None:
        self._selectors = {}

    @property
    def selector_warnings(self) -> list[str]:
        return [selector.warning for selector, has_matched in self._selectors.items() if not has_matched]

    def worth_asking(self, jobs: Iterable[JobId], most: int = MOST_LOOKED_UP) -> list[JobId]:
        now = time.monotonic()
        self._unanswered = {job: at for job, at in self._unanswered.items() if now - at < ASK_AGAIN_AFTER}
        return list(islice((job for job in jobs if job not in self._unanswered), most))

    def next_page(self) -> QueueQuery | None:
        """The newest held jobs that are yet to be read."""
        jobs = self.worth_asking(reversed(self._engine.state.backlog.unread), PAGE)
        return self.about(jobs, thorough=True) if jobs else None

    def note_unanswered(self, asked: Iterable[JobId], snapshot: Snapshot) -> None:
        """A job whose ad cannot be read must not cost the schedd a query in every cycle."""
        unanswered = set(asked) - set(snapshot.gone) - {ad.job for ad in snapshot.ads}
        self._unanswered |= dict.fromkeys(unanswered, time.monotonic())

    def about(self, jobs: Iterable[JobId], thorough: bool) -> QueueQuery:
        asked = list(jobs)
        return self._query(asked, thorough, logged=asked)

    def _query(self, jobs: Iterable[JobId], thorough: bool, logged: list[JobId]) -> QueueQuery:
        state = self._engine.state
        return QueueQuery(
            needs=self._needs,
            jobs=tuple(sorted(jobs)),
            thorough=thorough,
            from_logs=known_from_logs(state, logged),
            siblings=known_siblings(state) if self._needs.uses_own_facts else {},
        )

    def sweep(self, with_logs: bool) -> QueueQuery:
        state, since = self._engine.state, self._last_sweep
        backlog, held_since = state.backlog, float(int((since or time.time()) - OVERLAP))
        census = (
            state.queue_size <= SMALL_QUEUE
            or self._sweeps_since_census >= SWEEPS_PER_CENSUS
            or with_logs != self._had_logs
        )
        troubled = [
            job
            for job, history in state.histories.items()
            if (history.runs or history.failed_starts)
            and (history.status in ACTIVE or (self._needs.uses_own_facts and not history.finished))
        ]
        watched = {
            job
            for job, cases in state.cases.items()
            if isinstance(job, JobId) and any(c.is_active for c in cases.values())
        }
        watched -= state.waiting.keys() | state.unjudged.keys()  # fetched with their autoclusters
        on_roll = {job: ad.observed_at for job, ad in state.ads.items() if backlog.has(job, ad.owner)}
        watched -= on_roll.keys()
        if census:
            watched.update(nsmallest(REREAD, on_roll, key=on_roll.__getitem__), backlog.next_to_reread(REREAD))
        watched -= {job for _, job in state.departed if job in state.histories and state.histories[job].finished}
        watched.update(job for job in troubled if job not in state.ads or self._needs.uses_own_facts)
        has_new_clusters = with_logs or any(cluster.owner is None for cluster in state.clusters.values())
        return replace(
            self._query(watched, thorough=True, logged=[*troubled, *watched]),
            held_since=held_since,
            held_before=backlog.held_before(held_since),
            held_total=state.pool.jobs.get(Status.HELD) if state.pool and backlog.is_kept else None,
            turn=self._turn,
            idle_turn=self._idle_turn,
            vacated_since=time.time() - DAY if since is None else since - OVERLAP,
            submitted_since=since - OVERLAP if since and has_new_clusters else None,
            census=census,
            # Idle jobs are judged over half an hour or more, so that can wait too, unless one is beside a free slot.
            judge_idle=census or bool(state.free_since),
            with_logs=with_logs,
            with_preemption_policy=self._needs.preemption_policy
            and any(run.cause == PREEMPTED for _, run in state.recent),
            known_programs=frozenset(number for number, cluster in state.clusters.items() if cluster.program),
            known_selectors=frozenset(selector for selector, has_matched in self._selectors.items() if has_matched),
        )

    def answered(self, query: QueueQuery, snapshot: Snapshot) -> None:
        self._selectors = self._selectors | dict(snapshot.selectors)
        self._last_sweep, self._had_logs = snapshot.observed_at, query.with_logs
        self._turn, self._idle_turn = self._turn + 1, self._idle_turn + query.judge_idle
        self._sweeps_since_census = 1 if snapshot.is_census else self._sweeps_since_census + 1
