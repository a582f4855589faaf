"""The constraint that keeps an edit off an attribute that somebody has changed since it was read.

No text made here equals the schedd's own: it lays lists out differently, and spells strings in another syntax. So the
schedd is given the expression that was read, and prints both that and the job's own.
"""

from classad2 import ClassAd

# The bindings check a constraint as new syntax, and the schedd reads it as old. This is one backslash in both.
_BACKSLASH = r'substr("\\ ",0,1)'


def still_as_in(ad: ClassAd, attribute: str) -> str:
    """True for a job whose attribute is the same expression as in `ad`, or is missing from both."""
    return " && ".join(_unchanged(ad, name) for name in (attribute, f"{attribute}_RAW"))


def _unchanged(ad: ClassAd, name: str) -> str:
    if name not in ad:
        return f'unparse({name}) == ""'
    # Unlike `==`, strcmp heeds case; unlike `=?=`, it does not take two errors for equal.
    return f"strcmp({_reprinted(f'unparse({name})')},{_reprinted(_string(repr(ad.lookup(name))))}) == 0"


def _reprinted(text: str) -> str:
    """`text` gives new syntax, which is parsed and printed but never evaluated. Parsing evens out `- 5` and `-5`."""
    return f'eval(strcat("[v=",{text},";t=unparse(v)].t"))'


def _string(text: str) -> str:
    """An expression for this ASCII text that reads the same in both syntaxes."""
    pieces = ",".join('"' + piece.replace('"', '\\"') + '"' for piece in text.split("\\"))
    return f"join({_BACKSLASH},{{{pieces}}})"
