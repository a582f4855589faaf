"""The settings that apply to a job, written as a config file would."""

import typing
from dataclasses import fields
from typing import NamedTuple

from condorwatch.config.schema import key_of
from condorwatch.core.model.action import Step
from condorwatch.core.model.units import GIB
from condorwatch.core.policy.overrides import JobPolicy
from condorwatch.core.text.formatting import duration

DEFAULT = "default"


class Setting(NamedTuple):
    key: str
    value: object
    origin: str


def settings_of(policy: JobPolicy) -> list[Setting]:
    found = [
        Setting("mode", policy.mode.value, policy.origins.get("mode", DEFAULT)),
        Setting("exempt", policy.exempt, policy.origins.get("exempt", DEFAULT)),
        Setting("ignored", policy.ignored, "+CondorwatchIgnore = true" if policy.ignored else DEFAULT),
    ]
    for rule, settings in policy.settings.items():
        hints = typing.get_type_hints(type(settings), include_extras=True)
        for name in (field.name for field in fields(settings)):
            key = f"{rule}.{key_of(name)}"
            origin = policy.origins.get(f"{rule}.{name}") or policy.origins.get(key, DEFAULT)
            value = policy.modes[rule].value if name == "mode" else getattr(settings, name)
            found.append(Setting(key, _written(value, _marks(hints[name])), origin))
    return found


def _marks(hint: object) -> tuple[object, ...]:
    """Those of an annotated type, also where it is optional."""
    return tuple(mark for part in typing.get_args(hint) for mark in (part, *typing.get_args(part)))


def _written(value: object, marks: tuple[object, ...]) -> object:
    if isinstance(value, tuple):
        return [_step(item) if isinstance(item, Step) else item for item in value]
    if isinstance(value, int | float) and ("duration" in marks or "interval" in marks):
        return duration(value)
    if isinstance(value, int) and "size" in marks:
        return f"{value / GIB:g}GiB" if value >= GIB else f"{value / 2**20:g}MiB"
    return value


def _step(step: Step) -> str:
    return step.action + (f" after {duration(step.after)}" if step.after else "")
