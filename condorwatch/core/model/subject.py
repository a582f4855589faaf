"""What a finding is about."""

from enum import StrEnum
from typing import NamedTuple

from condorwatch.core.model.events import JobId


class Scope(StrEnum):
    BATCH = "batch"
    DAG = "dag"
    MACHINE = "machine"
    POOL = "pool"


class Group(NamedTuple):
    """Anything larger than one job."""

    scope: Scope
    name: str = ""

    def __str__(self) -> str:
        return self.name if self.scope is Scope.MACHINE else f"{self.scope} {self.name}".strip()


Subject = JobId | Group
THE_POOL = Group(Scope.POOL)


def place(machine: str | None) -> Group:
    return Group(Scope.MACHINE, machine) if machine else THE_POOL


class About:
    """A finding or an order. One about a job may name a machine too, as the place of its trouble."""

    __slots__ = ()
    job: JobId | None
    machine: str | None
    group: Group | None  # a batch or a DAG

    @property
    def subject(self) -> Subject:
        return self.job or self.group or place(self.machine)
