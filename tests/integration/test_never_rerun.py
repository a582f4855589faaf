import pytest

from devpool.pool import wait_for
from tests.conftest import NEWEST
from tests.integration.scenes import NEVER_RERUN, evict

TRANSFER = "executable = /bin/sh\nshould_transfer_files = YES\n"


def test_only_a_real_checkpoint_lets_a_job_run_again(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool, NEVER_RERUN)
    (saving,) = pool.submit(
        TRANSFER + "arguments = \"-c 'date > f; exec sleep 3600'\"\nwhen_to_transfer_output = ON_EXIT_OR_EVICT"
    )
    (checkpointing,) = pool.submit(TRANSFER + "arguments = \"-c 'sleep 2; exit 85'\"\ncheckpoint_exit_code = 85")
    wait_for(lambda: "CheckpointNumber" in pool.ad(checkpointing), "a checkpoint")

    evict(pool, saving, checkpointing)

    pool.wait_status(saving, 5)
    pool.wait_running(checkpointing, after=1)
    watcher.wait_sweeps()
    assert [action["job"] for action in watcher.actions(result="done")] == [saving]


def test_a_profile_removes_where_that_is_allowed_and_its_owner_hears_when_it_does_not(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool, 'mode = "enforce"')
    profiles = ('"no-rerun-remove"', '"no-rerun-remove"', '"norerun"', "no-rerun", '"no-rerun"')
    held, removed, misspelt, unquoted, fine = (pool.submit(f"+CondorwatchProfile = {one}")[0] for one in profiles)

    assert 'write +CondorwatchProfile = "no-rerun"' in watcher.wait_finding(job=misspelt)["summary"]
    assert "lacks its quotes" in watcher.wait_finding(job=unquoted)["summary"]
    assert not watcher.findings(job=fine)
    evict(pool, held)
    pool.wait_status(held, 5)
    assert "safety.allow lacks remove" in pool.ad(held)["HoldReason"]

    watcher.reload('mode = "enforce"\n[safety]\nallow = ["hold", "remove"]')
    evict(pool, removed)
    pool.wait_status(removed, None)


@pytest.mark.parametrize("version", NEWEST)
def test_an_urgent_hold_overtakes_a_backlog_of_edits(start_pool, watch):
    pool = start_pool()
    backlog = """
        [custom.slow]
        when = "Slow =?= true"
        may_match_most = true
        steps = [{ action = "edit", attribute = "Note", value = 1 }]
        [safety]
        budget = { actions = 600, per_owner = 600 }
    """
    watcher = watch(pool, NEVER_RERUN + backlog)
    (urgent,) = pool.submit()
    pool.wait_running(urgent)
    pool.submit("+Slow = true\nrequirements = false", queue="700")
    wait_for(lambda: pool.run("condor_q", "-allusers", "-const", "Note == 1", "-af", "ProcId"), "the first edit")

    evict(pool, urgent)

    pool.wait_status(urgent, 5)
    hold = watcher.wait_action(job=urgent, result="done")
    wait_for(lambda: any(edit["id"] > hold["id"] for edit in watcher.actions(result="done")), "a later edit", every=1)
