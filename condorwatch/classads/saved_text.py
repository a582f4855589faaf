"""Finds the ads in what people save and paste: `-long`, `-long:new` or `-json` output, amid banners and quoting.

The bindings' own readers stop in silence at a damaged line, and name no place.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from classad2 import ClassAd, ClassAdException, ParserType, parseOne, quote

from condorwatch.classads.old_syntax import parse_old

_LINE_END = re.compile(r"\r*\n|\r")
_ATTRIBUTE = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)[^\S\n]*=(?![=?]|!=)(.*)")
_JSON_AD = re.compile(r'[\[, ]*(?=\{\s*"\w+"\s*:)')
_NEW_AD = re.compile(r"[{, ]*(?=\[\s*\w+\s*=)")
_NEW_PIECE = re.compile(r'"(?:\\.|[^"\\\n])*+"|["\[\]]')
# What may follow an ad with no blank line between: a banner or a rule, a comment, a code fence, or a shell's prompt.
_AFTER_AN_AD = re.compile(r"$|--|===|#|```|~~~|[$%](\s|$)|(\(\S+\) )?\[?[\w.-]+@[^\"=]*[$#%](\s|$)")
_WRAPPED = "if a mail program has wrapped or cut the text, ask for the file as an attachment"


class SavedAd(NamedTuple):
    line: int
    ad: ClassAd


class Damaged(ValueError):
    """The message begins with the line, and ends with the cure."""

    def __init__(self, line: int, trouble: str) -> None:
        super().__init__(f"line {line}: {trouble}")


def ads_in(saved: str) -> Iterator[SavedAd]:
    """Lines between the ads are passed over."""
    text = "".join(line.lstrip("> \t\xa0\ufeff").strip() + "\n" for line in _LINE_END.split(saved))
    at, line = 0, 1
    while at < len(text):
        if _ATTRIBUTE.match(text, at):
            ad, end = _old_ad(text, at, line)
        elif found := _JSON_AD.match(text, at):
            ad, end = _json_ad(text, found.end(), line)
        elif found := _NEW_AD.match(text, at):
            ad, end = _new_ad(text, found.end(), line)
        else:
            ad, end = None, text.index("\n", at) + 1
        if ad is not None:
            yield SavedAd(line, ad)
        at, line = end, line + text.count("\n", at, end)


def _old_ad(text: str, at: int, first_line: int) -> tuple[ClassAd, int]:
    lines: dict[str, str] = {}
    while found := _ATTRIBUTE.match(text, at):
        name, value, line = found[1], found[2].strip(), first_line + len(lines)
        if name.lower() in lines:
            raise Damaged(line, f"{name} comes twice in one ad; put a blank line between each ad and the next")
        try:
            _check(value)
        except ValueError as error:
            raise Damaged(line, f"{name} cannot be read ({error}); mend or delete the line, or {_WRAPPED}") from None
        lines[name.lower()], at = f"{name} = {value}\n", found.end() + 1
    if not _AFTER_AN_AD.match(after := text[at : at + 200].partition("\n")[0]):
        cure = f"if it is no part of the ad, delete it; {_WRAPPED}"
        raise Damaged(first_line + len(lines), f"{after[:60]!r} is not `Name = value`; {cure}")
    ad = parseOne("".join(lines.values()), ParserType.Old)
    for line, name in enumerate(lines, first_line):
        if name not in ad:
            raise Damaged(line, "HTCondor cannot read this attribute; mend or delete the line")
    return ad, at


@lru_cache(maxsize=65536)  # slots share most of their values
def _check(value: str) -> None:
    parse_old(value)


def _json_ad(text: str, at: int, line: int) -> tuple[ClassAd, int]:
    try:
        members, end = json.JSONDecoder().raw_decode(text, at)
        return ClassAd(_from_json(members)), end
    except json.JSONDecodeError as error:
        raise Damaged(error.lineno, f"the JSON is broken ({error.msg.removesuffix(' at')}); {_WRAPPED}") from None
    except (ValueError, RecursionError, ClassAdException):
        raise Damaged(line, "the ad that starts here has a value that cannot be read; save it with -long") from None


def _from_json(value: object) -> str:
    """New syntax. The bindings' own JSON reader garbles a \\u escape, and drops an expression that does not parse."""
    match value:
        case dict():
            return "[" + ";".join(f"'{quote(name)[1:-1]}' = {_from_json(one)}" for name, one in value.items()) + "]"
        case list():
            return "{" + ",".join(map(_from_json, value)) + "}"
        case str() if value.startswith("/Expr(") and value.endswith(")/"):
            return value.removeprefix("/Expr(").removesuffix(")/")
        case str():
            return str(quote(value))
    return "undefined" if value is None else json.dumps(value)


def _new_ad(text: str, at: int, line: int) -> tuple[ClassAd, int]:
    depth = 0
    for piece in _NEW_PIECE.finditer(text, at):
        depth += (piece[0] == "[") - (piece[0] == "]")
        if piece[0] == '"':
            raise Damaged(line + text.count("\n", at, piece.start()), f"a string does not end on its line; {_WRAPPED}")
        if not depth:
            try:
                return ClassAd(text[at : piece.end()]), piece.end()
            except (ValueError, ClassAdException):
                break
    raise Damaged(line, f"the ad that starts here is broken, or does not end; {_WRAPPED}")
