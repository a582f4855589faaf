"""What passes between the processes that read logs and their parent."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from condorwatch.core.model.events import Event, JobId
from condorwatch.eventlog.live.cursor import Cursor

# Decoding needs no configuration, and the bindings end the process if the site's is broken.
WORKER_ENVIRONMENT = {"CONDOR_CONFIG": "ONLY_ENV"}

MAX_SKIPPED_LISTED = 100
MOST_GARBLED = 10_000  # events of one saved file, unless more have been readable

# Time, kind, job, source and an Event's other fields. It pickles several times faster than an Event.
Row = tuple[float, int, JobId, int, tuple[Any, ...]]
DETAILS_START = Event._fields.index("source") + 1


class Unreadable(NamedTuple):
    offset: int
    why: str


@dataclass(frozen=True)
class Skipped:
    """An event that could not be read."""

    path: str
    line: int | None
    offset: int
    why: str


class LogCondition(NamedTuple):
    state: str
    problem: str | None = None
    owner: str | None = None  # which of the accounts that name a job's log owns it


Claims = Mapping[str, frozenset[str | None]]  # by path, the owners that name it; None is an admin


@dataclass
class Harvest:
    """One poll's result. Cursors and health are only those that changed."""

    rows: list[Row] = field(default_factory=list)
    cursors: dict[str, Cursor] = field(default_factory=dict)
    health: dict[str, LogCondition] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    lag_bytes: int = 0
    behind: frozenset[str] = frozenset()


def as_events(rows: Iterable[Row]) -> list[Event]:
    new = tuple.__new__
    return [new(Event, (kind, job, time, source, *details)) for time, kind, job, source, details in rows]


def locate(faults: Iterable[Unreadable], path: str, data: bytes, offset: int, line: int) -> list[Skipped]:
    """`offset` and `line` are those of the first byte of `data`."""
    skipped = []
    counted = 0
    for fault in sorted(faults):
        line += data.count(b"\n", counted, fault.offset)
        counted = fault.offset
        skipped.append(Skipped(path, line, offset + fault.offset, fault.why))
    return skipped
