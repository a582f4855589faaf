"""When to look at something again, though nothing has been heard of it."""

import heapq
from collections.abc import Hashable, Iterator
from itertools import count
from math import inf
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class Deadlines(Generic[Key]):
    """Keeps the earliest deadline of each key."""

    def __init__(self) -> None:
        self._due: dict[Key, float] = {}
        self._heap: list[tuple[float, int, Key]] = []
        self._order = count()

    @property
    def earliest(self) -> float:
        return self._heap[0][0] if self._heap else inf

    def book(self, key: Key, due: float) -> None:
        if due < self._due.get(key, inf):
            self._due[key] = due
            heapq.heappush(self._heap, (due, next(self._order), key))

    def cancel(self, key: Key) -> None:
        self._due.pop(key, None)

    def take_due(self, now: float) -> Iterator[Key]:
        while self._heap and self._heap[0][0] <= now:
            due, _, key = heapq.heappop(self._heap)
            if self._due.get(key) == due:
                del self._due[key]
                yield key
