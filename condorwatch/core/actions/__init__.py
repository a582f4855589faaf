"""The actions. A module in this folder is one, and has it under its own name in capitals."""

import importlib
import pkgutil
from functools import cache

from condorwatch.core.actions.avoid_machine import AVOID_MACHINE
from condorwatch.core.actions.edit import EDIT
from condorwatch.core.actions.hold import HOLD
from condorwatch.core.actions.notify import NOTIFY
from condorwatch.core.actions.nudge import NUDGE
from condorwatch.core.actions.release import RELEASE
from condorwatch.core.actions.remove import REMOVE
from condorwatch.core.actions.repair import REPAIR
from condorwatch.core.actions.report import REPORT
from condorwatch.core.actions.reschedule import RESCHEDULE
from condorwatch.core.actions.vacate import VACATE
from condorwatch.core.model.action import Action

# Only for short imports; an action works without being listed here.
__all__ = [
    "AVOID_MACHINE",
    "EDIT",
    "HOLD",
    "NOTIFY",
    "NUDGE",
    "RELEASE",
    "REMOVE",
    "REPAIR",
    "REPORT",
    "RESCHEDULE",
    "VACATE",
    "known_actions",
]


@cache
def known_actions() -> dict[str, Action]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    return {name: getattr(importlib.import_module(f"{__name__}.{name}"), name.upper()) for name in names}
