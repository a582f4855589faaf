"""Finds the machines and slots on which a job's troubles cluster."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from condorwatch.core.model.history import Run

_DYNAMIC_PART = re.compile(r"^([A-Za-z]+\d+)_\d+(?=@)")  # a site may name its slots, as in backfill5_19@node


@lru_cache(maxsize=16384)
def parent_slot(slot: str) -> str:
    """A dynamic slot such as slot1_7@node lasts for one claim, so the partitionable slot1@node answers for it."""
    return _DYNAMIC_PART.sub(r"\1", slot)


def places_to_avoid(runs: Sequence[Run]) -> tuple[tuple[str, ...], ...]:
    """Choices for `Sighting.avoid`: whole machines where several of their slots are at fault, then single slots."""
    slots = _clustered([parent_slot(run.slot) for run in runs if run.slot], len(runs))
    machines = _clustered([run.machine for run in runs if run.machine], len(runs))
    slots_seen = {parent_slot(run.slot) for run in runs if run.slot and run.machine in machines}
    whole_machines = len(slots_seen) != len(machines)
    return tuple(choice for choice in (machines if whole_machines or not slots else (), slots) if choice)


def _clustered(places: list[str], total: int) -> tuple[str, ...]:
    """The places that each account for a quarter of the troubles, if together they account for most."""
    least = max(min(2, total), total / 4)
    blamed = {place: count for place, count in Counter(places).items() if count >= least}
    return tuple(sorted(blamed)) if sum(blamed.values()) > total / 2 else ()
