"""Keeps the state usable when the wall clock is set.

Two rules cover every step. A step forward is remembered, so that `State.steady` makes nothing look older than it is.
And nothing that condorwatch itself dated lies in the future, so that a step back makes nothing wait.
"""

from condorwatch.core.tracking.state import State

KEPT_STEPS = 20
_CASE_TIMES = ("opened_at", "stepped_at", "retry_at", "held_at", "true_since", "acted_at")
_HISTORY_TIMES = ("noticed_at", "overruled_at", "rebuilt_until")


def note_step_forward(state: State, was: float, now: float) -> None:
    memory = state.memory
    memory.clock_steps = [*memory.clock_steps[-KEPT_STEPS:], (was, now - was)]
    memory.breakers = {rule: until + now - was for rule, until in memory.breakers.items()}


def rewind(state: State, now: float, cooldown: float) -> None:
    """Brings all that is dated after `now` back to it, the steps forward included."""
    memory = state.memory
    memory.clock_steps = [(at, min(seconds, now - at)) for at, seconds in memory.clock_steps if at < now]
    memory.first_start = min(memory.first_start, now)
    memory.breakers = {rule: min(until, now + cooldown) for rule, until in memory.breakers.items()}
    memory.in_force = {rule: (reach, min(since, now)) for rule, (reach, since) in memory.in_force.items()}
    for subject, cases in state.cases.items():
        if any([_bring_back(case, _CASE_TIMES, now) for case in cases.values()]):  # noqa: C419 - each one must run
            state.news.subjects.add(subject)
    for job, history in state.histories.items():
        if _bring_back(history, _HISTORY_TIMES, now) or history.last_second > now:
            history.last_second = min(history.last_second, int(now))
            state.news.subjects.add(job)
        if history.progress:
            _bring_back(history.progress, ("seen_at",), now)


def _bring_back(record: object, names: tuple[str, ...], now: float) -> bool:
    ahead = [name for name in names if (getattr(record, name) or 0) > now]
    for name in ahead:
        setattr(record, name, now)
    return bool(ahead)
