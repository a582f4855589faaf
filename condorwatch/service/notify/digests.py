"""Gathers notices into one digest for each owner, and has them sent outside the cycle."""

import time
from collections import defaultdict
from collections.abc import Callable
from math import inf
from queue import SimpleQueue

from condorwatch.config.tables import Notify
from condorwatch.core.model.order import ActionResult, Order, Receipt, Withheld
from condorwatch.service.notify.delivery import deliver

Concluded = tuple[int, Order, Receipt]
GONE = Receipt.withhold(Withheld.JOB_STATE, "the finding closed before its digest was due")


class Digests:
    """`in_background` runs a function on another thread. Owner None is the admin."""

    def __init__(self, settings: Notify, in_background: Callable[[Callable[[], None]], None]) -> None:
        self.settings = settings
        self.may_opt_out = True
        self._in_background = in_background
        self._waiting: dict[str | None, dict[int, Order]] = defaultdict(dict)
        self._waiting_since: dict[str | None, float] = {}
        self._sent_at: dict[str | None, float] = {}
        self._sending: set[str | None] = set()
        self._delivered: SimpleQueue[tuple[str | None, dict[int, Order], Receipt]] = SimpleQueue()

    def add(self, entry: int, order: Order) -> None:
        self._waiting[order.owner][entry] = order
        self._waiting_since.setdefault(order.owner, time.monotonic())

    def note_sent(self, owner: str | None, seconds_ago: float) -> None:
        self._sent_at[owner] = time.monotonic() - seconds_ago

    def advance(self, is_still_open: Callable[[Order], bool]) -> list[Concluded]:
        """Starts the digests that are due, and returns the notices whose fate is now known. It never waits."""
        concluded: list[Concluded] = []
        while not self._delivered.empty():
            owner, notices, receipt = self._delivered.get()
            self._sending.discard(owner)
            if receipt.result is ActionResult.DONE:
                self.note_sent(owner, 0)
            concluded += [(entry, order, receipt) for entry, order in notices.items()]
        for owner in [owner for owner in self._waiting if self._is_due(owner)]:
            del self._waiting_since[owner]
            notices = self._waiting.pop(owner)
            current = {entry: order for entry, order in notices.items() if is_still_open(order)}
            concluded += [(entry, order, GONE) for entry, order in notices.items() if entry not in current]
            if current:
                self._send(owner, current)
        return concluded

    def _is_due(self, owner: str | None) -> bool:
        now = time.monotonic()
        return (
            owner not in self._sending
            and now >= self._waiting_since[owner] + self.settings.digest
            and now >= self._sent_at.get(owner, -inf) + self.settings.min_interval
        )

    def _send(self, owner: str | None, notices: dict[int, Order]) -> None:
        def send() -> None:
            try:
                receipt = deliver(self.settings, owner, list(notices.values()), self.may_opt_out)
            except Exception as error:
                receipt = Receipt(ActionResult.FAILED, repr(error))
            self._delivered.put((owner, notices, receipt))

        self._sending.add(owner)
        self._in_background(send)
