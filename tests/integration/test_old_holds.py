"""Which holds are condorwatch's to end: new ones, for a limit that was really reached."""

import time

import pytest

from devpool.pool import wait_for
from tests.conftest import VERSIONS
from tests.integration.scenes import expression

POOL = """
use POLICY : Hold_If_Memory_Exceeded
OVERDUE = TARGET.Overdue =?= true && time() - JobStart > 2
use POLICY : Want_Hold_If(OVERDUE, 7, Job exceeded the 72 hour run time limit of the high-memory nodes)
MODIFY_REQUEST_EXPR_REQUESTMEMORY = RequestMemory
STARTER_UPDATE_INTERVAL = 1
"""
HUNGRY = "executable = $(JOB)\narguments = memory 80 80 3600\n"
ENFORCE = 'mode = "enforce"\n[rules.memory_hold]\n'


def held_for_memory(pool, seconds):
    """Returns a job whose hold is that old."""
    (job,) = pool.submit(HUNGRY)
    pool.wait_status(job, 5)
    held_at = pool.ad(job)["EnteredCurrentStatus"]
    wait_for(lambda: time.time() > held_at + seconds, "the hold to age")
    return job


def fate(watcher, job):
    def decided():
        return [one for one in watcher.actions(job=job) if one["result"] == "done" or one["withheld"] == "old_hold"]

    action = wait_for(decided, f"a decision about job {job}", every=1)[-1]
    return action["withheld"] or action["action"]


def is_untouched(pool, job):
    ad = pool.ad(job)
    return (ad["JobStatus"], ad["RequestMemory"], ad.get("ReleaseReason")) == (5, 64, None)


@pytest.mark.pool
@pytest.mark.parametrize("version", VERSIONS[-1:])
def test_a_hold_from_before_the_first_start_is_left_alone_but_not_one_during_a_restart(start_pool, watch):
    pool = start_pool(POOL)
    abandoned = held_for_memory(pool, seconds=2)

    watcher = watch(pool, ENFORCE)

    assert fate(watcher, abandoned) == "old_hold"
    assert watcher.findings(job=abandoned, rule="memory_hold")

    watcher.stop()
    during_restart = held_for_memory(pool, seconds=2)
    watcher.start()
    assert fate(watcher, during_restart) == "repair"
    assert is_untouched(pool, abandoned)

    watcher.reload(ENFORCE + "old_holds = true")
    watcher.wait_action(job=abandoned, action="repair", result="done")


@pytest.mark.pool
@pytest.mark.parametrize("version", VERSIONS[-1:])
def test_a_hold_from_observe_mode_or_past_max_age_is_left_alone(start_pool, watch):
    pool = start_pool(POOL)
    watcher = watch(pool, "")
    observed = held_for_memory(pool, seconds=2)
    watcher.wait_action(job=observed, result="would")

    watcher.reload(ENFORCE)

    (fresh,) = pool.submit(HUNGRY)
    assert [fate(watcher, job) for job in (observed, fresh)] == ["old_hold", "repair"]

    watcher.command("pause")
    watcher.reload(ENFORCE + 'max_age = "2s"')
    aged = held_for_memory(pool, seconds=3)
    watcher.command("resume")
    assert fate(watcher, aged) == "old_hold"
    assert [is_untouched(pool, job) for job in (observed, aged)] == [True, True]


def test_a_repair_needs_a_limit_that_was_reached_and_a_request_that_is_too_small(start_pool, watch):
    pool = start_pool(POOL)
    watcher = watch(pool, ENFORCE)
    (overdue,) = pool.submit("+Overdue = true")
    (growing,) = pool.submit(HUNGRY + "request_memory = ifThenElse(isUndefined(MemoryUsage), 64, 3 * MemoryUsage)")
    (hungry,) = pool.submit(HUNGRY)
    written = expression(pool, growing, "RequestMemory")

    assert [fate(watcher, job) for job in (growing, hungry)] == ["release", "repair"]
    assert expression(pool, growing, "RequestMemory") == written
    pool.wait_running(growing, after=1)

    wait_for(lambda: "NumHolds" in pool.ad(overdue), "the hold for its run time")
    watcher.wait_sweeps()
    assert not watcher.actions(job=overdue, result="done")
    assert not watcher.findings(job=overdue, rule="memory_hold", confidence="confirmed")
    assert is_untouched(pool, overdue)
    assert (pool.ad(overdue)["HoldReasonCode"], "high-memory" in pool.ad(overdue)["HoldReason"]) == (21, True)
