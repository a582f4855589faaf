"""Mistakes in a configuration, each with its file, its place and the cure."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydantic_core import ErrorDetails

from condorwatch.config.schema import keys_at

Path = tuple[str | int, ...]
_EXPECTED = {
    "bool_type": "true or false, without quotes",
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
    "string_type": "text in quotes",
    "list_type": "a list in square brackets",
    "model_type": "a table",
    "dict_type": "a table",
}


@dataclass(frozen=True)
class Mistake:
    file: str
    key: str
    message: str

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.key, self.message) if part)


class ConfigError(Exception):
    def __init__(self, mistakes: Sequence[Mistake]) -> None:
        super().__init__("\n".join(map(str, mistakes)))
        self.mistakes = list(mistakes)


def dotted(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def nearest(name: object, known: Iterable[str]) -> str:
    """The end of a sentence about a name that is not known."""
    known = sorted(known)
    if close := difflib.get_close_matches(str(name).lower()[:100], known, n=1):
        return f'did you mean "{close[0]}"?'
    return f"the choices are {', '.join(known)}" if known else "none is defined"


def explained(file: str, error: ErrorDetails) -> Mistake:
    kind, path, value = error["type"], error["loc"], error["input"]
    if kind == "extra_forbidden" and path[0] == "overrides" and path[2:] == ("safety",):
        message = "overrides cannot change [safety]; set it at the top level"
    elif kind == "extra_forbidden" and len(path) > 1 and path[-1] in keys_at(()) and path[-1] not in keys_at(path[:-1]):
        message = "this key belongs at the top level; move it above the file's first [table]"
        if path[-1] == "mode":
            message = (
                "mode cannot be set here; use rules.NAME.mode for one rule, or an override for some users. "
                "Above the file's first [table] it applies to every rule and every job"
            )
    elif kind == "extra_forbidden":
        message = f"unknown key; {nearest(path[-1], keys_at(path[:-1]))}"
    elif kind == "enum":
        choices = re.findall(r"'(\w+)'", error["ctx"]["expected"])
        message = f"{value!r} is not known; {nearest(value, choices)}"
    elif kind == "missing":
        message = "this key is required"
    elif kind == "list_type" and path == ("overrides",):
        message = "write [[overrides]], with double brackets"
    elif kind in _EXPECTED:
        message = f"expected {_EXPECTED[kind]}, not {str(value)[:60]!r}"
    else:
        message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return Mistake(file, dotted(path), message)
