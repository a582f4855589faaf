"""Drains, rank preemption and cool-down, as real daemons log them."""

import pytest

from devpool.pool import static_slots, wait_for
from tests.conftest import EVERY_POOL, MIXED


@pytest.mark.parametrize("version", EVERY_POOL)
def test_a_drain_is_told_from_preemption(start_pool, watch, version):
    pool = start_pool(static_slots(3))
    watcher = watch(pool, "")
    jobs = pool.submit(queue="2") + pool.submit()
    for job in jobs:
        pool.wait_running(job)
    watcher.wait_sweeps()  # runs that end in the second of their start show no cause

    pool.run("condor_drain", "-quick", pool.run("condor_status", "-af", "Name").split()[0])

    cause = "drain" if version == "25" else "machine_emptied"
    wait_for(lambda: watcher.metric("interruptions_total") == 3, "the causes")
    assert watcher.metric("interruptions_total", cause=cause) == 3
    run = watcher.json("explain", jobs[0])["runs"][0]
    assert (run["cause"], run["inferred"]) == (cause, version != "25")


@pytest.mark.parametrize("version", MIXED)
def test_an_old_machines_evictions_are_preemptions_only_if_a_job_takes_over(start_pool, watch):
    policy = "RANK = TARGET.Urgent =?= true\nPREEMPT = TARGET.Doomed =?= true && time() - JobStart > 5\n"
    pool = start_pool(static_slots(2) + policy + "WANT_SUSPEND = False\nWANT_VACATE = True\n")
    watcher = watch(pool, "")
    once = "requirements = NumShadowStarts =?= undefined\n"
    (victim,) = pool.submit(once)
    pool.wait_running(victim)
    (doomed,) = pool.submit(
        once + "+Doomed = true\nshould_transfer_files = YES\nwhen_to_transfer_output = ON_EXIT_OR_EVICT"
    )
    wait_for(lambda: watcher.metric("interruptions_total") == 1, "the eviction by policy")

    slot = pool.ad(victim)["RemoteHost"]
    (urgent,) = pool.submit(f'+Urgent = true\nrequirements = TARGET.Name == "{slot}"')
    wait_for(lambda: watcher.metric("interruptions_total") == 2, "the preemption")

    told = [watcher.json("explain", job) for job in (doomed, victim)]
    runs = [(run["code"], run["cause"], run["preempted_by"]) for one in told for run in one["runs"]]
    assert runs == [(1005, "unknown", None), (1005, "preempted", urgent)]
    assert told[0]["lost_seconds"] > 0, "the output that its eviction sent is no checkpoint"


def test_a_thrash_by_rank_is_told_from_one_by_priority(start_pool, watch):
    pool = start_pool(static_slots(1) + "RANK = TARGET.ClusterId\nPREEMPTION_REQUIREMENTS = False\n")
    watcher = watch(pool, '[rules.preemption_thrash]\ncount = 3\nwindow = "10m"')

    def preempt_and_look():
        pool.wait_running(*pool.submit())
        return watcher.findings(rule="preemption_thrash")

    wait_for(preempt_and_look, "the thrash", timeout=200)
    watcher.wait_sweeps(12)  # the diagnosis must outlast a lull

    (finding,) = watcher.findings(rule="preemption_thrash")
    assert (finding["evidence"]["kind"], "TARGET.ClusterId" in finding["summary"]) == ("rank", True)


def test_a_job_that_cools_down_is_said_to(start_pool, watch):
    pool = start_pool("SYSTEM_ON_VACATE_COOL_DOWN = 3600\n")
    watcher = watch(pool, 'mode = "enforce"\n[rules.never_negotiated]\nidle_for = "1s"')
    (job,) = pool.submit()
    pool.wait_running(job)
    pool.run("condor_vacate", "-fast")
    wait_for(lambda: "JobCoolDownExpiration" in pool.ad(job), "the cool-down")
    watcher.wait_sweeps(5)

    assert [wait["reason"] for wait in watcher.json("explain", job)["waits_for"]] == ["cool_down"]
    assert not watcher.metric("findings_total", rule="never_negotiated")
