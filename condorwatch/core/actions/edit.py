"""Sets an attribute to an expression."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from condorwatch.core.model.action import Action, Step
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import Status
from condorwatch.core.model.match import Edit
from condorwatch.core.model.order import Order

# The schedd refuses or ignores edits of some; the rest would go round safety.allow, or break the guards.
UNEDITABLE = re.compile(
    "Owner|User|OsUser|ClusterId|ProcId|MyType|TargetType|JobUniverse|GlobalJobId|QDate|JobStatus|LastJobStatus|"
    "EnteredCurrentStatus|NumHolds|NumShadowStarts|HoldReason.*|PeriodicRemove|TimerRemove|TotalSubmitProcs|x509.*",
    re.IGNORECASE,
)


class EditAttribute(Action):
    will = "edit the job"
    step_keys = ("attribute", "value")
    allowed_by_default = True

    def mistakes(self, step: Mapping[str, Any]) -> Iterator[str]:
        attribute = step.get("attribute")
        if attribute is None or "value" not in step:
            yield "an edit step needs `attribute` and `value`"
        elif not re.fullmatch(r"[A-Za-z_]\w*", attribute, re.ASCII):
            yield f"{attribute!r} is not an attribute's name; use letters, digits and _"
        elif UNEDITABLE.fullmatch(attribute):
            yield f"{attribute} may not be edited; use a hold, release or remove step to change a job's state"

    def fill_in(self, order: Order, step: Step, sighting: Sighting, status: Status | None) -> Order:
        assert step.attribute and step.value
        return replace(order, edits=(Edit(step.attribute, step.value),))


EDIT = EditAttribute("edit")
EDIT.undone_by = EDIT
