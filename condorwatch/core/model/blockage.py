"""A schedd that offers only a submitter's first jobs in each cycle never gets past those that keep being rejected."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from condorwatch.core.model.events import JobId

HIGHEST_PRIORITY = 2**31 - 1
SAME_CYCLE = 2  # seconds between the stamps of one submitter's jobs


class Precedence(NamedTuple):
    """The schedd offers the greatest first, and among equals the lowest job id."""

    before: tuple[int, int] = (0, 0)  # PreJobPrio1 and 2
    priority: int = 0  # JobPrio
    after: tuple[int, int] = (0, 0)  # PostJobPrio1 and 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Queued:
    """One or more idle jobs of one cluster and autocluster."""

    first: JobId
    jobs: int = 1
    precedence: Precedence
    autocluster: int | None = None
    rejected_at: float | None = None

    def jobs_ahead_of(self, other: "Queued") -> int:
        if self.precedence != other.precedence:
            return self.jobs if self.precedence > other.precedence else 0
        if self.first.cluster != other.first.cluster:
            return self.jobs if self.first < other.first else 0
        return max(0, min(self.jobs, other.first.proc - self.first.proc))


@dataclass(frozen=True, slots=True, kw_only=True)
class Blockage:
    limit: int  # of the jobs offered in a cycle
    jobs: int  # ahead of this one, and rejected
    clusters: tuple[int, ...]  # theirs, the largest first
    priority: int  # the job's own
    hopeless: bool  # enough of them to block it fit no slot at all, so waiting will not end it
    cure: int | None  # a JobPrio that takes the job past them


def find_blockage(
    job: Queued, since: float, queue: Sequence[Queued], limit: int, fit_nowhere: Collection[int] = ()
) -> Blockage | None:
    """`queue` is its submitter's, and `fit_nowhere` has autoclusters. It has not been considered `since` then."""
    # Jobs ahead that get slots are only a backlog. A rejection is stamped on one job, for its whole autocluster.
    rejected = {row.autocluster for row in queue if (row.rejected_at or 0) > since + SAME_CYCLE}
    rejected -= {None, job.autocluster}
    ahead = [(row, count) for row in queue if row.autocluster in rejected and (count := row.jobs_ahead_of(job))]
    if _total(ahead) < limit:
        return None
    for_good = [(row, count) for row, count in ahead if row.autocluster in fit_nowhere]
    is_hopeless = _total(for_good) >= limit
    blockers = for_good if is_hopeless else ahead
    clusters = Counter[int]()
    for row, count in blockers:
        clusters[row.first.cluster] += count
    raised = job.precedence._replace(priority=max(row.precedence.priority for row, _ in blockers) + 1)
    still_ahead = sum(count for row, count in ahead if row.precedence >= raised)
    helps = still_ahead < limit and job.precedence.priority < raised.priority <= HIGHEST_PRIORITY
    return Blockage(
        limit=limit,
        jobs=_total(blockers),
        clusters=tuple(sorted(clusters, key=lambda cluster: (-clusters[cluster], cluster))),
        priority=job.precedence.priority,
        hopeless=is_hopeless,
        cure=raised.priority if helps else None,
    )


def _total(rows: Sequence[tuple[Queued, int]]) -> int:
    return sum(count for _, count in rows)
