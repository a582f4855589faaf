"""Searches for the smallest sets of fixes that make the job match, and proves each on a copy."""

import shlex
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from condorwatch.core.model.match import Edit
from condorwatch.core.text.formatting import capitalized
from condorwatch.matching.acceptance import Forgive
from condorwatch.matching.fit import Fit
from condorwatch.matching.results import Suggestion
from condorwatch.matching.slotsets import SlotSet, first
from condorwatch.matching.why_not.candidate_fixes import Fix, fixes_for
from condorwatch.matching.why_not.refusals import Refusal, lasting_refusals

MAX_SUGGESTIONS = 5
_MAX_FIXES = 4
_MAX_REFUSALS = 8  # one fix often lifts two: a request is checked by both sides
_GROUPS_PER_COUNT = 3
_MAX_GROUPS = 8
_TRIALS_PER_GROUP = 16

Plan = tuple[Fix, ...]


def suggest(fit: Fit, refusals: Sequence[Refusal], image_repair: tuple[Edit, ...]) -> tuple[Suggestion, ...]:
    found = []
    if image_repair:
        found.append(_proved(fit, image_repair, "go by the job's resident size instead of ImageSize", None))
    for plan in _best(_plans(fit, refusals)):
        if len(found) < MAX_SUGGESTIONS and (edits := fit.job.edits_for({fix.attribute: fix.text for fix in plan})):
            cautions = " ".join(dict.fromkeys(fix.caution for fix in plan if fix.caution))
            found.append(_proved(fit, edits, " and ".join(fix.summary for fix in plan), cautions or None))
    return tuple(suggestion for suggestion in found if suggestion.slots_gained > 0 and _can_be_pasted(suggestion))


def _can_be_pasted(suggestion: Suggestion) -> bool:
    """Quoting holds the shell off, but not a terminal's control characters, or a name that reads as an option."""
    return suggestion.command.isprintable() and all(edit.attribute.isidentifier() for edit in suggestion.edits)


def qedit_command(job_id: str, edits: Sequence[Edit]) -> str:
    # condor_qedit would take a negative number for an option.
    values = (f"({edit.value})" if edit.value.lstrip().startswith("-") else edit.value for edit in edits)
    pairs = (word for edit, value in zip(edits, values, strict=True) for word in (edit.attribute, value))
    return shlex.join(["condor_qedit", job_id, *pairs])


def _proved(fit: Fit, edits: tuple[Edit, ...], summary: str, caution: str | None) -> Suggestion:
    edited = fit.of(fit.job.edited(edits))
    return Suggestion(
        summary=f"{capitalized(summary)}.",
        edits=edits,
        slots_gained=(edited.fitting & ~fit.fitting).bit_count(),
        slots_free=edited.free.bit_count(),
        command=qedit_command(f"{fit.job.text('clusterid')}.{fit.job.text('procid')}", edits),
        caution=caution,
    )


def _best(plans: Iterator[Plan]) -> list[Plan]:
    """The smallest first, without those that only add to a smaller one."""
    kept: dict[frozenset[Hashable], Plan] = {}
    for plan in sorted(plans, key=lambda plan: (len(plan), sum(fix.cost for fix in plan))):
        topics = frozenset(fix.topic for fix in plan)
        if not any(smaller <= topics for smaller in kept):
            kept[topics] = plan
    return list(kept.values())


def _plans(fit: Fit, refusals: Sequence[Refusal]) -> Iterator[Plan]:
    for slots in islice(_nearest_groups(refusals), _MAX_GROUPS):
        yield from filter(None, islice(_search(fit, slots, ()), _TRIALS_PER_GROUP))


def _nearest_groups(refusals: Sequence[Refusal]) -> Iterator[SlotSet]:
    """Groups of slots that are refused by the very same clauses, those with the fewest clauses first."""
    more_than = [0] * (_MAX_REFUSALS + 1)
    for refusal in refusals:
        for count in reversed(range(len(more_than))):
            more_than[count] |= refusal.slots & (more_than[count - 1] if count else refusal.slots)
    for count in range(_MAX_REFUSALS):
        left = more_than[count] & ~more_than[count + 1]
        for _ in range(_GROUPS_PER_COUNT):
            if not left:
                break
            seed = 1 << first(max((refusal.slots & left for refusal in refusals), key=int.bit_count))
            group = left
            for refusal in refusals:
                if refusal.slots & seed:
                    group &= refusal.slots
            left &= ~group
            yield group


def _search(fit: Fit, among: SlotSet, plan: Plan) -> Iterator[Plan | None]:
    """Depth first. A dead end yields None, so that the caller can bound the work."""
    if fit.mutual(Forgive.PASSING, among):
        yield plan
        return
    yield None
    if len(plan) == _MAX_FIXES or not (refusals := lasting_refusals(fit, among)):  # none: the references only loop
        return
    refusal = refusals[0]
    for fix in fixes_for(fit, refusal):
        if fix.text != fit.job.text(fix.attribute.lower()) and all(fix.topic != done.topic for done in plan):
            trial = fit.of(fit.job.changed({fix.attribute: fix.text}))
            yield from _search(trial, _lifted(trial, refusal) or refusal.slots, (*plan, fix))


def _lifted(trial: Fit, refusal: Refusal) -> SlotSet:
    return trial.acceptance(Forgive.PASSING).holds(refusal.clause, refusal.scope, refusal.slots)
