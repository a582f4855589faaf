"""Units, and the kinds of value that a setting can have. `config` builds its validator from these annotations."""

from dataclasses import dataclass
from typing import Annotated

MINUTE = 60.0
HOUR = 3600.0
DAY = 86400.0
GIB = 1 << 30


@dataclass(frozen=True)
class Bounds:
    least: float
    most: float | None = None


Duration = Annotated[float, "duration"]  # seconds; written "90s" or "2h"
Interval = Annotated[float, "interval"]  # a duration above zero
Size = Annotated[int, "size"]  # bytes; written "64GiB"
Expression = Annotated[str, "expression"]  # a ClassAd expression
Count = Annotated[int, Bounds(1)]
PerJobCount = Annotated[int, Bounds(1, 100)]  # a history keeps only so many runs and holds
Factor = Annotated[float, Bounds(1)]
