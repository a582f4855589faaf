"""Has JobEventLog decode framed events. Only worker processes import this."""

import os
from collections.abc import Sequence
from typing import Any

import htcondor2

from condorwatch.core.model.events import Event, JobId, Kind
from condorwatch.eventlog.parse.cleaning import CLEANERS, TITLES, Garbled, as_text
from condorwatch.eventlog.parse.fields import Fields, cpu_seconds, decoded_fields, usage_table
from condorwatch.eventlog.parse.framing import Frame
from condorwatch.eventlog.parse.timestamps import Clock
from condorwatch.eventlog.rows import DETAILS_START, Row, Unreadable

Details = tuple[Any, ...]  # an Event's fields after `source`

_NAMES = Event._fields[DETAILS_START:]
_PLACES = {name: place for place, name in enumerate(_NAMES)}
_NO_DETAILS: Details = tuple(Event._field_defaults[name] for name in _NAMES)
_CPUS, _USAGE, _CPU_SECONDS = (_PLACES[name] for name in ("cpus", "usage", "cpu_seconds"))
_WITH_USAGE = (int(Kind.EVICTED), int(Kind.TERMINATED))
_NO_JOB = (b"-01.-01", b"-1.-1", b"000.000", b"0.0")
_REMEMBERED_CHARACTERS = 8_000_000


class Decoder:
    def __init__(self) -> None:
        self._known: dict[str, Details | None] = {}  # by cleaned text; None if JobEventLog refused it
        self._known_characters = 0

    def rows(self, frames: Sequence[Frame], source: int, clock: Clock) -> tuple[list[Row], list[Unreadable]]:
        if self._known_characters > _REMEMBERED_CHARACTERS:
            self._known, self._known_characters = {}, 0
        details = self._details({(frame[1], frame[6]) for frame in frames})
        rows: list[Row] = []
        faults = []
        jobs: dict[bytes, JobId] = {}
        for offset, number, job_text, minute, seconds, zone, body in _with_headers_in_order(frames):
            found = details[number, body]
            if found is None:
                faults.append(Unreadable(offset, f"the text is not that of an event {number.decode()}"))
                continue
            try:
                time = clock.read(minute, seconds, zone)
            except ValueError:
                faults.append(Unreadable(offset, f"there is no such time as {(minute + zone).decode()}"))
                continue
            job = jobs.get(job_text)
            if job is None:
                job = jobs[job_text] = JobId(*map(int, job_text.split(b".")))
            rows.append((time, int(number), job, source, found))
        return rows, faults

    def _details(self, bodies: set[tuple[bytes, bytes]]) -> dict[tuple[bytes, bytes], Details | None]:
        details: dict[tuple[bytes, bytes], Details | None] = {}
        wanted = []
        new: tuple[dict[str, int], dict[str, int]] = {}, {}  # one file cannot mix classic and JSON events
        for key in bodies:
            kind, text = int(key[0]), as_text(key[1])
            structured = text.startswith("{")
            cleaner = CLEANERS.get(kind)
            if cleaner is None:
                details[key] = _NO_DETAILS if structured or text.startswith(TITLES.get(kind, "")) else None
                continue
            if structured:
                attributes, _, usage = text.partition("\n")
                cleaned = f"{attributes}\n"
            else:
                try:
                    cleaned, usage = f"{kind:03} (1.0.0) 2001-01-01 00:00:00Z {cleaner(text)}...\n", text
                except Garbled:
                    details[key] = None
                    continue
            if cleaned not in self._known:
                new[structured][cleaned] = kind
            wanted.append((key, cleaned, usage if kind in _WITH_USAGE else None, structured))
        for batch in new:
            self._learn(list(batch.items()))
        for key, cleaned, figures, structured in wanted:
            found = self._known[cleaned]
            if found and figures:
                filled = list(found)
                if not structured:
                    filled[_CPUS], filled[_USAGE] = usage_table(figures)
                filled[_CPU_SECONDS] = cpu_seconds(figures)
                found = tuple(filled)
            details[key] = found
        return details

    def _learn(self, batch: list[tuple[str, int]]) -> None:
        self._known_characters += sum(len(text) for text, _ in batch)
        done, size = 0, len(batch)
        while part := batch[done : done + size]:
            decoded = _decode_until_refusal(part)
            for (text, _), found in zip(part, [*decoded, None], strict=False):
                self._known[text] = found
            # What follows a refusal is written out again, so after one the parts are small.
            done, size = done + min(len(decoded) + 1, len(part)), 2 * len(decoded) + 1


def _with_headers_in_order(frames: Sequence[Frame]) -> list[Frame]:
    """Rotation restamps a file's header with the time of the rotation, so it takes the next event's time instead."""
    ordered = list(frames)
    for index in [index for index, frame in enumerate(frames) if frame[1] == b"008" and frame[2] in _NO_JOB]:
        offset, number, job, *_, body = frames[index]
        minute, seconds, zone = frames[index + 1 if index + 1 < len(frames) else max(0, index - 1)][3:6]
        ordered[index] = offset, number, job, minute, seconds, zone, body
    return ordered


def _decode_until_refusal(batch: list[tuple[str, int]]) -> list[Details]:
    decoded = []
    with open(os.memfd_create("events"), "wb") as file:
        file.write("".join(text for text, _ in batch).encode())
        file.flush()
        with htcondor2.JobEventLog(f"/proc/self/fd/{file.fileno()}") as log:
            events = log.events(-1)  # with 0 it sometimes waits for a second
            for text, kind in batch:
                try:
                    event = next(events)
                    if event["EventTypeNumber"] != kind:
                        break
                    decoded.append(_as_details(decoded_fields(kind, event, text)))
                except (StopIteration, htcondor2.HTCondorException, ValueError):
                    break
    return decoded


def _as_details(fields: Fields) -> Details:
    details = list(_NO_DETAILS)
    for name, value in fields.items():
        details[_PLACES[name]] = value
    return tuple(details)
