"""Finds whole events in a log's bytes. Where the bytes were cut into reads makes no difference to what it finds."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from condorwatch.eventlog.parse.json_xml import read_structured
from condorwatch.eventlog.rows import Unreadable

MAX_EVENT_BYTES = 256 * 1024
MAX_PREAMBLE_BYTES = 1024 * 1024  # a file with no event this far in is not an event log

# Offset, event number, cluster.proc, date and minute, seconds, zone, the rest. Not a class, for speed.
Frame = tuple[int, bytes, bytes, bytes, bytes, bytes, bytes]

_HEADER_PATTERN = (
    rb"(\d{3}) \((-?\d{1,10}\.-?\d{1,10})\.-?\d{1,10}\) "
    rb"((?:\d{4}-\d\d-\d\d[ T]|\d\d/\d\d )\d\d:\d\d):([0-6]\d(?:\.\d{1,9})?)(Z|[+-]\d\d:?\d\d|)(?: |$)"
)
_HEADER = re.compile(_HEADER_PATTERN)
_TIDY_TEXT = re.compile(_HEADER_PATTERN + rb"(?!\{)(.*+\n(?:[\t A-Za-z].*+\n)*+)\.\.\.\n")
_TIDY_STRUCTURED = re.compile(rb"\{\n(?:  .*+\n)++\}\n|<c>\n(?:    .*+\n)++</c>\n")
_JOB_ID = re.compile(rb"\(-?\d++\.-?\d++\.-?\d++\) \d")
_LIKE_A_HEADER = re.compile(rb"\d{3} \(-?\d")
_BLANKS = re.compile(rb"\0*+(?:[ \t\r\0]*+\n\0*+)*+")
_USERS_TEXT = re.compile(rb"[\"']|Corefile")
_SEPARATOR = re.compile(rb"(?:\.\.\.|\}|</c>)\n?")
_MARGIN = re.compile(rb"[> \t]*")
_RESTART = re.compile(rb"\n(?:(?:\.\.\.|\}|</c>)[ \r]{0,20}\n|(?=\d{3} \(\d|\{\r?\n|<c>))")
_RESTART_BYTES = 32
_CLOSERS = {b"{": b"}", b"<c>": b"</c>"}
_FIRST_ATTRIBUTE = {b"{": b'  "', b"<c>": b"    <a "}
_FIXED_WORDING = {b"001", b"005", b"006", b"010", b"011", b"040"}
_FIXED_TITLE = _FIXED_WORDING | {b"%03d" % kind for kind in (0, 4, 7, 9, 12, 13, 21, 22, 23, 24, 28)}
_LAST_WORDS = {b"004": b"Bytes Received", b"007": b"Bytes Received", b"012": b"Subcode"}

_CUT_SHORT = "the event is cut short by the next one"
_NO_HEADER = "the event's first line is not 'NNN (CLUSTER.PROC.SUBPROC) DATE TIME ...'"
_TOO_LARGE = f"an event, or other text, is over the limit of {MAX_EVENT_BYTES // 1024} KiB"


@dataclass
class Framed:
    frames: list[Frame] = field(default_factory=list)
    faults: list[Unreadable] = field(default_factory=list)
    consumed: int = 0  # the bytes from here on must be offered again, with what follows them
    discarding: bool = False  # `consumed` is inside something too large


class _Line(NamedTuple):
    start: int
    end: int
    text: bytes


def frame(data: bytes, final: bool = False, discarding: bool = False) -> Framed:
    """`final` says that nothing will follow. `discarding` is that of the result for the bytes before."""
    return _Framer(data, final, discarding).run()


def visible(line: bytes) -> bytes:
    """Without the NULs, no-break spaces and byte-order marks that copying and joining logs leave in them."""
    return line.replace(b"\0", b"").replace(b"\xc2\xa0", b" ").removeprefix(BOM_UTF8)


class _Framer:
    def __init__(self, data: bytes, final: bool, discarding: bool) -> None:
        self._data = data
        self._final = final
        self._found = Framed(discarding=discarding)

    def run(self) -> Framed:
        position = 0
        while position < len(self._data):
            if self._found.discarding:
                position = self._discard(position)
                if self._found.discarding:
                    break
            position = self._tidy_events(position)
            after = self._next_thing(position)
            if after is None:
                break
            position = after
        self._found.consumed = position
        return self._found

    def _discard(self, position: int) -> int:
        if restart := _RESTART.search(self._data, position):
            self._found.discarding = False
            return restart.end()
        return len(self._data) if self._final else max(position, len(self._data) - _RESTART_BYTES)

    def _tidy_events(self, position: int) -> int:
        """The fast path, for text exactly as HTCondor writes it."""
        data, add = self._data, self._found.frames.append
        while event := _TIDY_TEXT.match(data, position):
            kind, job, minute, seconds, zone, body = event.groups()
            if len(body) > MAX_EVENT_BYTES // 2 or 0 in body or _JOB_ID.search(body):
                break
            add((position, kind, job, minute, seconds, zone, body))
            position = event.end()
        while event := _TIDY_STRUCTURED.match(data, position, position + MAX_EVENT_BYTES):
            try:
                add((position, *read_structured(event[0])))
            except ValueError:
                break
            position = event.end()
        return position

    def _next_thing(self, position: int) -> int | None:
        """Passes one event, or the text before one. None means that more bytes are needed."""
        blanks = _BLANKS.match(self._data, position)
        if blanks and blanks.end() > position:
            return blanks.end()
        after = self._event_or_prose(position)
        if after is None and len(self._data) - position > MAX_EVENT_BYTES:
            self._found.discarding = True
            return self._fault(position, _TOO_LARGE, position)
        return after

    def _lines(self, position: int) -> Iterator[_Line]:
        data, limit = self._data, position + MAX_EVENT_BYTES
        while position < len(data):
            # An event is whole at its separator, whether or not a newline follows.
            separator = _SEPARATOR.match(data, position, limit)
            end = separator.end() if separator else data.find(b"\n", position, limit) + 1
            if not end:
                if len(data) > limit or not self._final:
                    return
                end = len(data)
            yield _Line(position, end, visible(data[position:end]).rstrip())
            position = end

    def _ends_here(self, start: int) -> bool:
        return self._final and 0 < len(self._data) - start <= MAX_EVENT_BYTES

    def _fault(self, offset: int, why: str, resume: int) -> int:
        self._found.faults.append(Unreadable(offset, why))
        return resume

    def _event_or_prose(self, position: int) -> int | None:
        lines = self._lines(position)
        suspect = None  # where a garbled event seems to start
        for line in lines:
            bare = line.text.lstrip(b"> \t")
            header = _HEADER.search(line.text)
            if header or bare.startswith((b"{", b"<c>")) or bare.endswith((b"{", b"<c>")):
                if line.start > position:
                    return line.start if suspect is None else self._fault(suspect, _NO_HEADER, line.start)
                return self._text_event(line, header, lines) if header else self._structured_event(line, lines)
            if bare in (b"...", b"}", b"</c>"):
                if line.start == position:
                    return line.end
                return self._fault(position if suspect is None else suspect, _NO_HEADER, line.end)
            if suspect is None and _LIKE_A_HEADER.match(bare):
                suspect = line.start
        if not self._ends_here(position):
            return None
        return len(self._data) if suspect is None else self._fault(suspect, _NO_HEADER, len(self._data))

    def _text_event(self, first: _Line, header: re.Match[bytes], rest: Iterator[_Line]) -> int | None:
        margin = first.text[: header.start()]
        if not _MARGIN.fullmatch(margin):
            resume = self._header_in(first, 0) or 0
            if margin[:1].isdigit() and resume > first.start:
                return self._fault(first.start, _CUT_SHORT, resume)
            margin = b""
        body = [first._replace(text=first.text[header.end() :])]
        for line in rest:
            text = line.text.removeprefix(margin) if line.text != margin.rstrip() else b""
            if text == b"..." or _LIKE_A_HEADER.match(text) or text in _CLOSERS:
                return self._finish_text(header, body, line.end if text == b"..." else line.start)
            if text:
                body.append(line._replace(text=text))
        return self._finish_text(header, body, len(self._data)) if self._ends_here(first.start) else None

    def _finish_text(self, header: re.Match[bytes], body: list[_Line], end: int) -> int:
        kind, job, minute, seconds, zone = header.groups()
        start, text = body[0].start, b"".join(line.text + b"\n" for line in body)
        # Users choose the text of reasons and notes, so a header inside one could be a forgery about another's job.
        all_suspect = kind in _FIXED_WORDING or _LAST_WORDS.get(kind, b"") not in text
        for line in body:
            if line is body[0]:
                suspect = kind in _FIXED_TITLE
            else:
                past_reason = line.text.startswith(b".") or (kind == b"012" and line is not body[1])
                suspect = past_reason or (all_suspect and not _USERS_TEXT.search(line.text))
            if suspect and _HEADER.search(line.text):
                resume = self._header_in(line, 1 if line is body[0] else 0)
                return self._fault(start, _CUT_SHORT, resume or end)
        self._found.frames.append((start, kind, job, minute, seconds, zone, text.lstrip(b"{")))
        return end

    def _header_in(self, line: _Line, index: int) -> int | None:
        starts = [header.start() for header in _HEADER.finditer(self._data, line.start, line.end)]
        return starts[index] if index < len(starts) else None

    def _structured_event(self, first: _Line, rest: Iterator[_Line]) -> int | None:
        bare = first.text.lstrip(b"> \t")
        if bare.startswith((b'{"', b'{ "', b"<c><")) and bare.endswith((b"}", b"</c>")):
            return self._finish_structured(first.start, bare, first.end)
        if bare not in _CLOSERS:
            opener = b"{" if bare.endswith(b"{") else b"<c>"
            resume = self._data.rfind(opener, first.start + 1, first.end) if bare.endswith(opener) else -1
            return resume if resume > 0 else first.end
        margin = first.text.removesuffix(bare)
        texts, previous = [bare], first
        for line in rest:
            text = line.text.removeprefix(margin) if line.text != margin.rstrip() else b""
            if text == _CLOSERS[bare]:
                return self._finish_structured(first.start, b"\n".join([*texts, text]), line.end)
            if text in _CLOSERS or _HEADER.match(text):
                return self._fault(first.start, _CUT_SHORT, line.start)
            if previous is not first and previous.text.endswith(bare) and text.startswith(_FIRST_ATTRIBUTE[bare]):
                resume = self._data.rfind(bare, previous.start, previous.end)
                return self._fault(first.start, _CUT_SHORT, max(resume, previous.start))
            texts.append(text)
            previous = line
        if not self._ends_here(first.start):
            return None
        return self._finish_structured(first.start, b"\n".join([*texts, _CLOSERS[bare]]), len(self._data))

    def _finish_structured(self, start: int, text: bytes, end: int) -> int:
        try:
            self._found.frames.append((start, *read_structured(text)))
        except ValueError as error:
            return self._fault(start, str(error), end)
        return end
