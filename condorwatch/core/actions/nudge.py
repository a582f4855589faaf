"""Holds and releases an idle job, which starts a negotiation cycle on every version."""

from condorwatch.core.actions.hold import HOLD
from condorwatch.core.model.action import Action, ReadBack
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import Status
from condorwatch.core.model.order import Order


class Nudge(Action):
    will = "hold and release the job to start a negotiation"
    allowed_by_default = True
    applies_to = (Status.IDLE,)
    holds = releases = True
    command = "Hold"

    def can_help(self, sighting: Sighting) -> bool:
        return self not in sighting.futile

    def advice(self, order: Order, job: str) -> str:
        return "Held for a moment to start a negotiation; if it stays held, run condor_release."

    def took_effect(self, order: Order, job: ReadBack | None) -> bool:
        return HOLD.took_effect(order, job)


NUDGE = Nudge("nudge")
