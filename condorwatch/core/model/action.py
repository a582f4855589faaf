"""What an action is made of. The actions themselves are in `core/actions/`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from condorwatch.core.model.history import Ending
from condorwatch.core.model.job import IN_QUEUE, Status
from condorwatch.core.model.units import HOUR, Duration, Expression, Interval

if TYPE_CHECKING:
    from condorwatch.core.model.findings import Sighting
    from condorwatch.core.model.order import Order


@dataclass(frozen=True, slots=True)
class ReadBack:
    """The job just after an action, beside the guard of its order."""

    status: int | None
    new_holds: int
    has_restarted: bool
    hold_reason: str  # of the hold that it is under, else of its last


class Action(str):
    """It is its own name, in the configuration, the ledger and the metrics. A subclass says all the rest."""

    will = ""  # completes "condorwatch will ..." in a notice
    stand_in: Action | None = None  # in an owner's profile, where the site does not allow this one
    step_keys: tuple[str, ...] = ()  # that its step takes, besides `after`

    # For the gate.
    touches_job = True
    allowed_by_default = False  # whether `safety.allow` has it, unless the site says otherwise
    needs_offer = False  # only a rule that `offers` it can fill it in
    applies_to: tuple[Status, ...] = IN_QUEUE
    holds = False  # it puts the job on hold, if only for a moment
    releases = False  # it leaves the job released
    ends_hold = False  # it ends a hold that the job is under, in whatever way

    # For the schedd: one of htcondor2.JobAction. An action that edits has none.
    command: str | None = None
    is_instant = True  # the ad shows it at once
    run_ending: Ending | None = None  # how the run that it cuts short is booked, if not by its own event

    # For `undo`, and for telling whether it worked.
    undone_by: Action | None = None
    stops_job = False

    def __init_subclass__(cls) -> None:
        if cls.command and cls.took_effect is Action.took_effect:
            raise TypeError(f"{cls.__name__} has a command, so it must say in `took_effect` how that is read back")

    def __reduce__(self) -> str:
        """Workers get the very same object, which each action's module has under its name in capitals."""
        return self.upper()

    def mistakes(self, step: Mapping[str, Any]) -> Iterator[str]:
        """What is wrong with a step as the configuration gives it."""
        return iter(())

    def can_help(self, sighting: Sighting) -> bool:
        return True

    def fill_in(self, order: Order, step: Step, sighting: Sighting, status: Status | None) -> Order:
        return order

    def advice(self, order: Order, job: str) -> str:
        """The end of the reason that the schedd is given. `job` is " 273.14", or empty if several share the reason."""
        return ""

    def took_effect(self, order: Order, job: ReadBack | None) -> bool:
        """`job` is None if it has left the queue. Edits are read back by their values, and need none of this."""
        return False


@dataclass(frozen=True)
class Step:
    action: Action
    after: Duration = 0.0  # since the step before, or for the first since the finding
    attribute: str | None = None  # edit
    value: Expression | None = None  # edit
    expires: Interval = 6 * HOUR  # avoid_machine
