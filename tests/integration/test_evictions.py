import pytest

from devpool.pool import static_slots, wait_for
from tests.integration.scenes import NEVER_RERUN, SLOW_TO_DIE, evict, expression, hold_and_release_at_once

PER_USER = """
[safety]
allow = ["hold", "remove"]

[[overrides]]
name = "alice-cannot-rerun"
owners = ["alice"]
mode = "enforce"
rules.repeated_evictions = { count = 1, steps = [{ action = "hold" }] }

[[overrides]]
owners = ["b*"]
mode = "enforce"
rules.repeated_evictions = { count = 1, steps = [{ action = "remove" }] }
"""


@pytest.mark.parametrize("account", ["root", "watcher"])
def test_each_user_gets_their_own_rule(start_pool, watch, needs_root, account):
    pool = start_pool()
    watcher = watch(pool, PER_USER, user=account, env=pool.authorize(account) if account != "root" else {})
    (alices,), (bobs,), (carols,) = (pool.submit(user=user) for user in ("alice", "bob", "carol"))

    evict(pool, alices, bobs, carols)

    pool.wait_status(alices, 5)
    pool.wait_status(bobs, None)
    pool.wait_running(carols, after=1)
    watcher.wait_sweeps()
    assert pool.status(carols) == 2
    assert pool.ad(alices)["HoldReason"].startswith("condorwatch: repeated_evictions: Interrupted 1 time")
    done = {(action["job"], action["action"], action["result"]) for action in watcher.actions()}
    assert {entry for entry in done if entry[2] != "withheld"} == {(alices, "hold", "done"), (bobs, "remove", "done")}
    assert watcher.metric("actions_total", action="hold", result="done") == 1
    wait_for(lambda: watcher.metric("interruptions_total") == 3, "three interruptions, and none for our own hold")
    assert watcher.stop() == 0


def test_holds_releases_and_retries_are_not_evictions(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool, NEVER_RERUN)
    patient, hasty, evicted = pool.submit(queue="3")
    (slow,) = pool.submit(SLOW_TO_DIE)
    (retried,) = pool.submit("arguments = 1\non_exit_remove = NumJobCompletions > 1")
    for job in (patient, hasty, slow):
        pool.wait_running(job)

    pool.run("condor_hold", patient, user="alice")
    hold_and_release_at_once(pool, hasty, slow)
    watcher.wait_sweeps()
    pool.release_job(patient, user="alice")
    for job in (patient, hasty, slow):
        pool.wait_running(job, after=1)
    pool.wait_status(retried, None)
    evict(pool, evicted)

    pool.wait_status(evicted, 5)
    watcher.wait_sweeps()
    assert [pool.status(job) for job in (patient, hasty, slow)] == [2, 2, 2]
    assert {action["job"] for action in watcher.actions()} == {evicted}

    pool.release_job(evicted, user="alice")
    starts = pool.wait_running(evicted, after=pool.ad(evicted)["NumShadowStarts"] - 1)
    watcher.wait_sweeps()
    assert (pool.status(evicted), pool.ad(evicted)["NumShadowStarts"]) == (2, starts)
    evict(pool, evicted)
    wait_for(lambda: pool.ad(evicted)["NumHolds"] == 2, "a second hold, for the new eviction")


def test_owners_steer_from_the_submit_file_and_admins_by_group_or_constraint(start_pool, watch):
    pool = start_pool()
    config = """
        mode = "enforce"
        [[overrides]]
        constraint = 'Project == "fragile"'
        rules.repeated_evictions = { count = 1, steps = [{ action = "hold" }] }
        [[overrides]]
        groups = ["group_prod.*"]
        exempt = true
    """
    watcher = watch(pool, config)
    fragile = '+Kind = "fragile"\n+Project = Kind\n'
    (profiled,) = pool.submit('+CondorwatchProfile = "no-rerun"')
    (selected,) = pool.submit(fragile)
    (ignored,) = pool.submit(fragile + "+CondorwatchIgnore = true")
    (exempt,) = pool.submit(fragile + "accounting_group = group_prod")
    (deleted_if_held,) = pool.submit(fragile + "periodic_remove = JobStatus == 5")

    evict(pool, profiled, selected, ignored, exempt, deleted_if_held)

    pool.wait_status(profiled, 5)
    pool.wait_status(selected, 5)
    for job, why in {ignored: "exempt", exempt: "exempt", deleted_if_held: "hold_would_remove"}.items():
        assert watcher.wait_action(job=job)["withheld"] == why
        assert "NumHolds" not in pool.ad(job)


def test_observe_mode_leaves_the_queue_alone_until_enforce_is_turned_on(start_pool, watch):
    pool = start_pool()
    observing = NEVER_RERUN.replace('mode = "enforce"', "")
    watchers = [watch(pool, observing), watch(pool, NEVER_RERUN, "--dry-run")]
    (job,) = pool.submit()

    evict(pool, job)

    for watcher in watchers:
        assert watcher.wait_action(job=job)["result"] == "would"
        assert watcher.metric("enforcing") == 0
        watcher.wait_sweeps()
    assert "NumHolds" not in pool.ad(job)
    assert not any(line.startswith(("012", "033")) for line in pool.event_log.read_text().splitlines())
    watchers[0].reload(NEVER_RERUN)
    pool.wait_status(job, 5)


def test_a_missing_right_is_refused(start_pool, watch, needs_root):
    pool = start_pool()
    config = (
        NEVER_RERUN
        + """
        [[overrides]]
        owners = ["bob"]
        rules.repeated_evictions.steps = [{ action = "edit", attribute = "Note", value = "1" }]
    """
    )
    watcher = watch(pool, config, user="watcher", env=pool.authorize("watcher", super_user=False))
    jobs = pool.submit() + pool.submit(user="bob")

    evict(pool, *jobs)

    for job in jobs:
        assert "QUEUE_SUPER_USERS" in watcher.wait_action(job=job, result="refused")["reason"]
        assert not {"NumHolds", "Note"} & pool.ad(job).keys()
    assert not watcher.actions(result="done")


def test_a_job_is_steered_off_an_evicting_slot_but_never_off_its_last(start_pool, watch):
    evicting = "WANT_SUSPEND = False\nPREEMPT = SlotID <= 2 && time() - EnteredCurrentActivity > 2\n"
    pool = start_pool(static_slots(3) + evicting + "NEGOTIATOR_PRE_JOB_RANK = 0\nRANK = 0\n")
    config = """
        mode = "enforce"
        [rules.repeated_evictions]
        count = 2
        steps = [{ action = "avoid_machine", expires = "1h" }]
    """
    watcher = watch(pool, config)
    (occupant,) = pool.submit("requirements = TARGET.SlotID == 3")
    pool.wait_running(occupant)
    (steered,) = pool.submit('requirements = TARGET.SlotID != 2 && !regexp("^é\\d", Name)\nrank = -TARGET.SlotID')
    (cornered,) = pool.submit("requirements = TARGET.SlotID == 2")
    before = expression(pool, steered, "Requirements")

    watcher.wait_action(job=steered, result="done")
    pool.run("condor_rm", occupant)
    wait_for(lambda: pool.ad(steered).get("RemoteHost", "").startswith("slot3@"), "a run on the good slot")

    after = expression(pool, steered, "Requirements")
    assert after.startswith(f"({before}) && (time() > ")
    action = watcher.wait_action(job=steered, result="done", outcome="ran")
    assert action["edits"] == [{"attribute": "Requirements", "old": before, "new": after}]
    assert "last matching slot" in watcher.wait_action(job=cornered, withheld="no_remedy")["reason"]
    assert "time()" not in expression(pool, cornered, "Requirements")
