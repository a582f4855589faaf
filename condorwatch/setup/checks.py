"""The result of one of `doctor`'s checks."""

from dataclasses import dataclass
from enum import StrEnum


class CheckStatus(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"  # it needs something that failed


@dataclass(frozen=True)
class Check:
    name: str
    status: CheckStatus
    detail: str
    cure: str | None = None


def passed(name: str, detail: str) -> Check:
    return Check(name, CheckStatus.OK, detail)


def warned(name: str, detail: str, cure: str) -> Check:
    return Check(name, CheckStatus.WARNING, detail, cure)


def failed(name: str, detail: str, cure: str) -> Check:
    return Check(name, CheckStatus.FAILED, detail, cure)
