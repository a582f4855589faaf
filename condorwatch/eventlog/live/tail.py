"""Reads on in one live log, through rotation, truncation and replacement. Runs in the worker."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import NamedTuple

from condorwatch.eventlog.live.cursor import Cursor, identity
from condorwatch.eventlog.live.opening import OpenLog, Unusable, open_log
from condorwatch.eventlog.parse.decoding import Decoder
from condorwatch.eventlog.parse.framing import MAX_EVENT_BYTES, MAX_PREAMBLE_BYTES, Framed, frame, visible
from condorwatch.eventlog.parse.timestamps import Clock
from condorwatch.eventlog.rotation import HEAD_BYTES, Header, oldest_first, read_header, split_suffix
from condorwatch.eventlog.rows import Row, Skipped, locate

_NUL_PATIENCE = 10  # seconds; NFS shows NULs where data has yet to arrive
_FRESH = 600
_LATE_WRITE = 0.05


@dataclass
class Step:
    rows: list[Row] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    gap: bool = False
    unread: int = 0  # bytes that can be read right now
    waiting: bool = False  # look again soon, even if the file at the path does not change
    trouble: Unusable | None = None


class _Rotated(NamedTuple):
    path: str
    suffix: str
    header: Header | None
    modified: float
    size: int
    identity: str
    began_like_cursor: bool


class Tail:
    def __init__(self, path: str, source: int, cursor: Cursor, decoder: Decoder, zone: tzinfo | None) -> None:
        self.path = path
        self.cursor = cursor
        self._source = source
        self._decoder = decoder
        self._zone = zone
        self._nuls: tuple[int, float] | None = None  # the size and time at which NULs were first seen
        self._caught_up_at: float | None = None

    def step(self, live: OpenLog | None, rotates: bool, size: int, now: float) -> Step:
        """Reads about `size` bytes. `live` is the file now at the path, if there is one."""
        step = Step()
        if live and self.cursor.points_into(live.fd, live.head, live.status.st_size):
            self._read(live, step, size, now)
        elif not (rotates and self._read_rotations(live, step, size, now)) and live:
            if self.cursor.offset:
                edited = self.cursor.began_like(live.head)
                self._lose_place(step, self.cursor.last_time if edited else None)
            self._read(live, step, size, now)
        return step

    def _lose_place(self, step: Step, until: float | None) -> None:
        """Events up to `until` are passed over, since an eviction counted twice could get a healthy job held."""
        step.gap = True
        self.cursor = replace(self.cursor.rewound(), sequence=None, delivered_until=until)

    def _read_rotations(self, live: OpenLog | None, step: Step, size: int, now: float) -> bool:
        """Returns False when the live file is next."""
        files = self._rotations(live)
        if self.cursor.offset and not any(file.began_like_cursor for file in files):
            if live is None or self.cursor.began_like(live.head):
                return False
            # A change of format makes HTCondor overwrite the header, so the lost file may be here, unrecognised.
            last, had_header = self.cursor.last_time, self.cursor.sequence is not None
            self._lose_place(step, last - 1 if last and had_header and files else None)
        read = [index for index, file in enumerate(files) if file.identity in self.cursor.finished]
        current = [index for index, file in enumerate(files) if file.began_like_cursor]
        index = current[-1] if current else max(read, default=-1) + 1
        if index == len(files):
            return False
        later = sum(file.size for file in files[index + 1 :]) + (live.status.st_size if live else 0)
        if live and live.header and abs(time.time() - files[index].modified) < _LATE_WRITE:
            time.sleep(_LATE_WRITE)  # HTCondor's writers take no lock, so one may yet append to the renamed file
        with open_log(files[index].path, [None]) as file:
            if identity(file.head) != files[index].identity or not self._still_live(live):
                step.unread = later + 1  # it rotated again just now
                return True
            # A copy made before a truncation can be shorter than what was read from the original.
            if not self.cursor.offset or self.cursor.points_into(file.fd, file.head, file.status.st_size):
                self._read(file, step, size, now, final=later > 0)
        step.trouble = None
        if not later:
            step.waiting = True  # a writer may still have the renamed file open
        elif not step.unread:
            self.cursor = replace(self.cursor.rewound(), finished=[file.identity for file in files[: index + 1]])
        step.unread += later
        return True

    def _still_live(self, live: OpenLog | None) -> bool:
        try:
            status = os.stat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return live is None
        return live is not None and os.path.samestat(status, live.status)

    def _rotations(self, live: OpenLog | None) -> list[_Rotated]:
        found: dict[str, _Rotated] = {}
        for suffix in self._suffixes():
            with suppress(Unusable), open_log(f"{self.path}.{suffix}", [None]) as file:
                name, status = identity(file.head), file.status
                if status.st_size and not (live and live.head.startswith(file.head)):
                    began = self.cursor.began_like(file.head)
                    found[name] = _Rotated(file.path, suffix, file.header, status.st_mtime, status.st_size, name, began)
        return oldest_first(list(found.values()))

    def _suffixes(self) -> list[str]:
        """In the direction that files move, so that a rotation under way hides none."""
        folder, name = os.path.split(self.path)
        numbers = {1}
        with suppress(OSError, ValueError):
            for stem, suffix in map(split_suffix, os.listdir(folder or ".")):
                if stem == name and suffix.isdigit():
                    numbers |= {int(suffix), int(suffix) + 1}
        return ["old", *map(str, sorted(numbers))]

    def _read(self, file: OpenLog, step: Step, size: int, now: float, final: bool = False) -> None:
        cursor = self.cursor
        if cursor.last_time is None and cursor.offset >= MAX_PREAMBLE_BYTES:
            step.trouble = self._no_events()
            return
        data, framed, at_end = self._whole_events(file, step, size, now, final)
        head = file.head if cursor.offset > HEAD_BYTES else os.pread(file.fd, HEAD_BYTES, 0)  # it may have grown
        header = None if cursor.offset else read_header(head)
        if header and not header.id and len(framed.frames) < 2 and at_end and not final:
            return  # until an event follows the header, nothing would identify this file after a rotation
        fresh = self._caught_up_at is not None and abs(now - self._caught_up_at) < _FRESH
        clock = Clock(self._zone, file.status.st_mtime, cursor.last_time, fresh=fresh)
        step.rows, faults = self._decoder.rows(framed.frames, self._source, clock)
        step.skipped = locate(framed.faults + faults, file.path, data, cursor.offset, cursor.line)
        if framed.consumed:
            if header:
                step.gap |= bool(header.id and cursor.sequence and header.sequence != cursor.sequence + 1)
                cursor = replace(cursor, sequence=header.sequence)
            if (until := cursor.delivered_until) is not None:
                first_new = next((index for index, row in enumerate(step.rows) if row[0] > until), len(step.rows))
                del step.rows[:first_new]
                cursor = replace(cursor, delivered_until=None if step.rows or at_end else until)
            cursor = cursor.advanced(file.fd, head, data[: framed.consumed])
            self.cursor = cursor = replace(cursor, discarding=framed.discarding, last_time=clock.last)
        if not at_end:
            step.unread = file.status.st_size - cursor.offset
        elif not final:
            self._caught_up_at = now
        if cursor.last_time is None and at_end and _has_foreign_lines(file.head):
            step.trouble = self._no_events()

    def _whole_events(
        self, file: OpenLog, step: Step, size: int, now: float, final: bool
    ) -> tuple[bytes, Framed, bool]:
        offset = self.cursor.offset
        left = max(0, file.status.st_size - offset)
        while True:
            data = os.pread(file.fd, min(size, left), offset)
            at_end = size >= left or len(data) < size
            if not final and (nul := data.find(0)) >= 0 and self._may_be_filled_in(offset + nul, file, now):
                data, at_end, step.waiting = data[:nul], True, True
            framed = frame(data, final and at_end, self.cursor.discarding)
            if framed.consumed or at_end:
                return data, framed, at_end
            size = size + 2 * MAX_EVENT_BYTES

    def _may_be_filled_in(self, offset: int, file: OpenLog, now: float) -> bool:
        """Once the wait is over, all NULs that were in the file when it began are passed."""
        if now - file.status.st_mtime > _FRESH:
            return False
        if self._nuls is None or offset >= self._nuls[0]:
            self._nuls = file.status.st_size, now
        return abs(now - self._nuls[1]) < _NUL_PATIENCE

    def _no_events(self) -> Unusable:
        return Unusable(
            "no_events",
            f"{self.path} has bytes but no job events. Name the file that a submit file's `log` or HTCondor's "
            "EVENT_LOG names; only `replay` reads compressed and UTF-16 logs.",
        )


def _has_foreign_lines(head: bytes) -> bool:
    """False for what may be the start of a log's first event."""
    start = visible(head).lstrip()
    return bool(start) and not (start[:3].isdigit() and start[3:5] in b" (") and not start.startswith((b"{", b"<"))
