import pytest

from devpool.pool import static_slots, wait_for
from tests.integration.scenes import SLOW_TO_DIE

NOT_CYCLING = "NEGOTIATOR_INTERVAL = 3600\nSCHEDD_INTERVAL = 300\n"
CONFIG = """
mode = "enforce"
[rules.never_negotiated]
idle_for = "4s"
"""


def negotiate(pool, job):
    """A cycle, by the one way that works on every version."""
    pool.run("condor_hold", job)
    pool.run("condor_release", job)


@pytest.mark.parametrize("account", ["root", "watcher"])
def test_a_job_edited_to_fit_a_free_slot_runs(start_pool, watch, version, needs_root, account):
    pool = start_pool(static_slots(2) + NOT_CYCLING)
    env = pool.authorize(account) if account != "root" else {}
    jobs = pool.submit("requirements = TARGET.SlotID == 99", queue="4")
    wait_for(lambda: "LastRejMatchTime" in pool.ad(jobs[0]), "the first cycle")
    watcher = watch(pool, CONFIG, user=account, env=env)
    watcher.wait_sweeps(6)
    assert not watcher.actions()

    pool.run("condor_qedit", jobs[1], "Requirements", "TARGET.SlotID == 1")

    pool.wait_running(jobs[1])
    last = watcher.wait_action(result="done", outcome="ran")
    must_nudge = version == "25" and account != "root"
    assert (last["job"], last["action"]) == (jobs[1], "nudge" if must_nudge else "reschedule")
    results = [action["result"] for action in watcher.actions() if action["action"] != "repair"]
    assert results == (["refused", "done"] if must_nudge else ["done"])
    assert [pool.ad(job).get("NumHolds", 0) for job in jobs] == [0, must_nudge, 0, 0]


def test_jobs_that_only_wait_are_left_alone(start_pool, watch):
    pool = start_pool(static_slots(4) + NOT_CYCLING + "LICENCE_LIMIT = 1\n")
    nudge_at_once = CONFIG + 'steps = [{ action = "nudge" }]\n'
    (busy, *behind_it) = pool.submit("requirements = TARGET.SlotID == 1", queue="3")
    (licensed, *limited) = pool.submit("requirements = TARGET.SlotID > 1\nconcurrency_limits = licence", queue="3")
    deferred = pool.submit("deferral_time = time() + 36000\ndeferral_prep_time = 1")
    hopeless = pool.submit("requirements = TARGET.SlotID == 99", queue="3")
    (starter,) = pool.submit("requirements = false")
    negotiate(pool, starter)
    pool.wait_running(busy)
    pool.wait_running(licensed)
    watcher = watch(pool, nudge_at_once)

    watcher.wait_sweeps(10)
    pool.reconfigure("MAX_JOBS_RUNNING = 2")
    wait_for(lambda: pool.run("condor_status", "-schedd", "-af", "MaxJobsRunning").strip() == "2", "the new limit")
    over_the_limit = pool.submit()
    watcher.wait_sweeps(12)

    waiting = [*behind_it, *limited, *deferred, *hopeless, *over_the_limit]
    assert [(pool.status(job), pool.ad(job).get("NumHolds", 0)) for job in waiting] == [(1, 0)] * len(waiting)
    assert watcher.metric("findings_total", rule="never_negotiated") == 0

    # The same daemon does act on a job that has no such reason to wait.
    pool.reconfigure("MAX_JOBS_RUNNING = 100")
    pool.wait_running(over_the_limit[0])
    pool.run("condor_qedit", hopeless[1], "Requirements", "true")
    pool.wait_running(hopeless[1])
    assert watcher.wait_action(job=hopeless[1], result="done")["action"] == "nudge"


def test_a_job_that_was_released_before_its_run_had_ended_is_nudged(start_pool, watch):
    pool = start_pool()
    (job,) = pool.submit(SLOW_TO_DIE + "job_max_vacate_time = 20")
    pool.wait_running(job)
    wait_for(lambda: pool.ad(job).get("StatsLifetimeStarter", 0) > 2, "the job to set its trap")
    negotiate(pool, job)
    wait_for(lambda: "RemoteHost" not in pool.ad(job), "the run to end")
    watcher = watch(pool, CONFIG + 'steps = [{ action = "nudge" }]\n', started=False)
    wait_for(lambda: "may overlook it" in watcher.command("explain", job).stdout, "the slot to be free", every=1)

    watcher.start()

    action = watcher.wait_action(job=job, action="nudge", result="done", outcome="ran")
    assert "released before its last run had ended" in action["reason"]
    assert pool.ad(job)["NumHolds"] == 2
