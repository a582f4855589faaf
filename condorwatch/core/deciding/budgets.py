"""Rolling budgets."""

from collections import Counter, deque
from math import inf
from typing import NamedTuple, Self

from condorwatch.core.model.events import JobId
from condorwatch.core.model.order import Order
from condorwatch.core.policy.settings import Budget
from condorwatch.core.tracking.state import State


class Account(NamedTuple):
    """Each has the whole budget, so neither rehearsals nor a backlog of repairs can use up an urgent hold's."""

    enforced: bool
    urgent: bool

    @classmethod
    def of(cls, order: Order) -> Self:
        return cls(order.enforced, order.urgent)


ACCOUNTS = [Account(enforced, urgent) for enforced in (True, False) for urgent in (True, False)]


class Charge(NamedTuple):
    time: float
    owner: str | None
    rule: str
    job: JobId | None

    @classmethod
    def of(cls, order: Order) -> Self:
        return cls(order.decided_at, order.owner, order.rule, order.job)


class Spending:
    """One account's actions inside the budget's window."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._spent: deque[Charge] = deque()
        self._by_owner: Counter[str | None] = Counter()

    def add(self, order: Order) -> None:
        self._spent.append(Charge.of(order))
        self._by_owner[order.owner] += 1

    def refund(self, order: Order) -> None:
        if (charge := Charge.of(order)) in self._spent:
            self._spent.remove(charge)
            self._by_owner[order.owner] -= 1

    def rewind(self, now: float) -> None:
        self._spent = deque(charge._replace(time=min(charge.time, now)) for charge in self._spent)

    def jobs_of(self, rule: str) -> set[JobId | None]:
        return {charge.job for charge in self._spent if charge.rule == rule}

    def expire(self, budget: Budget, now: float) -> None:
        while self.next_room(budget) <= now:
            owner = self._spent.popleft().owner
            self._by_owner[owner] -= 1
            if not self._by_owner[owner]:
                del self._by_owner[owner]

    def next_room(self, budget: Budget) -> float:
        return self._state.steady(self._spent[0].time) + budget.window if self._spent else inf

    def room(self, budget: Budget, owner: str | None) -> int:
        return max(0, min(budget.actions - len(self._spent), budget.per_owner - self._by_owner[owner]))

    def used(self, owner: str | None) -> int:
        return self._by_owner[owner]

    def __len__(self) -> int:
        return len(self._spent)
