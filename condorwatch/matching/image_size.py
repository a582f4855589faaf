"""Frees a job that ImageSize, its virtual size, keeps off slots that its real memory use would fit."""

import math
from collections.abc import Iterator
from itertools import combinations

from condorwatch.classads.structure import Reference, mentions, substitute
from condorwatch.core.model.match import Edit
from condorwatch.matching.fit import REQUIREMENTS, Fit
from condorwatch.matching.reach import Side

IMAGE_SIZE = frozenset({"imagesize", "imagesize_raw"})
_HEADROOM = (2.0, 1.5, 1.2)
_REWRITTEN_BY_SHADOW = IMAGE_SIZE | {"memoryusage", "residentsetsize", "diskusage"}
_MAX_SEARCHED_ATTRIBUTES = 5


def blocked_by_image(fit: Fit, real_kb: int) -> bool:
    if fit.fitting or real_kb <= 0:
        return False
    peak_kb = _peak_kb(fit, real_kb)
    return _has_room(fit.of(fit.job.changed(dict.fromkeys(IMAGE_SIZE, str(peak_kb)))), peak_kb)


def image_repair(fit: Fit, real_kb: int) -> tuple[Edit, ...]:
    """The shadow rewrites ImageSize in every run, so the edits go to the expressions that read it."""
    peak_kb = _peak_kb(fit, real_kb)
    after_next_run = {"residentsetsize": str(_rounded_by_schedd(peak_kb))}
    for changes, size_kb in _attempts(fit, peak_kb):
        if (edits := fit.job.edits_for(changes)) is not None:
            edited = fit.job.edited(edits)
            if all(_has_room(fit.of(job), size_kb) for job in (edited, edited.changed(after_next_run))):
                return edits
    return ()


def _peak_kb(fit: Fit, real_kb: int) -> int:
    return max(real_kb, fit.resident_kb or 0)


def _has_room(fit: Fit, size_kb: int) -> bool:
    """A match alone is not enough: a job that requests too little also matches slots that it would overrun."""
    return (fit.table.largest("memory", fit.fitting) or 0) * 1024 >= size_kb


def _attempts(fit: Fit, peak_kb: int) -> Iterator[tuple[dict[str, str], int]]:
    """Changes and the size they allow for: the fewest attributes first, and then the most headroom."""
    read = fit.whole.reach(REQUIREMENTS, Side.JOB).job | fit.whole.reach(REQUIREMENTS, Side.SLOT).job
    readers = {
        name: text
        for name in sorted(read - _REWRITTEN_BY_SHADOW)
        if (text := fit.job.text(name)) and any(map(_is_own_image_size, mentions(text).references))
    }
    counts = range(1, len(readers) + 1) if len(readers) <= _MAX_SEARCHED_ATTRIBUTES else (1, len(readers))
    sizes_mb = [math.ceil(peak_kb * headroom / 1024) for headroom in _HEADROOM]
    rewrites = [
        ({name: _with_real_size(readers[name], size_mb * 1024) for name in names}, size_mb)
        for count in counts
        for size_mb in sizes_mb
        for names in combinations(readers, count)
    ]
    for changes, size_mb in rewrites:
        yield changes, size_mb * 1024
    # The headroom may not fit inside a fixed request. That is raised first, before the job can match.
    if (request := fit.job.text("requestmemory")) and "requestmemory" not in readers:
        for changes, size_mb in rewrites:
            yield {"requestmemory": f"max({{ {size_mb},{request} }})"} | changes, size_mb * 1024


def _is_own_image_size(reference: Reference) -> bool:
    return reference.name in IMAGE_SIZE and reference.scope != "target"


def _with_real_size(text: str, size_kb: int) -> str:
    size = f"max({{ {size_kb},MY.ResidentSetSize ?: 0 }})"
    return substitute(text, lambda reference: size if _is_own_image_size(reference) else None)


def _rounded_by_schedd(size_kb: int) -> int:
    """Up to the next quarter of its power of ten, the default of SCHEDD_ROUND_ATTR_ResidentSetSize."""
    step = max(1, 10 ** (len(str(size_kb)) - 1) // 4)
    return int(math.ceil(size_kb / step) * step)
