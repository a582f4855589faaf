"""The held jobs of a queue that has too many to read in every sweep. Each is read once, and again now and then."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from math import ceil, inf
from typing import NamedTuple

from condorwatch.core.model.events import JobId
from condorwatch.core.model.history import JobHistory, shared_id
from condorwatch.core.model.sharing import shared
from condorwatch.core.model.snapshot import HeldRoll
from condorwatch.core.model.units import MINUTE


class Told(NamedTuple):
    """How far a finding had come on a ladder of mere words while it spoke for the counted jobs."""

    finding: int
    ladder: tuple[str, ...]
    step: int
    stepped_at: float | None
    rehearsed: bool


@dataclass(slots=True, eq=False)
class AlikeHolds:
    """Held jobs of one owner, on which the rules all say the same."""

    key: Hashable
    owner: str
    has_findings: bool
    may_be_acted_on: bool
    own: dict[JobId, None] = field(default_factory=dict)  # these keep their ads and their findings
    counted: dict[JobId, None] = field(default_factory=dict)  # the first of `own` speaks for these
    told: dict[str, Told] = field(default_factory=dict)  # by rule

    @property
    def speaker(self) -> JobId | None:
        return next(iter(self.own), None)


class Backlog:
    def __init__(self) -> None:
        self.is_kept = False
        self.unread: dict[JobId, None] = {}  # the last is read first
        self.groups: dict[JobId, AlikeHolds] = {}
        self.own = 0
        self.recounted: set[AlikeHolds] = set()  # whose speaker has yet to hear of a change
        self.heirs: dict[int, int] = {}  # findings of jobs that were counted until now, and in which finding
        self._rolls: dict[str, dict[JobId, int]] = {}
        self._wakes: dict[int, list[JobId]] = {}  # of counted jobs, by the minute
        self._turn = 0

    def has(self, job: JobId, owner: str | None) -> bool:
        return job in self._rolls.get(owner or "", ())

    def held_before(self, time: float) -> dict[str, int]:
        return {owner: sum(map(time.__gt__, roll.values())) for owner, roll in self._rolls.items()}

    def take_roll(self, roll: HeldRoll | None, histories: Mapping[JobId, JobHistory]) -> list[JobId]:
        """Returns the jobs that have joined or left it, or were held anew."""
        self.is_kept, changed = roll is not None, list[JobId]()
        roll = roll or HeldRoll({}, frozenset(self._rolls))
        for owner in {*roll.jobs, *roll.whole}:
            known = self._rolls.get(owner, {})
            listed = {shared_id(job, histories): shared(time) for job, time in roll.of(owner)}
            changed += (job for job, time in listed.items() if known.get(job) != time)
            for job in known.keys() - listed.keys() if owner in roll.whole else ():
                changed.append(job)
                del known[job]
                if self.is_kept or not self.is_counted(job):  # else it is about to get a finding of its own
                    self.leave_group(job)
            known.update(listed if known else ())
            self._rolls[owner] = known or listed
        self._rolls = {owner: known for owner, known in self._rolls.items() if known}
        return sorted(changed)

    def drop(self, job: JobId, owner: str | None) -> None:
        """It is held no longer."""
        self._rolls.get(owner or "", {}).pop(job, None)
        self.unread.pop(job, None)
        self.leave_group(job)

    def next_to_reread(self, most: int) -> list[JobId]:
        """An edit, or the passing of time, can change what the rules say of a job that stays held."""
        jobs = list(islice(chain.from_iterable(self._rolls.values()), self._turn, self._turn + most))
        self._turn = self._turn + most if len(jobs) == most else 0
        return jobs

    def wake_at(self, job: JobId, time: float) -> None:
        if time < inf:
            self._wakes.setdefault(ceil(time / MINUTE), []).append(job)

    @property
    def next_wake(self) -> float:
        return min(self._wakes, default=inf) * MINUTE

    def wake(self, now: float) -> None:
        for minute in [minute for minute in self._wakes if minute * MINUTE <= now]:
            self.unread |= dict.fromkeys(filter(self.groups.__contains__, self._wakes.pop(minute)))
        self.unread = self.unread or {}  # an emptied dict keeps its size

    def join_group(self, job: JobId, group: AlikeHolds, is_own: bool) -> None:
        members = group.own if is_own else group.counted
        if job not in members:
            self.leave_group(job)
            self.groups[job], members[job] = group, None
            self.own += is_own
            self.recounted.add(group)

    def leave_group(self, job: JobId) -> None:
        if group := self.groups.pop(job, None):
            self.own -= job in group.own
            group.own.pop(job, None)
            group.counted.pop(job, None)
            self.recounted.add(group)

    def is_counted(self, job: JobId) -> bool:
        return job in self.groups and job in self.groups[job].counted

    def counted_in(self, job: JobId) -> int:
        """The other jobs that this one's findings speak for."""
        group = self.groups.get(job)
        return len(group.counted) if group and group.speaker == job else 0
