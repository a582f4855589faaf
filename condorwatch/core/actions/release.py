"""Releases a held job."""

from condorwatch.core.model.action import Action, ReadBack
from condorwatch.core.model.job import Status
from condorwatch.core.model.order import Order


class Release(Action):
    will = "release the job"
    allowed_by_default = True
    applies_to = (Status.HELD,)
    releases = ends_hold = True
    command = "Release"

    def took_effect(self, order: Order, job: ReadBack | None) -> bool:
        return job is not None and (job.status != Status.HELD or job.new_holds > 0)


RELEASE = Release("release")
