"""The built-in rules. A module in one of these folders that defines `RULE` is one."""

import importlib
import pkgutil
from functools import cache

from condorwatch.core.rules.rule import Rule

# A site may have had a rule of its own before any later name was built in, and that one keeps its name.
RESERVED_NAMES = frozenset(
    """black_hole held_too_long hold_loop image_size_inflation memory_hold negotiator_stalled never_negotiated
    preemption_thrash repeated_evictions start_failures stuck_rerun unmatchable""".split()  # noqa: SIM905
)


@cache
def built_in() -> dict[str, Rule]:
    folders = (folder.name for folder in pkgutil.iter_modules(__path__, f"{__name__}.") if folder.ispkg)
    names = (
        module.name
        for name in folders
        for module in pkgutil.iter_modules(importlib.import_module(name).__path__, f"{name}.")
    )
    modules = map(importlib.import_module, sorted(names, key=lambda name: name.rpartition(".")[2]))
    return {module.RULE.name: module.RULE for module in modules if hasattr(module, "RULE")}
