"""What a rule is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from condorwatch.core.findings import Cover, Sighting
from condorwatch.core.queue import IN_QUEUE, Status
from condorwatch.core.settings import Action, RuleSettings
from condorwatch.core.view import JobView, PoolView


@dataclass(frozen=True)
class Needs:
    """Which jobs each sweep of the queue must fetch for a rule. The schedd does the filtering."""

    constraint: str | None = None  # it never selects an idle job that has not run; `idle_for` is for those
    match: bool = False  # match each of those against the slots
    idle_for: float | None = None  # judge the autoclusters of jobs idle this long
    remember_machines: float = 0.0  # match against those that have been away for up to this long, too


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: str
    settings: type[RuleSettings]
    subcode: int  # HoldReasonSubCode of its holds
    advice: str  # what the job's owner can do
    statuses: tuple[Status, ...] = IN_QUEUE  # of the jobs that it could apply to
    offers: tuple[Action, ...] = ()  # of `repair` and `avoid_machine`, which only a rule can fill in
    needs: Callable[[Any], Needs] | None = None  # from its settings
    needs_queue: bool = False  # it cannot be judged from logs alone
    is_custom: bool = False


@dataclass(frozen=True, kw_only=True)
class JobRule(Rule):
    check: Callable[[JobView, Any], Sighting | None]
    needs_trouble: bool = False  # it is not asked about a job until that has lost a run, failed to start or been held
    # For a rule whose hold ends by itself: whether the reason has passed, or None while that cannot be told.
    is_cured: Callable[[JobView], bool | None] | None = None


@dataclass(frozen=True, kw_only=True)
class PoolRule(Rule):
    """Finds faults of a machine or of the whole pool, at most one for each."""

    check: Callable[[PoolView, Any], Sequence[Sighting]]
    may_cover: Cover | None = None  # the most that its findings cover, which is assumed while it raises
