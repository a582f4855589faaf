"""Typed values out of ads. Any attribute can be anything, since a job's owner writes it."""

import math
import re
from collections.abc import Iterable
from typing import Any

from classad2 import ClassAd, ExprTree, Value

from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import Scalar

MAX_TEXT = 4096


def evaluate(ad: ClassAd, name: str) -> Any:
    try:
        return ad.eval(name) if name in ad else None
    except Exception:  # cycles and bad bytes raise a different type in each release of the bindings
        return None


def number(ad: ClassAd, name: str) -> float | None:
    value = evaluate(ad, name)
    # Value.Undefined and Value.Error are ints too.
    return float(value) if type(value) in (int, float) and math.isfinite(value) else None


def whole(ad: ClassAd, name: str) -> int | None:
    value = number(ad, name)
    return None if value is None else int(value)


def text(ad: ClassAd, name: str) -> str | None:
    value = evaluate(ad, name)
    return value[:MAX_TEXT] if isinstance(value, str) and value else None


def scalar(ad: ClassAd, name: str) -> Scalar | None:
    value = evaluate(ad, name)
    return value if type(value) in (bool, int) else text(ad, name) or number(ad, name)


def stated_text(ad: ClassAd, name: str) -> str | None:
    """Only a literal. It is for ads that no one job can be blamed for, should an expression hang the worker."""
    value = _literal(ad, name)
    return value[:MAX_TEXT] if isinstance(value, str) and value else None


def stated_whole(ad: ClassAd, name: str) -> int | None:
    value = _literal(ad, name)
    return value if type(value) is int else None


def is_stated_number(ad: ClassAd, name: str) -> bool:
    return name in ad and re.fullmatch(r"-?[\d.]+(E[-+]\d+)?", repr(ad.lookup(name))) is not None


def _literal(ad: ClassAd, name: str) -> object:
    try:
        return ad[name]
    except Exception:  # absent, or not UTF-8
        return None


def is_true(value: object) -> bool:
    """As the schedd reads a policy: true, or a number other than zero."""
    return value is True or (type(value) in (int, float) and value != 0)


def flag(ad: ClassAd, name: str) -> bool:
    return is_true(evaluate(ad, name))


def holds(expression: ExprTree, ad: ClassAd) -> bool | None:
    """None if the expression is an error for this ad."""
    try:
        value = expression.eval(ad)
    except Exception:
        return None
    return None if value is Value.Error else is_true(value)


def references(expressions: Iterable[ExprTree]) -> set[str]:
    names = {name for expression in expressions for name in ClassAd().externalRefs(expression)}
    return {re.sub(r"(?i)^(my|target)\.", "", name).partition(".")[0] for name in names if name}


def job_id(ad: ClassAd) -> JobId:
    return JobId(int(ad["ClusterId"]), int(ad["ProcId"]))


def edited(ad: ClassAd, changes: dict[str, object]) -> ClassAd:
    copy = ClassAd(repr(ad))
    for name, value in changes.items():
        copy[name] = value
    return copy
