"""Attributes that an expression reads and nobody defines, and the real names that they resemble."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from condorwatch.classads.structure import Reference, mentions
from condorwatch.matching.fit import Fit
from condorwatch.matching.reach import DOUBTFUL_NAMES, Side
from condorwatch.matching.slotsets import first
from condorwatch.matching.why_not.refusals import Refusal

_SIMILARITY = 0.8


def nearest(word: str, real: Iterable[str]) -> str | None:
    # A projected ad spells names as the query did, in lower case, so any other spelling wins.
    spellings = {name.lower(): name for name in sorted(real, reverse=True)}
    found = get_close_matches(word.lower(), spellings, n=1, cutoff=_SIMILARITY)
    return spellings[found[0]] if found else None


def reads_job(fit: Fit, reference: Reference, scope: Side) -> bool:
    """Whether the reference, standing in that side's ad, means an attribute of the job, defined or not."""
    if reference.scope:
        return (reference.scope == "my") == (scope is Side.JOB)
    if scope is Side.JOB and fit.job.text(reference.name) is not None:
        return True
    return fit.table.now(reference.name).distinct == {None}


def undefined_in(fit: Fit, refusal: Refusal) -> Iterator[tuple[Reference, str]]:
    """Each undefined reference behind a clause of the job, and the job attribute in which it stands."""
    if refusal.scope is not Side.JOB or not refusal.path:
        return
    pending, seen = [(refusal.clause, refusal.path[-1])], set()
    while pending:
        text, holder = pending.pop()
        for reference in mentions(text).references:
            if reference in seen or reference.name in DOUBTFUL_NAMES:
                continue
            seen.add(reference)
            own = fit.job.text(reference.name) if reference.scope != "target" else None
            if own is not None:
                if fit.whole.value_text(str(reference), Side.JOB, first(refusal.slots)) == "undefined":
                    pending.append((own, reference.spelling))
            elif reference.scope == "my" or fit.table.now(reference.name).distinct == {None}:
                yield reference, holder


def nearest_real(fit: Fit, reference: Reference) -> str | None:
    of_slots = fit.table.attribute_names if reference.scope != "my" else ()
    of_job = fit.job.ad if reference.scope != "target" else ()
    return nearest(reference.spelling, [*of_slots, *of_job])
