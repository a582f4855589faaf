"""A machine that is away is not gone, and a job that can match again is not left held."""

import pytest

from devpool.pool import wait_for
from tests.conftest import VERSIONS
from tests.integration.extra_daemons import BIG_MACHINE, switch_big_machine, wait_for_big_machine

pytestmark = [pytest.mark.pool, pytest.mark.parametrize("version", VERSIONS[-1:])]

HOLD_UNMATCHABLE = """
mode = "enforce"
[rules.unmatchable]
idle_for = "2s"
steps = [{ action = "hold" }]
"""


def names_the_absent_machine(text):
    return all(words in " ".join(text.split()) for words in ("waits for", "big1", "absent since"))


def test_a_job_waits_for_the_only_big_machine_while_that_is_off(start_pool, watch):
    pool = start_pool(BIG_MACHINE)
    wait_for_big_machine(pool)
    watcher = watch(pool, HOLD_UNMATCHABLE)
    watcher.wait_sweeps()

    switch_big_machine(pool, on=False)
    (big,) = pool.submit("request_memory = 8000")

    for _ in ("as it saw the machine go", "after a restart"):
        (too_big,) = pool.submit("request_memory = 100000")
        pool.wait_status(too_big, 5)
        finding = watcher.wait_finding(job=big, rule="unmatchable")
        assert (finding["confidence"], "NumHolds" in pool.ad(big)) == ("suspected", False)
        assert names_the_absent_machine(finding["summary"])
        watcher.stop()
        watcher.start()
    assert names_the_absent_machine(watcher.command("explain", big, user="alice").stdout)
    assert "RequestMemory" not in str(watcher.json("explain", big, user="alice")["suggestions"])

    for told in (pool.ad(too_big)["HoldReason"], " ".join(watcher.command("explain", too_big).stdout.split())):
        assert "the largest slot has 16384 MB, on big1.test, absent since" in told
        assert "lower requestmemory" not in told.lower()

    pool.reconfigure("STARTD2.START = false")
    switch_big_machine(pool, on=True)
    wait_for(lambda: "refuses every job" in str(watcher.json("status")), "the closed slot to be named", every=1)
    watcher.wait_sweeps()
    assert watcher.wait_finding(job=big, rule="unmatchable")["confidence"] == "suspected"

    switch_big_machine(pool, on=False)
    pool.reconfigure("STARTD2.START = true")
    switch_big_machine(pool, on=True)
    pool.wait_running(big)
    assert "NumHolds" not in pool.ad(big)


def test_only_the_hold_of_unmatchable_ends_by_itself_and_only_when_a_slot_fits(start_pool, watch):
    pool = start_pool()
    ban = '[custom.ban]\nwhen = "Banned =?= true"\nsteps = [{ action = "hold" }]'
    watcher = watch(pool, HOLD_UNMATCHABLE + ban)
    (mended,) = pool.submit("requirements = TARGET.HasMatlab")
    (hopeless,) = pool.submit("requirements = TARGET.HasFortran")
    (banned,) = pool.submit("+Banned = true")
    for job in (mended, hopeless, banned):
        pool.wait_status(job, 5)

    pool.run("condor_qedit", banned, "Banned", "false")
    pool.reconfigure("HasMatlab = true\nSTARTD_ATTRS = $(STARTD_ATTRS) HasMatlab")

    wait_for(lambda: "true" in pool.run("condor_status", "-af", "HasMatlab"), "the slot to change")
    wait_for(lambda: watcher.actions(job=mended, action="release", result="done"), "the release", 30, every=1)
    pool.wait_running(mended)
    watcher.wait_sweeps()
    assert [(pool.status(job), pool.ad(job)["NumHolds"]) for job in (hopeless, banned)] == [(5, 1), (5, 1)]
