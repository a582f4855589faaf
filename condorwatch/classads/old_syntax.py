"""Old ClassAd syntax, which the schedd stores and reads. The bindings write new syntax, whose strings differ."""

import re

from classad2 import ClassAd, ClassAdException, ExprTree

MAX_DEPTH = 20_000  # the parser overflows its stack on far longer chains; long lists and strings do it no harm

# A backslash is an ordinary character, except before a quote that does not end the whole text.
_OLD_PIECE = re.compile(r"""(?P<string>"(?:\\"(?!\s*\Z)|[^"])*+")|'[^'"\\]*'|//|/\*|[\w\s]+|&&|\|\||.""")
_UNSTORABLE = re.compile("[\0\n\r\ud800-\udfff]")


class NotAnExpression(ValueError):
    """Its syntax is wrong."""


def old_text(ad: ClassAd, attribute: str) -> str | None:
    """The attribute's right-hand side as the schedd stores it. Raises ValueError if that is not UTF-8."""
    try:
        return print_old(ad.lookup(attribute))
    except KeyError:
        return None


def print_old(expression: ExprTree) -> str:
    holder = ClassAd()
    holder["X"] = expression
    return str(holder.printOld()).removeprefix("X = ").removesuffix("\n")


def parse_old(text: str) -> ExprTree:
    """Raises ValueError unless `text` is exactly one expression, on one line, at most MAX_DEPTH operators deep."""
    _check_storable(text)
    converted = _to_new_syntax(text)
    try:
        ExprTree(f"({converted})")  # without the brackets the parser stops at trailing junk and reports success
        return ExprTree(converted)
    except ClassAdException:
        raise _not_an_expression(text) from None


def as_stored(text: str) -> str:
    """What a job's attribute reads back as once it is set to `text`. Raises ValueError as `parse_old` does."""
    # Twice, as the schedd parses it and then the reader: `- 5` is printed as ` -5`, which is read as `-5`.
    return print_old(parse_old(print_old(parse_old(text))))


def quote_old(text: str) -> str:
    """Old syntax for exactly this string, safe anywhere in an expression. Raises ValueError on a line break or NUL."""
    _check_storable(text)
    escaped = text.replace('"', '\\"')
    if text.endswith("\\"):  # it would escape the closing quote, and old syntax cannot escape a backslash
        return f'substr("{escaped} ",0,-1)'
    return f'"{escaped}"'


def readable(new_text: str) -> str:
    """An expression as `condor_q -long` would show it."""
    try:
        return print_old(ExprTree(new_text)).strip()
    except (ValueError, ClassAdException):
        return new_text


def storable(new_text: str) -> str | None:
    """The old syntax that means the same as `new_text`, if there is one."""
    try:
        expression = ExprTree(new_text)
        text = print_old(expression)
        return text if repr(parse_old(text)) == repr(expression) else None
    except (ValueError, ClassAdException):
        return None


def _check_storable(text: str) -> None:
    if found := _UNSTORABLE.search(text):
        raise ValueError(f"a job attribute cannot hold the character {found[0]!a}")


def _to_new_syntax(text: str) -> str:
    pieces = []
    depths = [0]  # for each open bracket, how many operators and brackets the parser has yet to finish
    for found in _OLD_PIECE.finditer(text):
        piece = found[0]
        if found["string"]:
            piece = '"' + re.sub(r'\\(?!")', r"\\\\", piece[1:-1]) + '"'
        elif piece in ("(", "[", "{"):
            depths[-1] += 1  # `a[0][0]` is a chain too
            depths.append(depths[-1])
        elif piece in (")", "]", "}"):
            depths.pop()
        elif piece in (",", ";") and len(depths) > 1:
            depths[-1] = depths[-2]
        elif piece[0] in "+-*/%<>=!~&|^?:.":
            depths[-1] += 1
        if not depths or piece in ('"', "'", "//", "/*"):
            raise _not_an_expression(text)
        if depths[-1] > MAX_DEPTH:
            raise ValueError(f"the expression chains or nests more than {MAX_DEPTH:,} operators, which is the limit")
        pieces.append(piece)
    return "".join(pieces)


def _not_an_expression(text: str) -> NotAnExpression:
    return NotAnExpression(f"not a ClassAd expression: {text[:200]!r}")
