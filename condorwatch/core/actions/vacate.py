"""Evicts the job, so that it starts again."""

from condorwatch.core.model.action import Action, ReadBack
from condorwatch.core.model.history import Ending
from condorwatch.core.model.job import ON_A_SLOT
from condorwatch.core.model.order import Order


class Vacate(Action):
    will = "evict the job so that it starts again"
    allowed_by_default = True
    applies_to = ON_A_SLOT
    command = "Vacate"
    is_instant = False  # the job has first to let go of its slot
    run_ending = Ending.VACATED_BY_US

    def took_effect(self, order: Order, job: ReadBack | None) -> bool:
        return job is not None and (job.status not in ON_A_SLOT or job.has_restarted)


VACATE = Vacate("vacate")
