"""The structure of an expression, which the bindings do not expose. All text here is new syntax, as `repr` gives it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

_TOKEN = re.compile(
    r"""(?P<string>"(?:\\.|[^"\\])*+")
      | (?P<number>\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)
      | (?P<name>[A-Za-z_]\w*|'(?:\\.|[^'\\])*+')
      | (?P<operator>=\?=|=!=|>>>|<<|>>|&&|\|\||[<>=!]=|\?:|\S)""",
    re.VERBOSE,
)
_LITERAL = re.compile(r'-?[\d.]+(?:E[-+]\d+)?|"(?:\\.|[^"\\])*+"|true|false|undefined|error')
_KEYWORDS = {"true", "false", "undefined", "error", "is", "isnt"}
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!=", "is", "isnt", "=?=", "=!="}
_BOUNDARIES = {"", "(", ")", "&&", "||", ",", "?", ":"}
_WHOLE_ADS = {"my", "target", "other", "self", "parent", "root", "toplevel"}

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}

Scope = Literal["my", "target", ""]


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    depth: int  # a bracket has the depth of what surrounds it


@dataclass(frozen=True, slots=True)
class Reference:
    scope: Scope
    spelling: str

    @property
    def name(self) -> str:
        return self.spelling.lower()

    def __str__(self) -> str:
        name = self.spelling if self.spelling.isidentifier() else f"'{self.spelling}'"
        return f"{self.scope.upper()}.{name}" if self.scope else name


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Not:
    part: str


@dataclass(frozen=True, slots=True)
class Choice:
    condition: str
    if_true: str
    if_false: str


@dataclass(frozen=True, slots=True)
class Comparison:
    left: str
    operator: str
    right: str


Shape = AllOf | AnyOf | Not | Choice | Comparison | Reference | None


class Mentions(NamedTuple):
    references: tuple[Reference, ...] = ()
    functions: frozenset[str] = frozenset()
    opaque: bool = False  # it computes attribute names, so it may read any


def is_literal(text: str) -> bool:
    return _LITERAL.fullmatch(text) is not None


def tokens(text: str) -> list[Token]:
    found, depth = [], 0
    for token in _TOKEN.finditer(text):
        depth -= token[0] in (")", "]", "}")
        found.append(Token(token.lastgroup or "", token[0], token.start(), token.end(), depth))
        depth += token[0] in ("(", "[", "{")
    return found


@lru_cache(maxsize=8192)
def unwrapped(text: str) -> str:
    """Without the parentheses around the whole."""
    text = text.strip()
    while text.startswith("(") and [token.text for token in tokens(text) if token.depth == 0] == ["(", ")"]:
        text = text[1:-1].strip()
    return text


@lru_cache(maxsize=8192)
def shape(text: str) -> Shape:
    """The outermost operation, or None for one that matching has no need to look into."""
    text = unwrapped(text)
    every = tokens(text)
    outer = [token for token in every if token.depth == 0]
    words = [token.text.lower() for token in outer]

    def split(marks: list[Token], start: int = 0, end: int = len(text)) -> tuple[str, ...]:
        starts, ends = [start, *(mark.end for mark in marks)], [*(mark.start for mark in marks), end]
        return tuple(unwrapped(text[first:last]) for first, last in zip(starts, ends, strict=True))

    if "?" in words:
        return Choice(*split(_ternary_marks(outer)))
    if "||" in words:
        return AnyOf(split([token for token in outer if token.text == "||"]))
    if "&&" in words:
        return AllOf(split([token for token in outer if token.text == "&&"]))
    comparisons = [token for token in outer if token.text.lower() in _COMPARISONS]
    if len(comparisons) == 1 and not {"&", "|", "^"} & set(words):
        left, right = split(comparisons)
        return Comparison(left, comparisons[0].text.lower(), right)
    if words == ["ifthenelse", "(", ")"]:
        commas = [token for token in every if token.depth == 1 and token.text == ","]
        return Choice(*split(commas, outer[1].end, outer[2].start)) if len(commas) == 2 else None
    if words[:1] == ["!"] and all(token.kind == "name" or token.text in "()." for token in outer[1:]):
        return None if comparisons else Not(unwrapped(text[1:]))
    return next((found for found, start, end in _references(every) if (start, end) == (0, len(text))), None)


def _ternary_marks(outer: list[Token]) -> list[Token]:
    marks = [token for token in outer if token.text in ("?", ":")]
    unclosed = 0
    for mark in marks:
        unclosed += 1 if mark.text == "?" else -1
        if unclosed == 0:
            break
    return [marks[0], mark]


def _references(every: list[Token]) -> Iterator[tuple[Reference, int, int]]:
    words = ["", "", *(token.text.lower() for token in every), "", ""]
    for index, token in enumerate(every):
        before, word, after = words[index + 1 : index + 4]
        if token.kind != "name" or word in _KEYWORDS or after in ("(", "="):
            continue
        if before == "." and index >= 2 and (every[index - 2].kind == "name" or words[index] in (")", "]")):
            continue  # a member of a nested ad, or the name after a scope
        if word in ("my", "target", "other") and after == ".":
            name = every[index + 2]
            yield Reference("my" if word == "my" else "target", name.text.strip("'")), token.start, name.end
        else:
            yield Reference("", token.text.strip("'")), token.start, token.end


def mentions(text: str) -> Mentions:
    return Mentions() if is_literal(text) else _mentions(text)


@lru_cache(maxsize=8192)
def _mentions(text: str) -> Mentions:
    every = tokens(text)
    references = tuple(dict.fromkeys(reference for reference, _, _ in _references(every)))
    calls = pairwise(every)
    functions = frozenset(name.text.lower() for name, after in calls if name.kind == "name" and after.text == "(")
    return Mentions(references, functions, "eval" in functions or any(r.name in _WHOLE_ADS for r in references))


def substitute(text: str, replacement: Callable[[Reference], str | None]) -> str:
    """Replaces each reference for which `replacement` gives text. Strings are never touched."""
    for reference, start, end in reversed(list(_references(tokens(text)))):
        if (new := replacement(reference)) is not None:
            text = text[:start] + new + text[end:]
    return text


def with_clause_replaced(text: str, clause: str, new: str) -> str:
    """Only where it stands as a whole clause: `Cpus > 1` is not found in `Cpus > 1 + n`, or in a string."""
    every, sought = tokens(text), [token.text for token in tokens(clause)]
    words = ["", *(token.text for token in every), ""]
    for index in reversed(range(len(every) - len(sought) + 1)):
        before, *middle, after = words[index : index + len(sought) + 2]
        if middle == sought and {before, after} <= _BOUNDARIES:
            text = text[: every[index].start] + new + text[every[index + len(sought) - 1].end :]
    return text


def without_clause(text: str, clause: str) -> str:
    kept = [part for part in _conjuncts(with_clause_replaced(text, clause, "true")) if part != "true"]
    return " && ".join(f"({part})" for part in kept) or "true"


def _conjuncts(text: str) -> list[str]:
    done, pending = [], [text]
    while pending:
        part = pending.pop()
        if isinstance(found := shape(part), AllOf):
            pending += reversed(found.parts)
        else:
            done.append(part)
    return done
