"""Measures time across processes without the wall clock, for as long as the machine stays up."""

import time
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

SMALLEST_STEP = 5.0


@cache
def _boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


class ClockSetting(NamedTuple):
    """How the wall clock stands to the machine's uptime."""

    boot: str
    offset: float

    @classmethod
    def now(cls) -> Self:
        return cls(_boot_id(), time.time() - time.monotonic())

    def step_since(self) -> float:
        """By how much the wall clock has been set since; 0 if the machine has restarted, and so cannot tell."""
        now = self.now()
        step = now.offset - self.offset
        return step if self.boot and self.boot == now.boot and abs(step) >= SMALLEST_STEP else 0
