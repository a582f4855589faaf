"""Looks at a running job's standard output and error, wherever they are."""

import os
import shutil
import stat
import subprocess
import zlib
from collections.abc import Callable, Collection, Sequence

from classad2 import ClassAd
from htcondor2 import param

from condorwatch.classads.values import flag, job_id, number, text
from condorwatch.core.model.job import Output, Visibility
from condorwatch.worker import working_on

TAIL_BYTES = 1 << 20
TAIL_TAKES = 5
HIDDEN = Output(Visibility.HIDDEN)
_MODIFIED = {"Out": "StdoutMtime", "Err": "StderrMtime"}


def look_at_output(
    ad: ClassAd, slot_domain: str | None, skip: Collection[object], may_tail: Callable[[], bool]
) -> Output | None:
    """None if only the job's machine could tell, and `may_tail` says not to ask it now."""
    transfer = (text(ad, "ShouldTransferFiles") or "").upper()
    same_files = slot_domain is not None and slot_domain == text(ad, "FileSystemDomain")
    written_in_place = transfer == "NO" or (transfer == "IF_NEEDED" and same_files)
    names = {stream: name for stream in _MODIFIED if (name := text(ad, stream)) and name != os.devnull}
    if not names:
        return Output(Visibility.NO_FILES)
    here = [stream for stream in names if written_in_place or flag(ad, f"Stream{stream}")]
    parts = [_stat(os.path.join(text(ad, "Iwd") or "/", names[stream]), skip) for stream in here]
    if away := [stream for stream in names if stream not in here]:
        if _ad_dates(ad, away):
            parts.append(Output(Visibility.VISIBLE))  # `JobAd.scratch_mark` moves with it
        elif transfer != "YES" and slot_domain is None:
            parts.append(HIDDEN)  # it may be written in place after all, and then condor_tail can hang
        elif may_tail():
            parts.append(_tail(ad, away))
        else:
            return None
    # Growth of one file is progress even while the other is hidden, but stillness then proves nothing.
    visibility = Visibility.HIDDEN if HIDDEN in parts else Visibility.VISIBLE
    times = [part.modified for part in parts if part.modified is not None]
    return Output(visibility, sum(part.size for part in parts), max(times) if len(times) == len(parts) else None)


def _stat(path: str, skip: Collection[object]) -> Output:
    if path in skip:
        return HIDDEN
    with working_on(path):
        try:
            found = os.stat(path)
        except (OSError, ValueError):
            return HIDDEN
    return Output(Visibility.VISIBLE, found.st_size, found.st_mtime) if stat.S_ISREG(found.st_mode) else HIDDEN


def _ad_dates(ad: ClassAd, streams: Sequence[str]) -> bool:
    """Machines from 24.5 on report this. After a run on one, a run on an older machine leaves the old dates."""
    started = number(ad, "JobCurrentStartDate") or float("inf")
    return all((number(ad, _MODIFIED[stream]) or 0) >= started for stream in streams)


def _tail(ad: ClassAd, streams: Sequence[str]) -> Output:
    """Only a checksum leaves this function: the output is its owner's."""
    tool = shutil.which("condor_tail", path=f"{param.get('BIN')}:{os.environ.get('PATH', '')}") or "condor_tail"
    size = 0
    for stream in streams:
        choice = ["-no-stdout", "-stderr"] if stream == "Err" else []
        command = [tool, "-maxbytes", str(TAIL_BYTES), *choice, str(job_id(ad))]
        try:
            end = subprocess.run(command, capture_output=True, timeout=TAIL_TAKES, check=True).stdout
        except (OSError, subprocess.SubprocessError):
            return HIDDEN
        if len(end) >= TAIL_BYTES and end.count(end[-256:]) > 1:
            return HIDDEN  # the end of a long file of alike lines looks the same however it grows
        size += len(end) + zlib.crc32(end)
    return Output(Visibility.VISIBLE, size, modified=None)
