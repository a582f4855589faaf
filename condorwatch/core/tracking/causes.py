"""Says why a run was interrupted: by its code where the log has one, else by what happened around it."""

import heapq
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, TypeVar

from condorwatch.core.model.events import JobId
from condorwatch.core.model.history import Ending, JobHistory, Run
from condorwatch.core.tracking.state import Attempt, State

PREEMPTED = "preempted"
MACHINE_POLICY = "machine_policy"
MACHINE_EMPTIED = "machine_emptied"  # a drain, a shutdown or condor_vacate; without a code they look the same
LOST_CONNECTION = "lost_connection"
UNKNOWN = "unknown"
_CODES = {
    "job_policy": (1000,),
    "system_policy": (1001,),
    "vacated": (1004, 1010, 1022),
    MACHINE_POLICY: (1011,),
    "shutdown": (1013,),
    "drain": (1014,),
    PREEMPTED: (1018, 1019),
    LOST_CONNECTION: (1008,),
    "shadow_exception": (1002,),
}
BY_CODE = {code: cause for cause, codes in _CODES.items() for code in codes}
BY_ENDING = {Ending.RECONNECT_FAILED: LOST_CONNECTION, Ending.SHADOW_EXCEPTION: "shadow_exception"}
# 23.9 writes no codes, but gives these reasons.
BY_REASON = {
    "User requested": "vacated",
    "PeriodicVacate": "job_policy",
    "SYSTEM_PERIODIC_VACATE": "system_policy",
}
CAUSES = (*_CODES, MACHINE_EMPTIED, UNKNOWN)
# A version that writes codes has one for each way in which a machine evicts, and writes this one for preemption.
UNSPECIFIED = 1005

WAIT_FOR_EVIDENCE = 10.0
# A preemptor is matched before its victim leaves, so it starts at once. Any other job must wait for a negotiation.
SEAMLESS = 1.0
PROMPT = 5.0
TOGETHER = 3.0
SAME_AGE_RUNS = 3
_STARTS_LAST = 120.0
_MOST_PLACES = 20_000
_MOST_RUNS = 1024  # for each machine

_Evictions = tuple[tuple[float, bool], ...]  # each run's length, and whether a waiting job took over


class _Start(NamedTuple):
    time: float
    job: JobId
    last_end: float | None  # of that job's run before


@dataclass(slots=True)
class _Slot:
    starts: tuple[_Start, ...] = ()
    evictions: _Evictions = ()


@dataclass(slots=True)
class _Machine:
    runs: list[Run] = field(default_factory=list)
    tidy_at: int = 8


_Known = TypeVar("_Known", _Slot, _Machine)


def same_age(one: float, other: float) -> bool:
    """A machine tests its policy every few seconds, and logs round to the second."""
    return abs(one - other) <= max(1.5, min(one / 10, 6), one / 100)


def stated_cause(run: Run) -> str | None:
    """The cause, if the log itself gives it."""
    if cause := BY_CODE.get(run.code or 0) or BY_ENDING.get(run.ending or Ending.UNKNOWN):
        return cause
    return next((cause for words, cause in BY_REASON.items() if words in run.reason), None) if run.reason else None


class CauseFinder:
    """Hears of every start and interruption, and reports each interruption once, when its cause is concluded."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._new: list[Attempt] = []
        self._waiting: list[tuple[float, int, Attempt]] = []
        self._order = count()
        self._slots: OrderedDict[str, _Slot] = OrderedDict()
        self._machines: OrderedDict[str, _Machine] = OrderedDict()

    def recall(self, histories: Iterable[JobHistory]) -> None:
        """After a restart, goes through the stored runs in order to have the same evidence as before."""
        moments: list[tuple[float, bool, Attempt, float | None]] = []  # when, whether it is an end, the end before
        for history in histories:
            last_end = None
            for run in filter(None, (*history.runs, history.unsettled, history.running)):
                attempt = Attempt(history.job, run)
                if run.start is not None:
                    moments.append((run.start, False, attempt, last_end))
                if run.cause is not None and _is_for_inference(run):
                    moments.append((run.ended_at + WAIT_FOR_EVIDENCE, True, attempt, None))
                last_end = run.end
            self._new += (Attempt(history.job, run) for run in history.interruptions if run.cause is None)
        for _, is_end, attempt, last_end in sorted(moments, key=lambda moment: moment[:2]):
            if is_end:
                self._note_eviction(attempt)
            else:
                self._note_start(attempt, last_end)
        self._new.sort(key=lambda attempt: attempt.run.ended_at)

    def started(self, attempt: Attempt) -> None:
        """A start on a slot that was just vacated is evidence of preemption."""
        earlier = self._state.histories[attempt.job].runs
        self._note_start(attempt, earlier[-1].end if earlier else None)

    def _note_start(self, attempt: Attempt, last_end: float | None) -> None:
        job, run = attempt
        if run.machine is None or run.start is None:
            return
        long_ago = run.start - _STARTS_LAST
        slot = _recalled(self._slots, _place(run), _Slot)
        recent = slot.starts[-30:] if slot.starts and slot.starts[-1].time > long_ago else ()
        slot.starts = (*recent, _Start(run.start, job, last_end))
        machine = _recalled(self._machines, run.machine, _Machine)
        machine.runs.append(run)
        if len(machine.runs) > machine.tidy_at:
            machine.runs = [one for one in machine.runs if one.end is None or one.end > long_ago][-_MOST_RUNS:]
            machine.tidy_at = 2 * len(machine.runs) + 8

    def interrupted(self, attempt: Attempt) -> None:
        self._new.append(attempt)

    def next_deadline(self) -> float | None:
        """When `conclude` next has work."""
        if self._new:
            return self._new[0].run.end
        return self._waiting[0][0] if self._waiting else None

    def conclude(self, now: float) -> None:
        if self._new:
            for attempt in self._new:
                self._take(attempt, now)
            self._new.clear()
        while self._waiting and self._waiting[0][0] <= now:
            attempt = heapq.heappop(self._waiting)[2]
            self._report(attempt, self._infer(attempt), inferred=True)

    def _take(self, attempt: Attempt, now: float) -> None:
        run = attempt.run
        if cause := stated_cause(run):
            if cause == PREEMPTED and (successor := self._successor(attempt, WAIT_FOR_EVIDENCE)):
                run.successor = successor.job
            self._report(attempt, cause, inferred=False)
        elif run.ending is Ending.VANISHED:
            self._report(attempt, LOST_CONNECTION, inferred=True)
        elif run.code not in (None, UNSPECIFIED):
            self._report(attempt, UNKNOWN, inferred=False)
        elif self._successor(attempt, SEAMLESS):
            self._report(attempt, self._infer(attempt), inferred=True)
        else:
            # A log's clock may run ahead of ours.
            heapq.heappush(self._waiting, (min(run.ended_at, now) + WAIT_FOR_EVIDENCE, next(self._order), attempt))

    def _report(self, attempt: Attempt, cause: str, inferred: bool) -> None:
        attempt.run.cause, attempt.run.cause_inferred = cause, inferred and cause != UNKNOWN
        self._state.troubles_seen += cause == PREEMPTED
        self._state.news.interruptions.append(attempt)
        self._state.touch(attempt.job)

    def _infer(self, attempt: Attempt) -> str:
        run = attempt.run
        if run.code == UNSPECIFIED:
            successor = self._successor(attempt, WAIT_FOR_EVIDENCE)
            run.successor = successor.job if successor else None
            return PREEMPTED
        successor, before = self._note_eviction(attempt)
        alike = [taken_over for seconds, taken_over in before if same_age(run.seconds, seconds)]
        # A slot that ends runs of this age with nobody waiting to take over needs no preemptor to explain it.
        evicts_unprompted = alike.count(False) >= max(2, len(alike) / 3)
        if successor and not evicts_unprompted and not run.was_suspended:
            is_habit = any(taken_over for _, taken_over in before)
            if successor.time - run.ended_at <= SEAMLESS or is_habit or not self._ended_with_all_others(run):
                run.successor = successor.job
                return PREEMPTED
        if run.was_suspended or evicts_unprompted:
            return MACHINE_POLICY
        if self._ended_with_all_others(run):
            return MACHINE_EMPTIED
        return MACHINE_POLICY if self._is_usual_age(attempt) else UNKNOWN

    def _note_eviction(self, attempt: Attempt) -> tuple[_Start | None, _Evictions]:
        """Returns who took the slot over, and the slot's evictions before this one."""
        run = attempt.run
        slot = self._slots.get(_place(run)) or _Slot()
        successor = self._successor(attempt, PROMPT if run.slot else 2 * SEAMLESS)
        before, slot.evictions = slot.evictions, (*slot.evictions[-7:], (run.seconds, successor is not None))
        return successor, before

    def _successor(self, attempt: Attempt, within: float) -> _Start | None:
        """The next job on the slot, if it came that soon and was waiting already. Old logs name only the machine."""
        job, run = attempt
        slot = self._slots.get(_place(run))
        if slot is None or run.start is None:
            return None
        end = run.ended_at
        # Two shadows write these events, so the start can be logged first.
        earliest = end - SEAMLESS if run.slot else end
        for start in slot.starts:
            is_own = start.job == job and start.time == run.start
            if start.time >= max(earliest, run.start) and not is_own:
                was_waiting = start.job != job and (start.last_end is None or start.last_end <= end - 1)
                return start if was_waiting and start.time - end <= within else None
        return None

    def _ended_with_all_others(self, run: Run) -> bool:
        machine, end, together = self._machines.get(run.machine or ""), run.ended_at, 0
        for other in machine.runs if machine else ():
            if (other.start or 0) >= end or (other.end is not None and other.end < end - TOGETHER):
                continue
            if other.end is None or other.end > end + TOGETHER:
                return False
            together += other.ending is Ending.EVICTED
        return together > 1

    def _is_usual_age(self, attempt: Attempt) -> bool:
        """Whether the job's latest evictions, wherever they were, all came at the same age."""
        history, run = self._state.histories.get(attempt.job), attempt.run
        runs = history.runs[-10:] if history else ()
        evicted = [one for one in runs if one.ending is Ending.EVICTED and one.ended_at <= run.ended_at]
        latest = evicted[-SAME_AGE_RUNS:]
        return len(latest) == SAME_AGE_RUNS and all(
            one.start is not None and same_age(run.seconds, one.seconds) for one in latest
        )


def _is_for_inference(run: Run) -> bool:
    return run.code is None and run.ending is Ending.EVICTED and stated_cause(run) is None


def _place(run: Run) -> str:
    return run.slot or run.machine or ""


def _recalled(known: OrderedDict[str, _Known], name: str, kind: type[_Known]) -> _Known:
    """Glideins never reuse a name, so the places that have been quiet longest are forgotten."""
    if (found := known.get(name)) is not None:
        known.move_to_end(name)
        return found
    if len(known) >= _MOST_PLACES:
        known.popitem(last=False)
    return known.setdefault(name, kind())
