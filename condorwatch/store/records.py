"""Stores the core's state, the log cursors and the findings."""

import json
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, TypeVar

from condorwatch.core.model.batch import Batch
from condorwatch.core.model.events import JobId
from condorwatch.core.model.findings import Finding
from condorwatch.core.model.history import Cluster, JobHistory, shared_id
from condorwatch.core.model.subject import Group, Scope, Subject, place
from condorwatch.core.model.untold import Untold
from condorwatch.core.tracking.state import Case, Memory, State
from condorwatch.store import schema
from condorwatch.store.boot import ClockSetting
from condorwatch.store.codec import Codec
from condorwatch.store.database import Database

T = TypeVar("T")
_HISTORY = Codec[JobHistory](schema.JobHistory)
_CASES = Codec[dict[str, Case]](dict[str, schema.Case])
_CLUSTER = Codec[Cluster](schema.Cluster)
_BATCH = Codec[Batch](schema.Batch)
_MEMORY = Codec[Memory](schema.Memory)
_FINDING = Codec[Finding](schema.Finding)
_UNTOLD = Codec[Untold](schema.Untold)
_OF_KIND = "SELECT key, value FROM records WHERE kind = ?"
_KINDS = {Scope.BATCH: "batch_cases", Scope.DAG: "dag_cases", Scope.MACHINE: "pool_cases", Scope.POOL: "pool_cases"}


@dataclass
class Unsaved:
    """Changes since the last commit. They pile up here for as long as the disk is full."""

    subjects: set[Subject] = field(default_factory=set)
    clusters: set[int] = field(default_factory=set)
    findings: dict[int, Finding] = field(default_factory=dict)
    cursors: dict[str, str | None] = field(default_factory=dict)
    untold: Untold | None = None

    def __bool__(self) -> bool:
        return bool(self.subjects or self.clusters or self.findings or self.cursors or self.untold)


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    def load_state(self) -> State:
        state = State(memory=self.memory())
        # One at a time, as their texts take as much room as they do.
        with self._database.explained(), closing(self._database.connection.execute(_OF_KIND, ["history"])) as rows:
            histories = (_HISTORY.load(value, self._database).shrink() for _, value in rows)
            state.histories = {history.job: history for history in histories}
        state.batches = {batch.cluster: batch for batch in self._load("batch", _BATCH).values()}
        try:
            state.cases |= {JobId.parse(key): cases for key, cases in self._load("job_cases", _CASES).items()}
            state.cases |= {place(key): cases for key, cases in self._load("pool_cases", _CASES).items()}
            for scope in (Scope.BATCH, Scope.DAG):
                state.cases |= {Group(scope, key): one for key, one in self._load(_KINDS[scope], _CASES).items()}
            state.clusters = {int(key): cluster for key, cluster in self._load("cluster", _CLUSTER).items()}
        except ValueError as error:
            raise self._database.damaged(f"a record's key cannot be read: {error}") from None
        _share_ids(state)
        return state

    def memory(self) -> Memory:
        return self._load("memory", _MEMORY).get("") or Memory()

    def cluster_owners(self) -> dict[int, str]:
        return {int(key): one.owner for key, one in self._load("cluster", _CLUSTER).items() if one.owner}

    def _load(self, kind: str, codec: Codec[T]) -> dict[str, T]:
        return {key: codec.load(value, self._database) for key, value in self._of_kind(kind)}

    def cursors(self) -> dict[str, str]:
        return dict(self._of_kind("cursor"))

    def untold(self) -> Untold | None:
        return self._load("untold", _UNTOLD).get("")

    def history(self, job: JobId) -> JobHistory | None:
        rows = self._database.rows("SELECT value FROM records WHERE kind = 'history' AND key = ?", str(job))
        return _HISTORY.load(rows[0][0], self._database) if rows else None

    def _of_kind(self, kind: str) -> list[tuple[str, str]]:
        return self._database.rows(_OF_KIND, kind)

    def save(self, state: State, unsaved: Unsaved) -> None:
        """Call it inside a transaction, so that a cursor never runs ahead of the events that it covers."""
        jobs = [subject for subject in unsaved.subjects if isinstance(subject, JobId)]
        self._put("history", ((str(job), _HISTORY.dump(state.histories.get(job))) for job in jobs))
        self._put("job_cases", ((str(job), _CASES.dump(state.cases.get(job))) for job in jobs))
        for group in (subject for subject in unsaved.subjects if isinstance(subject, Group)):
            self._put(_KINDS[group.scope], [(group.name, _CASES.dump(state.cases.get(group)))])
            if group.scope is Scope.BATCH:
                self._put("batch", [(group.name, _BATCH.dump(state.batch_named(group)))])
        self._put("cluster", ((str(number), _CLUSTER.dump(state.clusters.get(number))) for number in unsaved.clusters))
        self._put("memory", [("", _MEMORY.dump(state.memory))])
        self._put("cursor", unsaved.cursors.items())
        self._put("untold", [("", _UNTOLD.dump(unsaved.untold))] if unsaved.untold else [])
        self._database.connection.executemany(
            "INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                (f.id, f.rule, f.job and str(f.job), f.owner, f.time, f.closed_at, _FINDING.dump(f))
                for f in unsaved.findings.values()
            ),
        )

    def _put(self, kind: str, values: Iterable[tuple[str, str | None]]) -> None:
        execute = self._database.connection.execute
        for key, value in values:
            if value is None:
                execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind, key))
            else:
                execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", (kind, key, value))

    def save_clock(self, key: str, setting: ClockSetting) -> None:
        self._put("clock", [(key, json.dumps(setting))])

    def clock(self, key: str) -> ClockSetting | None:
        return next((ClockSetting(*json.loads(value)) for name, value in self._of_kind("clock") if name == key), None)

    def save_daemon_status(self, status: Mapping[str, Any]) -> None:
        self._put("daemon", [("", json.dumps(status))])

    def daemon_status(self) -> dict[str, Any] | None:
        """What the daemon last said about itself."""
        return next((json.loads(value) for _, value in self._of_kind("daemon")), None)

    def open_findings(
        self, owner: str | None = None, rule: str | None = None, since: float | None = None, job: JobId | None = None
    ) -> list[Finding]:
        rows = self._database.rows(
            "SELECT value FROM findings WHERE closed_at IS NULL AND (?1 IS NULL OR owner = ?1) "
            "AND (?2 IS NULL OR rule = ?2) AND (?3 IS NULL OR time >= ?3) AND (?4 IS NULL OR job = ?4) ORDER BY id",
            *(owner, rule, since, job and str(job)),
        )
        return [_FINDING.load(value, self._database) for (value,) in rows]

    def drop_closed_findings(self, keep: int) -> None:
        self._database.connection.execute(
            "DELETE FROM findings WHERE closed_at IS NOT NULL AND id <= (SELECT max(id) FROM findings) - ?", (keep,)
        )


def _share_ids(state: State) -> None:
    """A batch and its finding each list up to a thousand jobs, whose histories have the same ids."""
    for failures in (one for batch in state.batches.values() for one in batch.failures.values()):
        failures.jobs = [shared_id(job, state.histories) for job in failures.jobs]
    for finding in (case.finding for cases in state.cases.values() for case in cases.values() if case.finding):
        finding.jobs = tuple(shared_id(job, state.histories) for job in finding.jobs)
