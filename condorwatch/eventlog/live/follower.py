"""Follows live logs for the daemon. Every touch of a log happens in a worker, because any of them can hang."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import tzinfo

from condorwatch.core.model.events import Event
from condorwatch.eventlog.live.cursor import Cursor
from condorwatch.eventlog.live.opening import mount_points
from condorwatch.eventlog.rows import WORKER_ENVIRONMENT, Harvest, LogCondition, Skipped, as_events
from condorwatch.eventlog.source_ids import source_id
from condorwatch.worker import Problem, Worker, WorkerFailed

__all__ = ["LogFollower", "LogSource", "Reading", "Skipped", "source_id"]

_FIRST_REST = 30.0
_LONGEST_REST = 900.0


@dataclass(frozen=True)
class LogSource:
    """With an owner it is a job's own log, followed only if that account owns it. Without, it may rotate."""

    path: str
    owner: str | None = None


@dataclass(frozen=True)
class Reading:
    events: list[Event]  # in file order within a log; logs are merged by time
    cursors: dict[str, str | None]  # those that changed, to store together with the events; None means forget it
    skipped: list[Skipped]
    gaps: list[str]  # paths where events were, or may have been, lost
    problems: dict[str, str]  # by path, only when new or changed
    lag_bytes: int
    behind: frozenset[str]  # paths with more to read right now


class LogFollower:
    """`deadline` is how many seconds a poll may take before the log being read counts as hung."""

    def __init__(self, cursors: Mapping[str, str], timezone: tzinfo | None = None, deadline: float = 10) -> None:
        self._worker = Worker("condorwatch.eventlog.live.poller:Poller", (timezone,), env=WORKER_ENVIRONMENT)
        self._deadline = deadline
        self._saved = dict(cursors)
        self._cursors: dict[str, Cursor] = {}
        self._claims: dict[str, frozenset[str | None]] = {}
        self._claims_changed = False
        self._worker_is_told = False
        self._health: dict[str, LogCondition] = {}
        self._resting: dict[str, float] = {}  # since when; each rests for its `_last_rest`
        self._last_rest: dict[str, float] = {}  # of logs that have not been read since they hung
        self._closed = False

    def follow(self, sources: Iterable[LogSource]) -> None:
        """Sets the whole set of logs. The next poll forgets the cursors of all others."""
        owners: dict[str, set[str | None]] = {}
        for source in sources:
            owners.setdefault(source.path, set()).add(source.owner)
        if owners != self._claims or self._saved:
            self._claims = {path: frozenset(names) for path, names in owners.items()}
            self._claims_changed = True

    def poll(self, now: float, only: Collection[str] | None = None) -> Reading:
        """Reads a few thousand events at most. With `only`, the lag and `behind` too cover only those paths."""
        cursors: dict[str, str | None] = {}
        problems: dict[str, str] = {}
        gaps = self._apply_claims(now, cursors, problems) if self._claims_changed else []
        for path in [path for path, since in self._resting.items() if abs(now - since) >= self._last_rest[path]]:
            del self._resting[path]
            self._worker_is_told = False
        wanted = None if only is None else frozenset(only)
        # After a failure the second attempt, without the culprit, keeps the other logs current.
        harvest = self._ask(now, wanted, problems) or self._ask(now, wanted, problems)
        if harvest is None:
            unread = self._claims.keys() - self._resting.keys()
            harvest = Harvest(behind=frozenset(unread if wanted is None else unread & wanted))
        self._cursors |= harvest.cursors
        cursors |= {path: cursor.dump() for path, cursor in harvest.cursors.items()}
        for path, health in harvest.health.items():
            self._last_rest.pop(path, None)
            self._set_health(path, health, problems)
        events = as_events(harvest.rows)
        return Reading(
            events, cursors, harvest.skipped, gaps + harvest.gaps, problems, harvest.lag_bytes, harvest.behind
        )

    def states(self) -> Mapping[str, str]:
        """By path: ok, missing, unreadable, refused, hung or no_events. A log not yet looked at has no entry."""
        return {path: health.state for path, health in self._health.items() if path in self._claims}

    def owner_of(self, path: str) -> str | None:
        """The account that owned a job's log when it was last read. Believe the log only about that one's jobs."""
        health = self._health.get(path)
        return health.owner if health else None

    def close(self) -> None:
        self._closed = True
        self._worker.close()

    def _apply_claims(self, now: float, cursors: dict[str, str | None], problems: dict[str, str]) -> list[str]:
        self._claims_changed = self._worker_is_told = False
        cursors |= dict.fromkeys((self._saved.keys() | self._cursors.keys()) - self._claims.keys())
        for by_path in (self._saved, self._cursors, self._health, self._resting, self._last_rest):
            for path in by_path.keys() - self._claims.keys():
                del by_path[path]
        gaps = []
        for path, text in self._saved.items():
            try:
                self._cursors[path] = Cursor.load(text)
            except ValueError:
                self._cursors[path] = Cursor(delivered_until=now)
                gaps.append(path)
                problems[path] = (
                    f"The saved position in {path} is damaged or from a newer release, so its events until now are "
                    "passed over. Use `condorwatch replay` to see them."
                )
        self._saved = {}
        return gaps

    def _ask(self, now: float, only: frozenset[str] | None, problems: dict[str, str]) -> Harvest | None:
        if not self._claims and not self._worker.running:
            return Harvest()
        try:
            if not self._worker_is_told:
                claims = {path: owners for path, owners in self._claims.items() if path not in self._resting}
                sources = {path: source_id(path) for path in claims}
                self._worker.call("follow", claims, sources, self._cursors, deadline=max(self._deadline, 30))
                self._worker_is_told = True
            harvest: Harvest = self._worker.call("poll", now, only, deadline=self._deadline)
        except Problem as failure:
            self._worker.restart()  # its cursors may be ahead of what it delivered
            self._worker_is_told = False
            if not self._closed:
                self._blame(failure, now, problems)
            return None
        return harvest

    def _blame(self, failure: Problem, now: float, problems: dict[str, str]) -> None:
        culprit = failure.culprit if isinstance(failure, WorkerFailed) else None
        if culprit not in self._claims:
            self._failed_for_all(failure, problems)
            return
        seconds = min(2 * self._last_rest.get(culprit, _FIRST_REST / 2), _LONGEST_REST)
        for path in self._sharing_the_fault(culprit):
            self._resting[path] = now
            self._last_rest[path] = seconds
            problem = f"Reading {path} hung or crashed ({failure}). Check its file system; it will be tried again."
            self._set_health(path, LogCondition("hung", problem), problems)

    def _sharing_the_fault(self, culprit: str) -> list[str]:
        """A second hang on one mount rests all its jobs' logs, or a dead file server would cost a deadline for each."""
        mount = max((point for point in mount_points() if culprit.startswith(point)), key=len, default="/")
        if mount == "/" or not any(path != culprit and path.startswith(mount) for path in self._last_rest):
            return [culprit]
        others = (path for path, owners in self._claims.items() if path.startswith(mount) and None not in owners)
        return [culprit, *others]

    def _failed_for_all(self, failure: Problem, problems: dict[str, str]) -> None:
        health = LogCondition(
            "unreadable", f"No log can be read: {failure}. Check the installation with `condorwatch doctor`."
        )
        for number, path in enumerate(self._claims.keys() - self._resting.keys()):
            self._set_health(path, health, problems if number == 0 else {})

    def _set_health(self, path: str, health: LogCondition, problems: dict[str, str]) -> None:
        before = self._health.get(path)
        if health.problem and (before is None or before.problem != health.problem):
            problems[path] = health.problem
        elif not health.problem and before and before.problem:
            problems.pop(path, None)  # it arose and passed within this poll
        self._health[path] = health
