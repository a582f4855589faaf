"""Asks for a negotiation cycle. It is done only once one has followed."""

from condorwatch.core.model.action import Action
from condorwatch.core.model.findings import Sighting


class Reschedule(Action):
    will = "ask for a negotiation"
    allowed_by_default = True

    def can_help(self, sighting: Sighting) -> bool:
        return self not in sighting.futile


RESCHEDULE = Reschedule("reschedule")
