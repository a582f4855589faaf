"""Looks at a running job's output files, where the access point can see them grow."""

import os
import stat
from collections.abc import Collection

from classad2 import ClassAd

from condorwatch.classads.values import flag, text
from condorwatch.core.model.job import Output, Visibility
from condorwatch.worker import working_on


def look_at_output(ad: ClassAd, slot_domain: str | None, skip: Collection[object]) -> Output:
    transfer = (text(ad, "ShouldTransferFiles") or "").upper()
    same_files = slot_domain is not None and slot_domain == text(ad, "FileSystemDomain")
    written_in_place = transfer == "NO" or (transfer == "IF_NEEDED" and same_files)
    files = []
    for stream in ("Out", "Err"):
        name = text(ad, stream)
        if name is None or name == os.devnull:
            continue
        path = os.path.join(text(ad, "Iwd") or "/", name)
        found = _stat(path) if path not in skip and (written_in_place or flag(ad, f"Stream{stream}")) else None
        files.append(found)
    seen = [file for file in files if file]
    if not files:
        return Output(Visibility.NO_FILES)
    # Growth of one file is progress even while the other is hidden, but stillness then proves nothing.
    visibility = Visibility.VISIBLE if len(seen) == len(files) else Visibility.HIDDEN
    return Output(visibility, sum(file.st_size for file in seen), max((file.st_mtime for file in seen), default=0))


def _stat(path: str) -> os.stat_result | None:
    with working_on(path):
        try:
            found = os.stat(path)
        except (OSError, ValueError):
            return None
    return found if stat.S_ISREG(found.st_mode) else None
