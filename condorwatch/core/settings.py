"""The vocabulary of settings. `config` builds its validator from these annotations."""

from dataclasses import dataclass, fields
from enum import StrEnum
from functools import lru_cache
from typing import Annotated

MINUTE = 60.0
HOUR = 3600.0
DAY = 86400.0
GIB = 1 << 30


@dataclass(frozen=True)
class Bounds:
    least: float
    most: float | None = None


Duration = Annotated[float, "duration"]  # seconds; written "90s" or "2h"
Interval = Annotated[float, "interval"]  # a duration above zero
Size = Annotated[int, "size"]  # bytes; written "64GiB"
Expression = Annotated[str, "expression"]  # a ClassAd expression
Count = Annotated[int, Bounds(1)]
PerJobCount = Annotated[int, Bounds(1, 100)]  # a history keeps only so many runs and holds
Factor = Annotated[float, Bounds(1)]


class Mode(StrEnum):
    OBSERVE = "observe"
    ENFORCE = "enforce"


class Action(StrEnum):
    REPORT = "report"
    NOTIFY = "notify"
    HOLD = "hold"
    RELEASE = "release"
    REMOVE = "remove"
    VACATE = "vacate"
    EDIT = "edit"
    REPAIR = "repair"
    AVOID_MACHINE = "avoid_machine"
    RESCHEDULE = "reschedule"
    NUDGE = "nudge"


HARMLESS = (Action.REPORT, Action.NOTIFY)


@dataclass(frozen=True)
class Step:
    action: Action
    after: Duration = 0.0  # since the step before, or for the first since the finding
    attribute: str | None = None  # edit
    value: Expression | None = None  # edit
    expires: Interval = 6 * HOUR  # avoid_machine


@dataclass(frozen=True)
class RuleSettings:
    enabled: bool = True
    steps: tuple[Step, ...] = (Step(Action.REPORT),)
    max_attempts: Count = 3  # how often new evidence may start the ladder again, per job or DAG node
    mode: Mode | None = None  # None: the site's
    max_age: Interval | None = DAY  # of a hold that the rule may end
    old_holds: bool = False  # end older ones too, and those from before the rule was enforced

    @property
    def touches_jobs(self) -> bool:
        return any(step.action not in HARMLESS for step in self.steps)


@lru_cache(maxsize=1024)
def thresholds(settings: RuleSettings) -> str:
    """The settings that decide which jobs the rule finds, as far as they are not its defaults."""
    common = {field.name for field in fields(RuleSettings)}
    own = ((field, getattr(settings, field.name)) for field in fields(settings) if field.name not in common)
    return repr([(field.name, value) for field, value in own if field.repr and value != field.default])


@dataclass(frozen=True)
class Budget:
    actions: Annotated[int, Bounds(0)] = 200
    per_owner: Annotated[int, Bounds(0)] = 50
    window: Interval = HOUR


@dataclass(frozen=True)
class Storm:
    min_jobs: Count = 25
    fraction: Annotated[float, Bounds(0, 1)] = 0.2
    min_owners: Count = 2
    cooldown: Duration = 30 * MINUTE


@dataclass(frozen=True)
class BroadRules:
    """A site's rule that would touch this many jobs, and more than this share of the queue, is stopped."""

    min_jobs: Count = 37
    fraction: Annotated[float, Bounds(0, 1)] = 0.5

    def is_passed(self, jobs: float, queue: float, earlier: int = 0) -> bool:
        return jobs > self.fraction * queue and jobs + earlier >= self.min_jobs


@dataclass(frozen=True)
class Safety:
    allow: tuple[Action, ...] = tuple(action for action in Action if action not in (*HARMLESS, Action.REMOVE))
    budget: Budget = Budget()
    storm: Storm = Storm()
    broad_rules: BroadRules = BroadRules()


@dataclass(frozen=True)
class SubmitAttributes:
    """Whether owners may steer condorwatch from the submit file."""

    ignore: bool = True
    profile: bool = True
