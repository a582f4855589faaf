"""What an owner's CondorwatchProfile comes to at this site, and what to say where that is not what they asked."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from condorwatch.core.model.action import Action, Step
from condorwatch.core.rules.rule import Rule


@dataclass(frozen=True)
class Profile:
    name: str
    rules: Mapping[str, Mapping[str, Any]]  # the settings that it lays over the site's
    not_allowed: tuple[Action, ...]  # those of its actions

    @property
    def line(self) -> str:
        return f'+CondorwatchProfile = "{self.name}"'

    @property
    def remark(self) -> str | None:
        """On the first action that the site does not allow."""
        for action in self.not_allowed:
            instead = action.stand_in if action.stand_in not in self.not_allowed else None
            then = f"condorwatch will {instead.will} instead" if instead else "does nothing"
            return f"Its profile asks to {action.will}, but this site's safety.allow lacks {action}, so {then}."
        return None


def profiles_of(rules: Mapping[str, Rule], allow: Collection[Action]) -> dict[str, Profile]:
    def allowed(step: Step) -> Step:
        return step if step.action in allow else replace(step, action=step.action.stand_in or step.action)

    profiles = {}
    for name in sorted({name for rule in rules.values() for name in rule.profiles}):
        asked = {rule.name: rule.profiles[name] for rule in rules.values() if name in rule.profiles}
        steps = [step for values in asked.values() for step in values["steps"]]
        actions = (action for step in steps for action in (step.action, allowed(step).action))
        given = {rule: {**values, "steps": tuple(map(allowed, values["steps"]))} for rule, values in asked.items()}
        profiles[name] = Profile(name, given, tuple(action for action in actions if action not in allow))
    return profiles


def unknown_profile(written: str, is_unquoted: bool, profiles: Mapping[str, Profile]) -> str:
    meant = difflib.get_close_matches(written, profiles, n=1) or list(profiles)
    fault = "lacks its quotes" if is_unquoted else f'"{written}" is not known'
    return f"Its CondorwatchProfile {fault}, so it does nothing; write {' or '.join(profiles[n].line for n in meant)}."
