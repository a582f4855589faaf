"""Finds, for a sweep, the jobs beside a free slot that the schedd never gets to offer."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from classad2 import ClassAd

from condorwatch.classads.values import stated_whole
from condorwatch.core.model.blockage import Blockage, Queued, find_blockage
from condorwatch.pool import daemons
from condorwatch.pool.queue import offers


class Blockages:
    """It asks the schedd once, for the queues of these jobs' submitters. `fit_nowhere` has autoclusters."""

    def __init__(self, jobs: Sequence[ClassAd], limit: int | None, fit_nowhere: Collection[int]) -> None:
        self._limit = limit
        self._unmatchable = fit_nowhere
        self._queues: dict[str, list[Queued]] = defaultdict(list)
        if not (jobs and limit):
            return
        for row in daemons.query(offers.offered_for(jobs), offers.ATTRIBUTES, grouped=True):
            self._queues[offers.submitter_of(row).lower()].append(offers.queued(row))
        # A DAG has a row for each node, and only those of rejected autoclusters can be in the way.
        for rows in self._queues.values():
            rejected = {row.autocluster for row in rows if row.rejected_at}
            rows[:] = [row for row in rows if row.autocluster in rejected]

    def of(self, job: ClassAd, considered_at: float | None) -> Blockage | None:
        if not self._limit:
            return None
        queue = self._queues[offers.submitter_of(job).lower()]
        return find_blockage(
            offers.queued(job), unconsidered_since(job, considered_at), queue, self._limit, self._unmatchable
        )


def unconsidered_since(job: ClassAd, considered_at: float | None) -> float:
    dates = (stated_whole(job, name) or 0 for name in ("EnteredCurrentStatus", "JobMaterializeDate"))
    return max(*dates, considered_at or 0)
