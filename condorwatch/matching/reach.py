"""Everything that an expression can read, in both ads and through any chain of references."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from condorwatch.classads.structure import Mentions, mentions
from condorwatch.matching.columns import Column
from condorwatch.matching.edited_job import Job

View = Callable[[str], Column]  # the slots' attributes by name


def _names(text: str) -> frozenset[str]:
    return frozenset(text.lower().split())


_CHANGING = _names(
    """
    KeyboardIdle ConsoleIdle LoadAvg CondorLoadAvg TotalLoadAvg TotalCondorLoadAvg CpuBusy CpuBusyTime CpuIsBusy
    ClockMin ClockDay CurrentTime MyCurrentTime State Activity EnteredCurrentState EnteredCurrentActivity Draining
    CurrentRank RemoteOwner RemoteUser NumDynamicSlots ChildCpus ChildMemory ChildDisk ChildGPUs ChildState
    ChildRemoteOwner ChildRemoteUser ChildAccountingGroup RecentJobStarts
    """
)
_ADDED_BY_NEGOTIATOR = _names(
    """
    SubmitterUserPrio SubmittorPrio SubmitterUserResourcesInUse SubmitterGroup SubmitterGroupResourcesInUse
    SubmitterGroupQuota SubmitterNegotiatingGroup SubmitterAutoregroup RemoteUserPrio RemoteUserResourcesInUse
    RemoteGroupResourcesInUse RemoteGroupQuota MachineMatchCount
    """
)
DOUBTFUL_NAMES = _CHANGING | _ADDED_BY_NEGOTIATOR  # their value now says little about whether a job will ever run
_UNREPEATABLE_FUNCTIONS = _names("userMap userHome random")


class Side(StrEnum):
    JOB = "job"
    SLOT = "slot"

    @property
    def other(self) -> "Side":
        return Side.SLOT if self is Side.JOB else Side.JOB


@dataclass(frozen=True, slots=True)
class Reach:
    """Names are included whether or not the ad defines them."""

    job: frozenset[str]
    slot: frozenset[str]
    functions: frozenset[str]
    opaque: bool

    @property
    def changes_with_time(self) -> bool:
        """It reads the keyboard, the load, the clock or what the machine is doing."""
        # STARTD_SLOT_ATTRS publishes the neighbours' attributes as slot2_State and the like.
        names = {name.partition("_")[2] if name.startswith("slot") else name for name in self.slot}
        return bool(names & _CHANGING) or "currenttime" in self.job or "time" in self.functions

    @property
    def only_negotiator_knows(self) -> bool:
        return bool((self.job | self.slot) & _ADDED_BY_NEGOTIATOR or self.functions & _UNREPEATABLE_FUNCTIONS)


def reach_of(text: str, side: Side, job: Job, view: View) -> Reach:
    names: dict[Side, set[str]] = {Side.JOB: set(), Side.SLOT: set()}
    functions: set[str] = set()
    opaque = False
    pending: list[tuple[Mentions, Side]] = [(mentions(text), side)]

    def visit(name: str, owner: Side) -> None:
        if name not in names[owner]:
            names[owner].add(name)
            found = mentions(job.text(name) or "undefined") if owner is Side.JOB else view(name).mentions
            pending.append((found, owner))

    def may_lack(name: str, owner: Side) -> bool:
        return job.text(name) is None if owner is Side.JOB else None in view(name).distinct

    while pending:
        found, owner = pending.pop()
        functions |= found.functions
        opaque |= found.opaque
        for reference in found.references:
            if reference.scope != "target":
                visit(reference.name, owner)
            if reference.scope == "target" or (not reference.scope and may_lack(reference.name, owner)):
                visit(reference.name, owner.other)
    return Reach(frozenset(names[Side.JOB]), frozenset(names[Side.SLOT]), frozenset(functions), opaque)
