"""Removes the job, which cannot be undone."""

from condorwatch.core.actions.hold import HOLD
from condorwatch.core.model.action import Action, ReadBack
from condorwatch.core.model.job import Status
from condorwatch.core.model.order import Order


class Remove(Action):
    will = "remove the job"
    stand_in = HOLD
    ends_hold = True
    command = "Remove"
    stops_job = True

    def advice(self, order: Order, job: str) -> str:
        return order.advice

    def took_effect(self, order: Order, job: ReadBack | None) -> bool:
        return job is None or job.status == Status.REMOVED


REMOVE = Remove("remove")
