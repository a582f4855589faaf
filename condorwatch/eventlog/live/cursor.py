"""How far a log has been read. It knows its file by content, since inode numbers are reused at once."""

import json
import os
import zlib
from dataclasses import dataclass, field, replace
from typing import Self

from condorwatch.eventlog.rotation import HEAD_BYTES, read_header

_VERSION = 1
_MARK_BYTES = 256


def identity(head: bytes, length: int = HEAD_BYTES) -> str:
    """The header's id, or else a checksum of the first events, within the file's first `length` bytes."""
    header = read_header(head)
    if header and header.id:
        return header.id
    start = head[:length].partition(b"\n}")[2] if header else head[: min(length, _MARK_BYTES)]
    return f"{zlib.crc32(start):08x}"


def _mark(fd: int, head: bytes, offset: int) -> int:
    start = max(offset - _MARK_BYTES, HEAD_BYTES if read_header(head) else 0)  # the header changes
    return zlib.crc32(os.pread(fd, max(0, offset - start), start))


@dataclass(frozen=True)
class Cursor:
    """With offset 0 it stands before the first file that is not in `finished`."""

    offset: int = 0
    line: int = 1
    file: str = ""  # the file's identity
    mark: int = 0  # a checksum of the bytes just before the offset
    discarding: bool = False
    sequence: int | None = None  # from the last header read
    finished: list[str] = field(default_factory=list)  # identities of the rotations that have been read
    last_time: float | None = None
    delivered_until: float | None = None  # set while a rewritten file is read again

    def began_like(self, head: bytes) -> bool:
        return self.offset > 0 and identity(head, self.offset) == self.file

    def points_into(self, fd: int, head: bytes, size: int) -> bool:
        return size >= self.offset and self.began_like(head) and _mark(fd, head, self.offset) == self.mark

    def advanced(self, fd: int, head: bytes, consumed: bytes) -> Self:
        offset = self.offset + len(consumed)
        line = self.line + consumed.count(b"\n")
        return replace(self, offset=offset, line=line, file=identity(head, offset), mark=_mark(fd, head, offset))

    def rewound(self) -> Self:
        return replace(self, offset=0, line=1, file="", mark=0, discarding=False)

    def dump(self) -> str:
        return json.dumps({"version": _VERSION, **vars(self)}, separators=(",", ":"))

    @classmethod
    def load(cls, text: str) -> Self:
        """Raises ValueError for text that this release did not write."""
        match json.loads(text):
            case {
                "version": 1,
                "offset": int(offset),
                "line": int(),
                "file": str(),
                "mark": int(),
                "discarding": bool(),
                "sequence": int() | None,
                "finished": list(),
                "last_time": float() | int() | None,
                "delivered_until": float() | int() | None,
            } as saved if offset >= 0:
                return cls(**{name: saved[name] for name in cls.__dataclass_fields__})
        raise ValueError("not a cursor of this release")
