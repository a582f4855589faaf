"""Asks for a negotiation cycle. It is done only once one has followed."""

from condorwatch.core.model.action import Action


class Reschedule(Action):
    will = "ask for a negotiation"
    allowed_by_default = True


RESCHEDULE = Reschedule("reschedule")
