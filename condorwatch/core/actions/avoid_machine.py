"""Keeps the job off some machines or slots for a time, through its Requirements."""

from dataclasses import replace

from condorwatch.core.actions.edit import EDIT
from condorwatch.core.model.action import Action, Step
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import ACTIVE, Status
from condorwatch.core.model.order import Order


class AvoidMachine(Action):
    will = "steer the job away from the machine"
    step_keys = ("expires",)
    allowed_by_default = needs_offer = True
    applies_to = ACTIVE
    undone_by = EDIT

    def can_help(self, sighting: Sighting) -> bool:
        return bool(sighting.avoid)

    def fill_in(self, order: Order, step: Step, sighting: Sighting, status: Status | None) -> Order:
        guard = order.guard and order.guard.for_any_run()
        return replace(order, guard=guard, avoid=sighting.avoid, avoid_until=order.decided_at + step.expires)


AVOID_MACHINE = AvoidMachine("avoid_machine")
