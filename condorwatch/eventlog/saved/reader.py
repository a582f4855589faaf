"""Reads a log that is no longer written, in whatever form it was saved."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import webencodings

from condorwatch.eventlog.parse.framing import Framed, frame
from condorwatch.eventlog.rotation import Header
from condorwatch.eventlog.rows import Unreadable

_GZIP = b"\x1f\x8b"


def _read_on(error: UnicodeError) -> tuple[str, int]:
    """No stock error handler suits both: UTF-8 must keep its stray bytes, and UTF-16 must lose its lone surrogates."""
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding == "utf-8":  # the whole rest of the block, since a call for each byte makes a binary file slow
        return error.object[error.start :].decode("ascii", "surrogateescape"), len(error.object)
    if error.end - error.start != 2:  # the file ends inside a character
        raise error
    return "\N{REPLACEMENT CHARACTER}", error.end


codecs.register_error("condorwatch.read_on", _read_on)


@dataclass(frozen=True)
class SavedFile:
    name: str  # as the user knows it
    path: str
    size: int  # what is appended later is not read
    modified: float
    suffix: str = ""
    header: Header | None = None
    start: bytes = b""  # its first text
    first_minute: bytes = b""

    @property
    def lacks_years(self) -> bool:
        return b"/" in self.first_minute


@dataclass(frozen=True)
class Chunk:
    data: bytes
    offset: int
    line: int
    framed: Framed


class _Reopened(io.RawIOBase):
    """Holds no descriptor between reads, so that thousands can be under way at once."""

    def __init__(self, file: SavedFile) -> None:
        self.position = 0
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        fd = os.open(self._file.path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            count = os.preadv(fd, [buffer[: self._file.size - self.position]], self.position)
        finally:
            os.close(fd)
        self.position += count
        return count


class SavedReader:
    def __init__(self, file: SavedFile, chunk_bytes: int) -> None:
        self._raw = _Reopened(file)
        self._chunk_bytes = chunk_bytes
        self._damage: str | None = None

    @property
    def read_bytes(self) -> int:
        return self._raw.position

    def chunks(self) -> Iterator[Chunk]:
        pending, offset, line, discarding = b"", 0, 1, False
        tried = 0
        for text in self.text():
            pending += text
            if len(pending) < 2 * tried:  # framing a long event again after every small read would be quadratic
                continue
            framed = frame(pending, discarding=discarding)
            yield Chunk(pending, offset, line, framed)
            offset, line = offset + framed.consumed, line + pending.count(b"\n", 0, framed.consumed)
            pending, discarding = pending[framed.consumed :], framed.discarding
            tried = len(pending)
        framed = frame(pending, final=self._damage is None, discarding=discarding)
        if self._damage:
            framed.faults.append(Unreadable(framed.consumed, self._damage))
        yield Chunk(pending, offset, line, framed)

    def text(self) -> Iterator[bytes]:
        """The content, decompressed and in UTF-8. Stray bytes pass through, to be read with their own event."""
        line_end = None
        try:
            texts, _ = webencodings.iter_decode(self._blocks(), "utf-8", errors="condorwatch.read_on")
            for text in texts:
                # Settled once, since a lone CR later on may be a user's, in a reason.
                line_end = line_end or ("\r" if "\r" in text and "\n" not in text else "\n")
                yield text.replace(line_end, "\n").encode(errors="surrogateescape")
        except EOFError:
            self._damage = "the gzip data is cut short, so the rest of the file is lost"
        except (gzip.BadGzipFile, zlib.error):
            self._damage = "the gzip data is damaged, so the rest of the file is lost"
        except UnicodeDecodeError:
            self._damage = "the UTF-16 text is damaged or cut short, so the rest of the file is lost"

    def _blocks(self) -> Iterator[bytes]:
        file = io.BufferedReader(self._raw)
        content = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
        # Unlike read, read1 hands over all that comes before any damage.
        return iter(partial(content.read1, self._chunk_bytes), b"")
