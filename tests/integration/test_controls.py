import json

from devpool.pool import wait_for
from tests.integration.scenes import NEVER_RERUN, evict, expression

EDIT = """
[[overrides]]
constraint = 'Edit =?= true'
rules.repeated_evictions.steps = [
    { action = "edit", attribute = "Requirements", value = "TARGET.Memory > 1" },
    { action = "edit", attribute = "Note", value = '"a \\\\ b"' },
    { action = "edit", attribute = "ImageSize", value = 1234567 },
]
"""
AWKWARD = '+Edit = true\nrequirements = !regexp("^é\\d+$", Name) && Name != "a\\"b"'


def test_a_pause_stops_acting_until_it_ends_or_expires(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool, NEVER_RERUN)
    first, second = pool.submit(queue="2")

    assert watcher.command("pause", "--reason", "network work\x1b[2J", "--for", "1h").returncode == 0
    evict(pool, first)
    assert watcher.wait_action(job=first)["withheld"] == "paused"
    assert (watcher.metric("paused"), "NumHolds" in pool.ad(first)) == (1, False)
    assert "network work\\x1b[2J" in watcher.command("status").stdout
    watcher.command("resume")
    pool.wait_status(first, 5)

    watcher.command("pause", "--for", "5s")
    evict(pool, second)
    pool.wait_status(second, 5)
    assert watcher.json("status")["pause"] is None


def test_undo_restores_exactly_and_refuses_what_someone_has_changed(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool, NEVER_RERUN + EDIT)
    held, held_again = pool.submit(queue="2")
    edited, changed = pool.submit(AWKWARD, queue="2")
    original = expression(pool, edited, "Requirements")
    evict(pool, held, held_again, edited, changed)
    wait_for(lambda: len(watcher.actions(result="done")) == 8, "all steps", every=1)
    assert expression(pool, edited, "Requirements") == "TARGET.Memory > 1"
    pool.run("condor_qedit", changed, "Requirements", "TARGET.Memory > 2")
    pool.run("condor_release", held_again)
    pool.run("condor_hold", held_again, user="alice")

    number = str(watcher.actions(job=held, result="done")[0]["id"])
    assert watcher.json("undo", number, "--dry-run")["actions"][0]["result"] == "would"
    assert pool.status(held) == 5
    assert watcher.json("undo", number)["actions"][0]["result"] == "done"
    assert "already" in watcher.command("undo", number).stderr
    done = watcher.command("undo", "--rule", "repeated_evictions", "--since", "1h", "--json")

    refused = {action["job"] for action in json.loads(done.stdout)["actions"] if action["result"] == "refused"}
    assert (done.returncode, refused - {edited}) == (1, {changed, held_again})
    watcher.wait_sweeps()
    assert (expression(pool, edited, "Requirements"), expression(pool, edited, "Note")) == (original, "undefined")
    assert expression(pool, changed, "Requirements") == "TARGET.Memory > 2"
    assert (pool.status(held) != 5, pool.status(held_again)) == (True, 5)
    holds = next(remedy for remedy in watcher.json("history")["remedies"] if remedy["action"] == "hold")
    assert (holds["done"], holds["worked"]) == (2, 0)


def test_anyone_can_look_but_only_the_admin_can_change_the_state(start_pool, watch, needs_root):
    pool = start_pool()
    watcher = watch(pool, NEVER_RERUN, user="watcher", env=pool.authorize("watcher"))
    (job,) = pool.submit()
    evict(pool, job)
    number = str(watcher.wait_action(job=job, result="done")["id"])

    for _ in ("while it runs", "after it has stopped"):
        assert watcher.json("status", "--owner", "alice", user="bob")["findings"][0]["job"] == job
        assert watcher.json("history", "--owner", "bob", user="bob")["actions"] == []
        for command in (["pause"], ["resume"], ["undo", number]):
            done = watcher.command(*command, user="alice")
            assert (done.returncode, "only the admin" in done.stderr) == (1, True)
        watcher.stop()
    assert watcher.command("pause", user="root").returncode == 0
    watcher.start()
    assert watcher.metric("paused") == 1


def test_our_own_vacate_is_no_interruption_and_a_ladder_can_release_its_hold(start_pool, watch):
    pool = start_pool()
    steps = '[{ action = "vacate" }, { action = "hold", after = "3s" }, { action = "release", after = "5s" }]'
    watcher = watch(pool, NEVER_RERUN.replace('[{ action = "hold" }]', steps))
    (job,) = pool.submit()

    evict(pool, job)

    watcher.wait_action(action="release", result="done", outcome="ran")
    assert [action["action"] for action in watcher.actions(result="done")] == ["vacate", "hold", "release"]
    wait_for(lambda: watcher.metric("interruptions_total"), "the one interruption")
    watcher.wait_sweeps()
    assert (watcher.metric("interruptions_total"), pool.status(job)) == (1, 2)


def test_many_alike_jobs_are_held_in_one_batch_and_read_as_one_line(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool, NEVER_RERUN)
    # A job that restarts is read afresh, and so can be held a round before the others.
    *jobs, spared = pool.submit("requirements = NumShadowStarts =?= undefined || JobStatus == 2", queue="9")
    watcher.command("pause")
    evict(pool, *jobs)
    wait_for(lambda: len(watcher.findings()) == 8, "all findings", every=1)

    watcher.command("resume")

    wait_for(lambda: len(watcher.actions(result="done")) == 8, "all holds", every=1)
    assert {pool.ad(job)["HoldReason"][:45] for job in jobs} == {"condorwatch: repeated_evictions: Interrupted,"}
    assert pool.status(spared) != 5
    assert watcher.command("status").stdout.count("repeated_evictions") == 1
    assert "8 jobs" in watcher.command("history").stdout
    assert any(line.get("count", 0) > 5 and line.get("result") == "done" for line in watcher.log())
