"""Turns the refusals of one job into facts that its owner can act on, for `explain` and for the daemon's findings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import Literal

from condorwatch.classads.old_syntax import readable
from condorwatch.classads.structure import Reference, mentions
from condorwatch.core.model.match import Edit
from condorwatch.matching.acceptance import Forgive
from condorwatch.matching.fit import Fit
from condorwatch.matching.reach import DOUBTFUL_NAMES, Side
from condorwatch.matching.results import (
    Analysis,
    Conflict,
    Measurement,
    MissingAttribute,
    OversizedRequest,
    RefusingClause,
    SlotClasses,
    UndefinedAttribute,
)
from condorwatch.matching.slotsets import SlotSet, first, union
from condorwatch.matching.why_not.misspellings import nearest, nearest_real, reads_job, undefined_in
from condorwatch.matching.why_not.refusals import Refusal, closed_slots, lasting_refusals, passing_refusals
from condorwatch.matching.why_not.sentence import shortened, verdict, waits_for_closed
from condorwatch.matching.why_not.suggestions import suggest
from condorwatch.matching.why_not.whole_machines import whole_machines

MAX_CLAUSES = 10  # for each side, lasting and passing: a pool of desktops can have one START for each machine
_MAX_VALUE_LENGTH = 200
UNITS = {"memory": "MB", "disk": "KB"}
_MEANINGS = {
    "ImageSize": "ImageSize is the peak virtual size of the job's processes, which counts memory that was mapped and "
    "never used; before the first run it is the size of the executable, or the submit file's image_size. Input "
    "files are not added to it, but to DiskUsage.",
    "DiskUsage": "DiskUsage is the peak size of the job's scratch folder; before the first run it is the size of the "
    "executable and the input files.",
}


def examine(fit: Fit, blocked_by_image: bool, image_repair: tuple[Edit, ...]) -> tuple[Analysis, RefusingClause | None]:
    """The analysis, and the clause that best explains why no slot takes the job."""
    lasting, passing = lasting_refusals(fit, fit.table.everything), passing_refusals(fit)
    classes = _slot_classes(fit)
    matches = bool(classes.free or classes.busy)
    closed = 0 if fit.fitting or blocked_by_image else closed_slots(fit)
    analysis = Analysis(
        verdict="",
        slots=len(fit.table),
        fitting=fit.fitting.bit_count(),
        classes=classes,
        free_slots=fit.free_names,
        slots_come_and_go=fit.slots_come_and_go,
        refusals=(*_described(fit, lasting, lasting=True), *_described(fit, passing, lasting=False)),
        undefined=_undefined_attributes(fit, lasting),
        missing=_missing_attributes(fit, lasting),
        conflicts=_conflicts(fit, lasting),
        oversized=_oversized_requests(fit, lasting),
        whole_machines=None if blocked_by_image or closed else whole_machines(fit),
        measurements=_measurements(fit, lasting),
        suggestions=() if matches or closed else suggest(fit, lasting, image_repair),
    )
    if closed:
        return replace(analysis, verdict=waits_for_closed(fit.table.names[first(closed)], closed.bit_count())), None
    decisive = None if matches else _decisive(fit, passing if fit.fitting else lasting)
    return replace(analysis, verdict=verdict(analysis, decisive, blocked_by_image)), decisive


def _described(fit: Fit, refusals: Sequence[Refusal], lasting: bool) -> list[RefusingClause]:
    by_side = ([refusal for refusal in refusals if refusal.side is side][:MAX_CLAUSES] for side in Side)
    return [_describe(fit, refusal, lasting) for shown in by_side for refusal in shown]


def _decisive(fit: Fit, refusals: Sequence[Refusal]) -> RefusingClause | None:
    """The clause that rules out the most of those slots that came closest to running the job."""
    closest = fit.fitting or fit.accepted(Side.JOB, Forgive.PASSING, fit.table.everything)
    if closest:
        refusals = [replace(refusal, slots=refusal.slots & closest) for refusal in refusals if refusal.slots & closest]
    else:
        refusals = [refusal for refusal in refusals if refusal.side is Side.JOB]
    best = max(refusals, key=lambda refusal: refusal.slots.bit_count(), default=None)
    return _describe(fit, best, lasting=not fit.fitting) if best else None


def _slot_classes(fit: Fit) -> SlotClasses:
    everything = fit.table.everything
    wanted = fit.accepted(Side.JOB, Forgive.UNKNOWN, everything) | fit.free
    willing = fit.accepted(Side.SLOT, Forgive.UNKNOWN, everything) | fit.free
    matching = wanted & willing
    return SlotClasses(
        job_refuses=(willing & ~wanted).bit_count(),
        slot_refuses=(wanted & ~willing).bit_count(),
        both_refuse=(everything & ~wanted & ~willing).bit_count(),
        offline=(matching & fit.table.offline).bit_count(),
        busy=(matching & ~fit.table.offline & ~fit.free).bit_count(),
        free=fit.free.bit_count(),
    )


def _describe(fit: Fit, refusal: Refusal, lasting: bool) -> RefusingClause:
    # The best example is a slot that the other side accepts, since there the clause is what stands in the way.
    example = first(fit.accepted(refusal.side.other, Forgive.PASSING, refusal.slots) or refusal.slots)
    nature: Literal["lasting", "passing", "unknown"] = "lasting" if lasting else "passing"
    if fit.whole.reach(refusal.clause, refusal.scope).only_negotiator_knows and not lasting:
        nature = "unknown"
    values = {
        str(reference): readable(fit.whole.value_text(str(reference), refusal.scope, example))
        for reference in mentions(refusal.clause).references
    }
    return RefusingClause(
        side=refusal.side.value,
        clause=readable(refusal.clause),
        path=refusal.path,
        nature=nature,
        slots=refusal.slots.bit_count(),
        example_slot=fit.table.names[example],
        values={name: shortened(value, _MAX_VALUE_LENGTH) for name, value in values.items()},
    )


def _undefined_attributes(fit: Fit, lasting: Sequence[Refusal]) -> tuple[UndefinedAttribute, ...]:
    found = {reference.name: reference for refusal in lasting for reference, _ in undefined_in(fit, refusal)}
    return tuple(UndefinedAttribute(reference.spelling, nearest_real(fit, reference)) for reference in found.values())


def _missing_attributes(fit: Fit, lasting: Sequence[Refusal]) -> tuple[MissingAttribute, ...]:
    wanted = {reference.name: reference.spelling for reference in _read_by_start(fit)}
    lacking = {name for name in wanted.keys() - DOUBTFUL_NAMES if fit.job.text(name) is None}
    causes = [
        (refusal.slots, lacking & fit.whole.reach(refusal.clause, refusal.scope).job)
        if refusal.side is Side.SLOT
        else (refusal.slots, set())
        for refusal in lasting
    ]
    lost_anyway = union(slots for slots, names in causes if not names)
    found = []
    for name in sorted(lacking):
        refusing = union(slots for slots, names in causes if name in names)
        similar = nearest(name, (key for key in fit.job.ad if key.lower() not in wanted))
        found.append(MissingAttribute(wanted[name], refusing.bit_count(), bool(refusing & ~lost_anyway), similar))
    return tuple(sorted(found, key=lambda missing: (not missing.makes_difference, -missing.slots_refusing)))


def _read_by_start(fit: Fit) -> Iterator[Reference]:
    for name in sorted(fit.whole.reach("MY.Start", Side.SLOT).slot):
        for reference in sorted(fit.table.whole(name).mentions.references, key=str):
            if reads_job(fit, reference, Side.SLOT):
                yield reference


def _conflicts(fit: Fit, lasting: Sequence[Refusal]) -> tuple[Conflict, ...]:
    everything = fit.table.everything
    met = {
        refusal.clause: everything & ~refusal.slots
        for refusal in lasting
        if refusal.side is Side.JOB and refusal.slots != everything
    }

    def met_together(clauses: dict[str, SlotSet]) -> SlotSet:
        return reduce(and_, clauses.values(), everything)

    found = []
    while not met_together(met):
        core = dict(met)
        for clause in reversed(met):
            if not met_together(rest := {other: slots for other, slots in core.items() if other != clause}):
                core = rest
        found.append(Conflict(tuple(map(readable, core)), tuple(slots.bit_count() for slots in core.values())))
        met = {clause: slots for clause, slots in met.items() if clause not in core}
    return tuple(found)


def _oversized_requests(fit: Fit, lasting: Sequence[Refusal]) -> tuple[OversizedRequest, ...]:
    read = _job_names_behind(fit, lasting)
    found = []
    for resource, spelling in fit.table.resources.items():
        if f"request{resource}" in read and (requested := fit.job_number(f"MY.Request{spelling}")):
            largest = fit.table.largest(resource, fit.table.everything) or 0
            if requested > largest:
                found.append(OversizedRequest(f"Request{spelling}", requested, largest, UNITS.get(resource, "")))
    return tuple(found)


def _measurements(fit: Fit, lasting: Sequence[Refusal]) -> tuple[Measurement, ...]:
    read = _job_names_behind(fit, lasting)
    found = []
    for attribute, meaning in _MEANINGS.items():
        if read & {attribute.lower(), f"{attribute.lower()}_raw"} and (kb := fit.job_number(f"MY.{attribute}")):
            if attribute == "ImageSize":
                meaning = " ".join([meaning, *_beside_image_size(fit)])
            found.append(Measurement(attribute, int(kb), meaning))
    return tuple(found)


def _beside_image_size(fit: Fit) -> Iterator[str]:
    if (usage_mb := fit.job_number("MY.MemoryUsage")) is None:
        yield "The SIZE column of condor_q -nobatch shows it in MB until the job has a MemoryUsage."
    else:
        yield f"The SIZE column of condor_q -nobatch hides it, and shows MemoryUsage ({usage_mb:,.0f} MB) instead."
    if fit.resident_kb:
        yield f"The job has really used {fit.resident_kb / 1024:,.0f} MB."


def _job_names_behind(fit: Fit, refusals: Sequence[Refusal]) -> set[str]:
    return {name for refusal in refusals for name in fit.whole.reach(refusal.clause, refusal.scope).job}
