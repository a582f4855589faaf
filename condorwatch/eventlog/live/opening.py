"""Opens a log whose path may be anything that a user can name."""

import os
import pwd
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

from condorwatch.eventlog.rotation import HEAD_BYTES, Header, read_header

_OTHER_TYPES = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a FIFO", stat.S_IFSOCK: "a socket"}


class Unusable(Exception):
    def __init__(self, state: str, message: str) -> None:
        super().__init__(message)
        self.state = state


@dataclass(frozen=True)
class OpenLog:
    path: str
    fd: int
    status: os.stat_result
    head: bytes
    owner: str | None

    @property
    def header(self) -> Header | None:
        return read_header(self.head)


def describe_type(mode: int) -> str:
    return _OTHER_TYPES.get(stat.S_IFMT(mode), "a device")


@contextmanager
def open_log(path: str, owners: Collection[str | None]) -> Iterator[OpenLog]:
    """Raises Unusable unless it is a regular file of one of `owners`. None among them stands for anyone."""
    try:
        # Opening a device or FIFO has effects of its own; O_PATH has none.
        handle = os.open(path, os.O_PATH)
        try:
            owner = _check(path, os.fstat(handle), owners)
            fd = os.open(f"/proc/self/fd/{handle}", os.O_RDONLY | os.O_NONBLOCK)
        finally:
            os.close(handle)
    except (OSError, ValueError) as error:
        raise unusable(path, error) from None
    try:
        status = os.fstat(fd)
        yield OpenLog(path, fd, status, os.pread(fd, min(HEAD_BYTES, status.st_size), 0), owner)
    finally:
        os.close(fd)


def unusable(path: str, error: Exception) -> Unusable:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return Unusable("missing", f"{path} does not exist. Check the path; it will be read once it appears.")
    if isinstance(error, PermissionError):
        cure = "Let condorwatch's account read it and enter its folders, or set EVENT_LOG in HTCondor."
        return Unusable("unreadable", f"{path} cannot be read: permission denied. {cure}")
    cause = getattr(error, "strerror", None) or error
    return Unusable("unreadable", f"{path} cannot be read: {cause}. Check the path and its file system.")


def _check(path: str, status: os.stat_result, owners: Collection[str | None]) -> str | None:
    if not stat.S_ISREG(status.st_mode):
        raise Unusable("refused", f"{path} is {describe_type(status.st_mode)}. Name a regular file as the log.")
    if None in owners:
        return None
    names = sorted(filter(None, owners))
    for name in names:
        with suppress(KeyError, ValueError):
            if _uid(name) == status.st_uid:
                return name
    raise Unusable(
        "refused",
        f"{path} belongs to uid {status.st_uid}, not to {' or '.join(names)}, whose job names it as its log. "
        "Give the job a log that its owner owns, or set EVENT_LOG in HTCondor.",
    )


@lru_cache(maxsize=4096)
def _uid(name: str) -> int:
    return pwd.getpwnam(name).pw_uid


def mount_points() -> list[str]:
    """Each with a final slash. Reading the table touches none of the file systems."""
    try:
        with open("/proc/self/mounts", errors="surrogateescape") as table:
            return [line.split()[1].replace("\\040", " ").rstrip("/") + "/" for line in table]
    except OSError:
        return []
