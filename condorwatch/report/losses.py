"""Where the running time went: by machine, by cause, and in the jobs that fared worst."""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

from condorwatch.core.model.events import JobId
from condorwatch.core.model.history import INTERRUPTIONS, Ending, JobHistory
from condorwatch.core.replay import Replay
from condorwatch.core.tracking.state import News

WORST_JOBS = 12


@dataclass(slots=True)
class Usage:
    attempts: int = 0
    interruptions: int = 0
    failed_starts: int = 0
    core_seconds: float = 0.0
    lost_core_seconds: float = 0.0


@dataclass(order=True)
class Ranked:
    has_finding: bool
    wasted: float
    troubles: int
    earliness: int  # settles ties, and keeps the rest from being compared
    history: JobHistory = field(compare=False)
    rules: list[str] = field(compare=False)


class Losses:
    """Hears a replay's news. It keeps a row for each machine and cause, and only the worst few jobs."""

    def __init__(self) -> None:
        self.by_machine: dict[str | None, Usage] = defaultdict(Usage)
        self.interruptions_by_cause: Counter[str] = Counter()
        self._worst: list[Ranked] = []
        self._rules: dict[JobId, dict[str, None]] = {}  # of the findings of jobs still in the queue
        self._arrivals = count()

    @property
    def worst(self) -> list[Ranked]:
        return sorted(self._worst, reverse=True)

    def hear(self, news: News, replay: Replay) -> None:
        for finding in news.opened:
            if finding.job:
                self._rules.setdefault(finding.job, {})[finding.rule] = None
        for _, run in news.ended:
            usage, core_seconds = self.by_machine[run.machine], run.core_seconds
            usage.attempts += 1
            usage.core_seconds += core_seconds
            if run.ending in INTERRUPTIONS:
                usage.interruptions += 1
                usage.lost_core_seconds += 0 if run.checkpointed else core_seconds
            elif run.ending is Ending.FAILED_START:
                usage.failed_starts += 1
        for _, run in news.interruptions:
            self.interruptions_by_cause[f"{run.cause} (inferred)" if run.cause_inferred else str(run.cause)] += 1
        for history in news.finished:
            self._rank(history, replay.now)

    def conclude(self, replay: Replay) -> None:
        for history in replay.engine.state.histories.values():
            if not history.finished:
                self._rank(history, replay.now)

    def _rank(self, history: JobHistory, now: float) -> None:
        rules = self._rules.pop(history.job, None)
        troubles = history.interruption_count + len(history.failed_starts) + len(history.holds)
        if not (rules or troubles):
            return
        wasted = history.lost_core_seconds + sum(run.core_seconds for run in history.runs if run.ending is Ending.HELD)
        if rules and (run := history.running) and run.start is not None:
            wasted += (now - run.start) * (run.cpus or 1)  # it may be a rerun that hangs
        ranked = Ranked(bool(rules), wasted, troubles, -next(self._arrivals), history, list(rules or ()))
        (heapq.heappush if len(self._worst) < WORST_JOBS else heapq.heappushpop)(self._worst, ranked)
