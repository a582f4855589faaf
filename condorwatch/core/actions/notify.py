"""Tells the job's owner, or the admin of a machine or the pool."""

from condorwatch.core.model.action import Action


class Notify(Action):
    will = "write again"
    touches_job = False


NOTIFY = Notify("notify")
