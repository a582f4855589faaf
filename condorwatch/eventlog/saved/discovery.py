"""Works out which saved logs a list of paths means, and which of the files are rotations of one log."""

import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from condorwatch.eventlog.live.opening import describe_type
from condorwatch.eventlog.parse.framing import MAX_PREAMBLE_BYTES
from condorwatch.eventlog.rotation import HEAD_BYTES, oldest_first, read_header, split_suffix
from condorwatch.eventlog.rows import locate
from condorwatch.eventlog.saved.reader import SavedFile, SavedReader
from condorwatch.eventlog.source_ids import source_id
from condorwatch.worker import Problem

_CURE = "Name the file that a submit file's `log` or HTCondor's EVENT_LOG names"


@dataclass(frozen=True)
class SavedLog:
    source: int
    files: list[SavedFile]  # oldest first


class LogDiscovery:
    def __init__(self) -> None:
        self.ignored: list[str] = []
        self._files: dict[tuple[int, int], SavedFile] = {}

    def add(self, path: str, name: str) -> None:
        """Raises Problem unless the path is an event log, an empty file or a folder with a log in it."""
        if not os.path.isdir(path):
            self._add_file(path, name)
            return
        found = False
        for inside in self._walk(path):
            try:
                found |= self._add_file(inside, inside, may_be_empty=False)
            except Problem:
                self.ignored.append(inside)
        if not found:
            raise Problem(f"The folder {name} has no readable job event log. {_CURE}.")

    def logs(self) -> list[SavedLog]:
        families: dict[str, list[SavedFile]] = {}
        for file in self._files.values():
            stem, suffix = split_suffix(file.name.removesuffix(".gz"))
            families.setdefault(os.path.abspath(stem), []).append(replace(file, suffix=suffix))
        return [log for stem in sorted(families) for log in _logs_of(stem, families[stem])]

    def _walk(self, folder: str) -> Iterator[str]:
        for parent, folders, names in os.walk(folder, onerror=lambda error: self.ignored.append(error.filename)):
            folders.sort()
            yield from (os.path.join(parent, name) for name in sorted(names))

    def _add_file(self, path: str, name: str, may_be_empty: bool = True) -> bool:
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                raise Problem(
                    f"{name} is {describe_type(status.st_mode)}, not a file. "
                    "To read a stream, pipe it in and give - as the log."
                )
            key = status.st_dev, status.st_ino
            if key not in self._files:
                # The worker has other descriptors, so a path such as /dev/stdin would mean another file there.
                path = os.path.realpath(path) if path.startswith("/dev/") else path
                file = _recognise(SavedFile(name, path, status.st_size, min(status.st_mtime, time.time())))
                if file:
                    self._files[key] = file
                elif not may_be_empty:
                    raise Problem(f"{name} is empty")
        except FileNotFoundError:
            raise Problem(f"{name} does not exist. {_CURE}.") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise Problem(f"{name} cannot be read: {cause}. Check the path, and your right to read it.") from None
        return key in self._files


def _recognise(file: SavedFile) -> SavedFile | None:
    """Adds what the start of the file tells. Gives None for a blank file."""
    start, blank, detail = b"", True, ""
    for chunk in SavedReader(file, 4096).chunks():
        start = start or chunk.data[:HEAD_BYTES]
        if chunk.framed.frames:
            return replace(file, header=read_header(start), start=start, first_minute=chunk.framed.frames[0][3])
        blank = blank and not chunk.data.strip() and not chunk.framed.faults
        if chunk.framed.faults and not detail:
            first = locate(chunk.framed.faults, file.name, chunk.data, chunk.offset, chunk.line)[0]
            detail = f" (line {first.line}: {first.why})"
        if chunk.offset > MAX_PREAMBLE_BYTES:
            blank, detail = False, f" in its first {MAX_PREAMBLE_BYTES >> 20} MiB"
            break
    if blank:
        return None
    raise Problem(f"{file.name} has bytes but no job events{detail}. {_CURE}; unpack it first unless it is gzip.")


def _logs_of(stem: str, files: list[SavedFile]) -> Iterator[SavedLog]:
    distinct: dict[str | bytes, SavedFile] = {}
    for file in oldest_first(sorted(files, key=lambda file: file.name))[::-1]:
        if distinct.setdefault((file.header and file.header.id) or file.start, file) is not file:
            # As a log of its own, a copy's events are recognised as seen twice.
            yield SavedLog(source_id(f"{os.path.abspath(file.name)} copy"), [file])
    ordered = list(distinct.values())[::-1]
    source = source_id(stem)
    if all(file.header and file.header.id for file in ordered):
        yield SavedLog(source, sorted(ordered, key=lambda file: file.header or ()))
    elif any(file.header or not file.suffix.isdigit() for file in ordered):
        if not any(file.lacks_years for file in ordered):
            ordered.sort(key=lambda file: file.first_minute[:10])
        yield SavedLog(source, ordered)
    else:
        # Numbers alone may come from `log = job.log.$(Process)`, whose files overlap in time.
        yield from (SavedLog(source, [file]) for file in ordered)
