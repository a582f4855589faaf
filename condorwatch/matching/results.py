"""What `analyse` finds. Field names are public JSON keys; expressions are in the syntax of `condor_q -long`."""

from dataclasses import dataclass, field
from typing import Literal

from condorwatch.core.model.match import Edit


@dataclass(frozen=True, slots=True)
class SlotClasses:
    """Every slot is in exactly one. The last three are slots that match both ways."""

    job_refuses: int = 0
    slot_refuses: int = 0
    both_refuse: int = 0
    offline: int = 0
    busy: int = 0
    free: int = 0


@dataclass(frozen=True, slots=True)
class RefusingClause:
    side: str  # "job" or "slot": whose Requirements it makes fail
    clause: str
    path: tuple[str, ...]  # the attributes that lead to it, from Requirements on
    nature: Literal["lasting", "passing", "unknown"]  # unknown: only the negotiator can evaluate it
    slots: int
    example_slot: str
    values: dict[str, str]  # what each reference in the clause gives on the example slot


@dataclass(frozen=True, slots=True)
class UndefinedAttribute:
    """A refusing clause of the job reads it, and nothing defines it."""

    name: str
    nearest: str | None


@dataclass(frozen=True, slots=True)
class MissingAttribute:
    """The slots' START reads it, and the job lacks it."""

    name: str
    slots_refusing: int
    makes_difference: bool  # some slot has no other lasting reason not to run the job
    nearest: str | None  # an attribute of the job that may be a misspelling of it


@dataclass(frozen=True, slots=True)
class Conflict:
    """Clauses of the job that no slot meets together. Without any one of them, some slot meets the rest."""

    clauses: tuple[str, ...]
    slots_each: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class OversizedRequest:
    attribute: str
    requested: float
    largest: int
    unit: str  # "MB", "KB", or "" for a count


@dataclass(frozen=True, slots=True)
class WholeMachines:
    """They would take the job if each were one partitionable slot, and not several static ones."""

    count: int
    example: str


@dataclass(frozen=True, slots=True)
class Measurement:
    attribute: str
    kb: int
    meaning: str


@dataclass(frozen=True, slots=True)
class Suggestion:
    summary: str
    edits: tuple[Edit, ...]
    slots_gained: int
    slots_free: int  # that would take the edited job now
    command: str
    caution: str | None


@dataclass(frozen=True, slots=True)
class Analysis:
    verdict: str
    slots: int = 0
    fitting: int = 0  # would take the job if they were empty, passing refusals aside
    classes: SlotClasses = field(default_factory=SlotClasses)
    free_slots: tuple[str, ...] = ()  # the first 50 in name order
    slots_come_and_go: bool = False
    refusals: tuple[RefusingClause, ...] = ()
    undefined: tuple[UndefinedAttribute, ...] = ()
    missing: tuple[MissingAttribute, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    oversized: tuple[OversizedRequest, ...] = ()
    whole_machines: WholeMachines | None = None
    measurements: tuple[Measurement, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
