"""Reads the pool's preemption policy, for explaining a thrash."""

import time
from collections import Counter
from contextlib import suppress
from functools import lru_cache

import htcondor2

from condorwatch.classads.old_syntax import old_text
from condorwatch.classads.values import number, text
from condorwatch.core.model.preemption import BY_PRIORITY, BY_RANK, KNOBS, LOWEST_RANK
from condorwatch.pool import daemons

KNOBS_LAST = 60


def preemption_policy() -> dict[str, str]:
    """Knob -> expression, for those that can be read. Raises Problem if the collector does not answer."""
    return _of_slots() | _of_negotiator(int(time.monotonic() // KNOBS_LAST))


def _of_slots() -> dict[str, str]:
    counters = (BY_RANK, BY_PRIORITY)
    projection = ["Machine", "Rank", LOWEST_RANK, *counters, *(f"Recent{name}" for name in counters)]
    slots = daemons.ask_collector("Startd", projection=projection)
    # The counters are the startd's, and repeated in each of its slots.
    machines = {text(slot, "Machine"): slot for slot in slots}.values()
    policy: dict[str, str] = {}
    for prefix in ("", "Recent"):
        known = {name: [n for ad in machines if (n := number(ad, prefix + name)) is not None] for name in counters}
        if not prefix or any(map(any, known.values())):
            policy |= {name: f"{sum(counts):.0f}" for name, counts in known.items() if counts}
    preempting = {text(ad, "Machine") for ad in machines if number(ad, BY_RANK)}
    ranks: Counter[str | None] = Counter()
    for slot in slots:
        if not preempting or text(slot, "Machine") in preempting:
            with suppress(ValueError):
                ranks[old_text(slot, "Rank")] += 1
    if commonest := next((rank for rank, _ in ranks.most_common() if rank), None):
        policy["RANK"] = commonest
    if (lowest := min((number(slot, LOWEST_RANK) or 0 for slot in slots), default=0)) < 0:
        policy[LOWEST_RANK] = f"{lowest:g}"
    return policy


@lru_cache(maxsize=1)
def _of_negotiator(period: int) -> dict[str, str]:
    # Reading a frozen daemon's configuration has no short timeout, and this query has.
    if daemons.last_negotiation() is None:
        return {}
    with suppress(htcondor2.HTCondorException):
        if place := daemons.collector().locate(htcondor2.DaemonType.Negotiator):
            settings = htcondor2.RemoteParam(place)
            return {knob: str(value) for knob in KNOBS if knob != "RANK" and (value := settings.get(knob))}
    return {}
