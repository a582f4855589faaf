"""The built-in rules. A module in one of these folders that defines `RULE` is one."""

import importlib
import pkgutil
from functools import cache

from condorwatch.core.rules.rule import Rule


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
