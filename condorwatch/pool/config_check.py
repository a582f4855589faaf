"""Checks the ClassAd expressions of a configuration. It lives in a worker."""

import re
from collections.abc import Sequence

from classad2 import ClassAd, ExprTree, Value

from condorwatch.classads.old_syntax import NotAnExpression, parse_old
from condorwatch.classads.structure import is_literal, mentions, unwrapped
from condorwatch.classads.values import whole
from condorwatch.core.model.snapshot import Selector, Tally
from condorwatch.pool import daemons
from condorwatch.pool.constraints import any_of
from condorwatch.pool.queue.query import RuleNeeds
from condorwatch.pool.queue.selectors import try_selectors

_QUOTED = re.compile(r"""(["'])(?:\\.|(?!\1)[^\\])*\1""")
_CALL = re.compile(r"\b([A-Za-z_]\w*)\s*\(")
# An unknown function parses, and is an error for any arguments. A real one accepts one of these.
_ARGUMENTS = ["", "1", '"a"', "{1}", "1,1", '"a","a"', '"a",1', "1,{1}", '"a",{"a"}', "true,1,1", '"a","a","a"']
_ARGUMENTS += ['"==",{1},1', "[a=1]", "a,{[a=1]}", '"1","0","2"', '"a","a","a","a"']
_ARGUMENTS += ["absTime(0)", "relTime(0)", "a", '"a=1"', '{"a"}']


class ExpressionChecker:
    def mistakes(self, expressions: Sequence[str]) -> list[str | None]:
        return [_mistake(expression) for expression in expressions]

    def doubts(self, conditions: Sequence[str]) -> list[str | None]:
        """About valid tests of a job, which cannot do what they seem to."""
        return [_doubt(unwrapped(repr(parse_old(condition)))) for condition in conditions]

    def compare_with_queue(self, needs: RuleNeeds) -> tuple[dict[Selector, bool], dict[str, Tally], Tally]:
        """Which selectors match anything, what each of the site's rules matches, and the whole queue."""
        rules = {name: _tally(any_of([rule.constraint])) for name, rule in needs.site_rules.items()}
        return try_selectors(needs), rules, _tally("true")


def _tally(constraint: str) -> Tally:
    totals = daemons.totals(constraint)
    return Tally(whole(totals, "Jobs") or 0, whole(totals, "Held") or 0)


def _mistake(expression: str) -> str | None:
    try:
        canonical = repr(parse_old(expression))
    except NotAnExpression as error:
        return f"{error}; check its brackets, quotes and operators, and write sizes without a unit"
    except Exception as error:
        return str(error)
    for function in dict.fromkeys(_CALL.findall(_QUOTED.sub('""', canonical))):
        if function.lower() not in ("is", "isnt") and not _is_function(function):
            return f"{function}() is not a ClassAd function"
    return None


def _doubt(condition: str) -> str | None:
    if is_literal(condition) and condition.startswith('"'):
        return "it is a string and not a test, so it matches no job; quote only values, as in 'Owner == \"carol\"'"
    for reference in mentions(condition).references:
        if reference.scope == "target":
            return f"{reference} is always undefined, as only the job's ad is read; write {reference.spelling} alone"
    return None


def _is_function(name: str) -> bool:
    try:
        return any(ExprTree(f"{name}({arguments})").eval(ClassAd()) is not Value.Error for arguments in _ARGUMENTS)
    except Exception:  # only a real function can refuse its arguments so, or return a type that the bindings lack
        return True
