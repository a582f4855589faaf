"""Chooses which of many live logs to read, and shares a poll fairly among them. Runs in the worker."""

import heapq
import os
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import islice
from operator import itemgetter
from typing import Any

from condorwatch.eventlog.live.cursor import Cursor
from condorwatch.eventlog.live.inotify import Inotify
from condorwatch.eventlog.live.opening import Unusable, open_log, unusable
from condorwatch.eventlog.live.tail import Step, Tail
from condorwatch.eventlog.parse.decoding import Decoder
from condorwatch.eventlog.rows import Claims, Harvest, LogCondition, Row
from condorwatch.worker import working_on

_POLL_EVENTS = 5000
_POLL_SECONDS = 1.0
_ROUND_BYTES = 1024 * 1024
_STEP_BYTES = 8 * 1024, 256 * 1024
_SWEEP_SECONDS = 30  # inotify misses writes from other machines, and renamed folders
_UNWATCHED_PER_SECOND = 500
_UNWATCHED_PER_POLL = 8

Signature = tuple[int, ...]


@dataclass
class _Log:
    tail: Tail
    owners: frozenset[str | None]
    signature: Signature | None = None  # of the file when it was last read; empty if it was not there
    health: LogCondition | None = None


class Poller:
    """The parent has the cursors that count: if this process dies, its successor starts from those."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        self._decoder = Decoder()
        self._inotify = Inotify()
        self._logs: dict[str, _Log] = {}  # in the order in which the sweep will check them
        self._rotating: list[str] = []
        # Dicts serve as queues without duplicates.
        self._due: dict[str, int] = {}  # with the bytes known to be unread
        self._unwatched: dict[str, None] = {}
        self._waiting: set[str] = set()
        self._swept_at: float | None = None
        self._sweep_credit = 0.0

    def follow(self, claims: Claims, sources: Mapping[str, int], cursors: Mapping[str, Cursor]) -> None:
        for path in self._logs.keys() - claims.keys():
            del self._logs[path]
            self._due.pop(path, None)
            self._unwatched.pop(path, None)
            self._waiting.discard(path)
            self._inotify.forget(path)
        for path, owners in claims.items():
            log = self._logs.get(path)
            if log is None:
                tail = Tail(path, sources[path], cursors.get(path, Cursor()), self._decoder, self._zone)
                self._logs[path] = _Log(tail, owners)
            elif log.owners == owners:
                continue
            else:
                log.owners = owners
            self._due.setdefault(path, 0)
        self._rotating = [path for path, owners in claims.items() if None in owners]

    def poll(self, now: float, only: Collection[str] | None) -> Harvest:
        stop = time.monotonic() + _POLL_SECONDS
        for path in self._inotify.changed():
            self._due.setdefault(path, 0)
        for path in self._to_check(now) if only is None else only:
            if path in self._logs and path not in self._due and (path in self._waiting or self._has_changed(path)):
                self._due[path] = 0
            if only is None and time.monotonic() > stop - _POLL_SECONDS / 2:
                break
        harvest = Harvest()
        rows: dict[str, list[Row]] = {}
        room = _POLL_EVENTS
        while room > 0 and (turns := self._turns(only)) and (not rows or time.monotonic() < stop):
            share = min(max(_ROUND_BYTES // len(turns), _STEP_BYTES[0]), _STEP_BYTES[1])
            for path in turns:
                step = self._take_turn(path, _STEP_BYTES[1] if path in self._rotating else share, now, harvest)
                rows.setdefault(path, []).extend(step.rows)
                room -= len(step.rows) + len(step.skipped)
                if room <= 0 or time.monotonic() > stop:
                    break
        harvest.rows = list(heapq.merge(*rows.values(), key=itemgetter(0)))
        harvest.behind = frozenset(self._due if only is None else self._turns(only))
        harvest.lag_bytes = sum(self._due[path] or self._estimate_unread(path, stop) for path in harvest.behind)
        return harvest

    def _turns(self, only: Collection[str] | None) -> list[str]:
        """An admin's logs go first, so that no number of users' logs can delay them."""
        due = [path for path in (self._due if only is None else only) if path in self._due]
        return sorted(due, key=lambda path: None not in self._logs[path].owners)

    def _to_check(self, now: float) -> list[str]:
        elapsed = min(abs(now - self._swept_at), _SWEEP_SECONDS) if self._swept_at is not None else 0
        self._swept_at = now
        self._sweep_credit += len(self._logs) * elapsed / _SWEEP_SECONDS
        swept = int(self._sweep_credit)
        self._sweep_credit -= swept
        unwatched = _take_turns(self._unwatched, _UNWATCHED_PER_POLL + int(elapsed * _UNWATCHED_PER_SECOND))
        everything = _take_turns(self._logs, swept)
        for log in map(self._logs.__getitem__, everything):
            if log.health and log.health.state in ("refused", "unreadable"):
                log.signature = None  # an account or a right can appear with no change to the file
        return [*self._rotating, *self._waiting, *unwatched, *everything]

    def _has_changed(self, path: str) -> bool:
        with working_on(path):
            try:
                signature = _signature(os.stat(path))
            except (OSError, ValueError):
                signature = ()
        return signature != self._logs[path].signature

    def _estimate_unread(self, path: str, stop: float) -> int:
        if time.monotonic() > stop + _POLL_SECONDS:
            return 0
        with working_on(path):
            try:
                return max(0, os.stat(path).st_size - self._logs[path].tail.cursor.offset)
            except (OSError, ValueError):
                return 0

    def _take_turn(self, path: str, size: int, now: float, harvest: Harvest) -> Step:
        log = self._logs[path]
        before = log.tail.cursor
        with working_on(path):
            try:
                step, owner = self._step(path, log, size, now)
            except Exception as error:  # whatever one log does, the others must be read
                log.tail.cursor = before
                step, owner = Step(trouble=unusable(path, error), waiting=True), None
        del self._due[path]
        if step.unread:
            self._due[path] = step.unread
        (self._waiting.add if step.waiting else self._waiting.discard)(path)
        if log.tail.cursor != before:
            harvest.cursors[path] = log.tail.cursor
        if step.gap:
            harvest.gaps.append(path)
        harvest.skipped += step.skipped
        health = (
            LogCondition(step.trouble.state, str(step.trouble), owner)
            if step.trouble
            else LogCondition("ok", None, owner)
        )
        if health != log.health:
            log.health = harvest.health[path] = health
        return step

    def _step(self, path: str, log: _Log, size: int, now: float) -> tuple[Step, str | None]:
        rotates = None in log.owners
        with ExitStack() as stack:
            try:
                log.signature = ()
                log.signature = _signature(os.stat(path))
                live = stack.enter_context(open_log(path, log.owners))
            except (OSError, ValueError, Unusable) as error:
                trouble = error if isinstance(error, Unusable) else unusable(path, error)
                self._inotify.forget(path)
                self._unwatched[path] = None
                step = log.tail.step(None, rotates, size, now) if trouble.state == "missing" else Step()
                step.trouble = trouble
                return step, None
            if self._inotify.watch(path, live.fd):
                self._unwatched.pop(path, None)
            else:
                self._unwatched[path] = None
            # The size is taken again, as a write just before the watch began raised no notice.
            return log.tail.step(replace(live, status=os.fstat(live.fd)), rotates, size, now), live.owner


def _signature(status: os.stat_result) -> Signature:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _take_turns(queue: dict[str, Any], count: int) -> list[str]:
    paths = list(islice(queue, count))
    for path in paths:
        queue[path] = queue.pop(path)
    return paths
