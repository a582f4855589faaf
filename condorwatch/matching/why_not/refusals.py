"""Finds the clauses that make a side refuse, by following references and branches down from Requirements."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from condorwatch.classads.structure import AllOf, Choice, Reference, is_literal, mentions, shape, unwrapped
from condorwatch.matching.acceptance import MAX_DEPTH, Acceptance, Forgive
from condorwatch.matching.fit import REQUIREMENTS, Fit
from condorwatch.matching.reach import DOUBTFUL_NAMES, Side
from condorwatch.matching.slotsets import SlotSet, union


@dataclass(frozen=True, slots=True)
class Refusal:
    side: Side  # whose Requirements fail
    clause: str
    scope: Side  # in whose ad the clause stands: the other side's, when it was reached through a TARGET reference
    path: tuple[str, ...]  # the attributes that lead to it; it stands in the last
    slots: SlotSet


def lasting_refusals(fit: Fit, among: SlotSet) -> list[Refusal]:
    return [refusal for side in Side for refusal in _refusals(fit, side, Forgive.PASSING, among)]


def passing_refusals(fit: Fit) -> list[Refusal]:
    """Only where that side has no lasting objection."""
    return [
        refusal
        for side in Side
        for refusal in _refusals(fit, side, Forgive.NOTHING, fit.accepted(side, Forgive.PASSING, fit.table.everything))
    ]


def closed_slots(fit: Fit) -> SlotSet:
    """Those that would take the job, but for a START that refuses every job, as during maintenance."""
    closed = otherwise_refusing = 0
    wanted = fit.accepted(Side.JOB, Forgive.PASSING, fit.table.everything)
    for refusal in _refusals(fit, Side.SLOT, Forgive.PASSING, wanted):
        of_every_job = _refusing_every_job(fit, refusal)
        closed, otherwise_refusing = closed | of_every_job, otherwise_refusing | (refusal.slots & ~of_every_job)
    return closed & ~otherwise_refusing


def _refusing_every_job(fit: Fit, refusal: Refusal) -> SlotSet:
    is_in_start = {name.lower() for name in (*refusal.path, refusal.clause)} & {"start", "my.start"}
    if refusal.scope is Side.JOB or not is_in_start:
        return 0
    slots = refusal.slots
    if fit.whole.reach(refusal.clause, Side.SLOT).job:  # on some slot, which need not be one of these
        for reference in mentions(refusal.clause).references:
            texts = {} if reference.scope == "target" else fit.table.whole(reference.name).slots_by_text
            slots &= union(having for text, having in texts.items() if text and is_literal(text))
    return slots


def refusals_within(fit: Fit, outer: Refusal, part: str) -> Iterator[Refusal]:
    """Why one alternative of a lasting refusal fails."""
    return _blame(fit.acceptance(Forgive.PASSING), replace(outer, clause=part), set(), 0)


def _refusals(fit: Fit, side: Side, forgive: Forgive, among: SlotSet) -> list[Refusal]:
    merged: dict[tuple[str, Side], Refusal] = {}
    for found in _blame(fit.acceptance(forgive), Refusal(side, REQUIREMENTS, side, (), among), set(), 0):
        key = (found.clause, found.scope)
        merged[key] = replace(merged[key], slots=merged[key].slots | found.slots) if key in merged else found
    return sorted(merged.values(), key=lambda refusal: -refusal.slots.bit_count())


def _blame(acceptance: Acceptance, at: Refusal, seen: set[tuple[str, Side, SlotSet]], depth: int) -> Iterator[Refusal]:
    failing = at.slots & ~acceptance.holds(at.clause, at.scope, at.slots)
    if not failing or (at.clause, at.scope, failing) in seen:
        return
    seen.add((at.clause, at.scope, failing))
    at = replace(at, slots=failing)
    parts = list(_parts(acceptance, at, depth)) if depth < MAX_DEPTH else []
    for part in parts:
        yield from _blame(acceptance, part, seen, depth + 1)
    if unexplained := failing & ~union(part.slots for part in parts):
        yield replace(at, slots=unexplained)


def _parts(acceptance: Acceptance, at: Refusal, depth: int) -> Iterator[Refusal]:
    match found := shape(at.clause):
        case AllOf(parts):
            yield from (replace(at, clause=part) for part in parts)
        case Choice(condition, if_true, if_false):
            undecided = at.slots
            for (branch, slots), escape in zip(
                acceptance.branches(found, at.scope, at.slots, depth), (f"!({condition})", condition), strict=True
            ):
                undecided &= ~slots
                if not is_literal(branch):
                    yield replace(at, clause=branch, slots=slots)
                elif not is_literal(if_true) or if_true != if_false:  # a bare `false` says nothing; its condition does
                    yield replace(at, clause=escape, slots=slots & ~acceptance.holds(escape, at.scope, slots))
            yield replace(at, clause=condition, slots=undecided)
        case Reference() if found.name not in DOUBTFUL_NAMES | {name.lower() for name in at.path}:
            for text, owner, slots in acceptance.definitions(found, at.scope, at.slots):
                if not is_literal(text):
                    yield replace(at, clause=unwrapped(text), scope=owner, path=(*at.path, found.spelling), slots=slots)
