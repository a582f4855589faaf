"""Holds the job. It replaces a policy's hold too, which the job's periodic_release could undo."""

from condorwatch.core.actions.release import RELEASE
from condorwatch.core.model.action import Action, ReadBack
from condorwatch.core.model.job import Status, reason_prefix
from condorwatch.core.model.order import Order


class Hold(Action):
    will = "put the job on hold"
    allowed_by_default = True
    holds = True
    command = "Hold"
    undone_by = RELEASE
    stops_job = True

    def advice(self, order: Order, job: str) -> str:
        return f"{order.advice} To run it anyway: condor_release{job}. More: condorwatch explain{job}"

    def took_effect(self, order: Order, job: ReadBack | None) -> bool:
        was_held = job is not None and (job.status == Status.HELD or job.new_holds > 0)
        return job is not None and was_held and job.hold_reason.startswith(reason_prefix(order.rule))


HOLD = Hold("hold")
