"""Nothing more than the finding, which is always reported."""

from condorwatch.core.model.action import Action


class Report(Action):
    touches_job = False


REPORT = Report("report")
