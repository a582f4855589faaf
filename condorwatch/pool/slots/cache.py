"""One fetch of the slots serves a burst of questions."""

import time
from pathlib import Path

from condorwatch.matching.slots import Slots
from condorwatch.pool.daemons import ask_collector
from condorwatch.pool.slots.absent import AbsentMachines

SLOTS_LAST = 5


class SlotCache:
    """`state_dir` is where absent machines are remembered."""

    def __init__(self, state_dir: Path | None) -> None:
        self.state_dir = state_dir
        self._fetched: tuple[Slots, AbsentMachines] | None = None
        self._fetched_at = 0.0

    def get(self) -> tuple[Slots, AbsentMachines]:
        if self._fetched is None or time.monotonic() - self._fetched_at > SLOTS_LAST:
            self._fetched = None
            slots = Slots(ask_collector("Startd"))
            self._fetched, self._fetched_at = (slots, AbsentMachines(self.state_dir, slots)), time.monotonic()
        return self._fetched

    def drop(self) -> None:
        self._fetched = None
