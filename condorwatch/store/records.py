"""Stores the core's state, the log cursors and the findings.

Records are JSON with defaults left out. A field added with a default needs no migration; a renamed one does.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from condorwatch.core.events import JobId
from condorwatch.core.findings import Finding
from condorwatch.core.history import Cluster, JobHistory
from condorwatch.core.state import Case, Memory, State, Subject
from condorwatch.store.boot import ClockSetting
from condorwatch.store.database import Database

_HISTORY = TypeAdapter(JobHistory)
_CASES = TypeAdapter(dict[str, Case])
_CLUSTER = TypeAdapter(Cluster)
_MEMORY = TypeAdapter(Memory)
_FINDING = TypeAdapter(Finding)


@dataclass
class Unsaved:
    """Changes since the last commit. They pile up here for as long as the disk is full."""

    subjects: set[Subject] = field(default_factory=set)
    clusters: set[int] = field(default_factory=set)
    findings: dict[int, Finding] = field(default_factory=dict)
    cursors: dict[str, str | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.subjects or self.clusters or self.findings or self.cursors)


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    def load_state(self) -> State:
        state = State()
        try:
            for _, value in self._of_kind("history"):
                history = _HISTORY.validate_json(value)
                state.histories[history.job] = history
            state.cases |= {JobId.parse(key): _CASES.validate_json(value) for key, value in self._of_kind("job_cases")}
            state.cases |= {key: _CASES.validate_json(value) for key, value in self._of_kind("pool_cases")}
            state.clusters = {int(key): _CLUSTER.validate_json(value) for key, value in self._of_kind("cluster")}
            for _, value in self._of_kind("memory"):
                state.memory = _MEMORY.validate_json(value)
        except (ValidationError, ValueError) as error:
            raise self._database.damaged(f"a record cannot be read: {str(error).splitlines()[0]}") from None
        return state

    def cursors(self) -> dict[str, str]:
        return dict(self._of_kind("cursor"))

    def history(self, job: JobId) -> JobHistory | None:
        rows = self._database.rows("SELECT value FROM records WHERE kind = 'history' AND key = ?", str(job))
        return _HISTORY.validate_json(rows[0][0]) if rows else None

    def _of_kind(self, kind: str) -> list[tuple[str, str]]:
        return self._database.rows("SELECT key, value FROM records WHERE kind = ?", kind)

    def save(self, state: State, unsaved: Unsaved) -> None:
        """Call it inside a transaction, so that a cursor never runs ahead of the events that it covers."""
        jobs = [subject for subject in unsaved.subjects if isinstance(subject, JobId)]
        places = [subject for subject in unsaved.subjects if isinstance(subject, str)]
        self._put("history", ((str(job), _dump(_HISTORY, state.histories.get(job))) for job in jobs))
        self._put("job_cases", ((str(job), _dump(_CASES, state.cases.get(job))) for job in jobs))
        self._put("pool_cases", ((place, _dump(_CASES, state.cases.get(place))) for place in places))
        self._put(
            "cluster", ((str(number), _dump(_CLUSTER, state.clusters.get(number))) for number in unsaved.clusters)
        )
        self._put("memory", [("", _dump(_MEMORY, state.memory))])
        self._put("cursor", unsaved.cursors.items())
        self._database.connection.executemany(
            "INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                (f.id, f.rule, f.job and str(f.job), f.owner, f.time, f.closed_at, _dump(_FINDING, f))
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
        return [_FINDING.validate_json(value) for (value,) in rows]

    def drop_closed_findings(self, keep: int) -> None:
        self._database.connection.execute(
            "DELETE FROM findings WHERE closed_at IS NOT NULL AND id <= (SELECT max(id) FROM findings) - ?", (keep,)
        )


def _dump(adapter: TypeAdapter[Any], value: object) -> str | None:
    return None if value is None else adapter.dump_json(value, exclude_defaults=True).decode()
