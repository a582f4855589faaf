"""Makes the edits that the rule has worked out, and releases the job if it is held."""

from dataclasses import replace

from condorwatch.core.actions.edit import EDIT
from condorwatch.core.actions.release import RELEASE
from condorwatch.core.model.action import Action, Step
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import Status
from condorwatch.core.model.order import Order


class Repair(Action):
    will = "repair the job"
    allowed_by_default = needs_offer = True
    releases = ends_hold = True
    undone_by = EDIT

    def can_help(self, sighting: Sighting) -> bool:
        return bool(sighting.repair) or sighting.release_repairs

    def fill_in(self, order: Order, step: Step, sighting: Sighting, status: Status | None) -> Order:
        if sighting.release_repairs:
            return replace(order, action=RELEASE)
        return replace(order, edits=sighting.repair, then_release=status is Status.HELD)


REPAIR = Repair("repair")
