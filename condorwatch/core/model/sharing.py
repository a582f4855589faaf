"""Jobs that were submitted or held together have equal times and names, and need only one copy of each."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=4096, typed=True)
def shared(value: Any) -> Any:
    """An equal value that was lately given, or else this one."""
    return value
