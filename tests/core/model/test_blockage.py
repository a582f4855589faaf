import pytest

from condorwatch.core.model.blockage import HIGHEST_PRIORITY, Precedence, Queued, find_blockage
from condorwatch.core.model.events import JobId

JOB = Queued(first=JobId(50, 10), precedence=Precedence(), autocluster=1)


def row(cluster=7, jobs=20, autocluster=2, rejected_at=200, **order):
    known = {"jobs": jobs, "autocluster": autocluster, "rejected_at": rejected_at}
    return Queued(first=JobId(cluster, 0), precedence=Precedence(**order), **known)


def behind(*rows):
    return find_blockage(JOB, 100, rows, limit=20, fit_nowhere={2})


@pytest.mark.parametrize(
    "ahead",
    [
        row(jobs=19),
        row(cluster=60),
        row(cluster=50),
        row(priority=-1),
        row(rejected_at=None),
        row(rejected_at=101),
        row(autocluster=1),
    ],
    ids=["too few", "later", "later in its cluster", "lower", "a backlog", "in its own cycle", "alike"],
)
def test_these_are_not_in_the_way(ahead):
    assert behind(ahead) is None


def test_one_rejection_speaks_for_all_nodes_of_a_dag():
    blockage = behind(row(1, jobs=1), *(row(node, jobs=1, rejected_at=None) for node in range(2, 21)))
    assert (blockage.jobs, blockage.clusters[:2], blockage.hopeless, blockage.cure) == (20, (1, 2), True, 1)


def test_the_cure_passes_the_unmatchable_jobs_and_no_more():
    assert behind(row(60, priority=500), row(jobs=5, autocluster=3, priority=900)).cure == 501


def test_jobs_that_wait_for_a_busy_slot_are_not_hopeless():
    assert not behind(row(jobs=19), row(autocluster=3)).hopeless


@pytest.mark.parametrize(
    "rows", [[row(priority=HIGHEST_PRIORITY)], [row(before=(1, 0))], [row(), row(autocluster=3, priority=9)]]
)
def test_no_priority_is_offered_that_would_not_help(rows):
    assert behind(*rows).cure is None
