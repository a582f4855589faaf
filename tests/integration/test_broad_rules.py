"""A site's rule that matches nearly everything is a mistake, and a storm has one cause."""

import pytest

from devpool.pool import wait_for
from tests.conftest import VERSIONS

pytestmark = [pytest.mark.pool, pytest.mark.parametrize("version", VERSIONS[-1:])]

WAITING = "requirements = false\n"
REMOVE_ALL = """
mode = "enforce"
[safety]
allow = ["hold", "remove"]
[custom.narrow]
when = 'Unwanted =?= true'
steps = [{ action = "remove" }]
[custom.everything]
when = 'true'
steps = [{ action = "remove" }]
"""


def queue(pool, constraint="true"):
    return set(pool.run("condor_q", "-allusers", "-constraint", constraint, "-af:j", "Owner").split()[::2])


def open_breakers(watcher):
    return watcher.json("status")["daemon"]["breakers_open"]


def wait_stopped_or_done(watcher, rule):
    def decided():
        return [one for one in watcher.actions(rule=rule) if one["result"] == "done" or one["withheld"] == "breaker"]

    wait_for(decided, f"a decision about {rule}", every=1)
    watcher.wait_sweeps(2)


def test_a_rule_that_matches_most_of_the_queue_waits_for_the_admins_word(start_pool, watch, needs_root):
    pool = start_pool()
    jobs = {*pool.submit(WAITING, queue="41"), *pool.submit(WAITING, user="bob", queue="6")}
    on_purpose = set(pool.submit(WAITING, user="carol", queue="6"))
    pool.run("condor_hold", *on_purpose, user="carol")
    watcher = watch(pool, REMOVE_ALL)

    wait_stopped_or_done(watcher, "everything")
    assert queue(pool) == jobs | on_purpose
    assert open_breakers(watcher) == ["everything"]
    assert watcher.json("check")["matches"] == {"everything": 53, "narrow": 0}
    told = watcher.command("check")
    assert "53" in (told.stdout + told.stderr).replace(str(watcher.config_file), "")

    watcher.stop()
    watcher.start()
    (unwanted,) = pool.submit(WAITING + "+Unwanted = true")
    watcher.wait_action(job=unwanted, rule="narrow", result="done")
    watcher.wait_sweeps(2)
    assert (queue(pool), open_breakers(watcher)) == (jobs | on_purpose, ["everything"])

    watcher.reload(REMOVE_ALL + "may_match_most = true")
    wait_for(lambda: not queue(pool) & jobs, "the removals")
    watcher.wait_sweeps(2)
    assert queue(pool) == on_purpose
    assert {action["job"] for action in watcher.actions(withheld="deliberate_hold")} == on_purpose


def test_jobs_that_are_not_yet_materialized_count_as_matched(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool, REMOVE_ALL)
    (alone,) = pool.submit(WAITING)
    watcher.wait_action(job=alone, rule="everything", result="done")

    pool.submit(WAITING + "max_materialize = 2", queue="200")

    wait_for(lambda: {action["job"] for action in watcher.actions()} - {alone}, "a decision", every=1)
    watcher.wait_sweeps()
    assert queue(pool) == {"2.0", "2.1"}
    assert watcher.actions(job="2.0", withheld="breaker")
    assert open_breakers(watcher) == ["everything"]


def test_a_storm_is_one_cause_across_owners(start_pool, watch, needs_root):
    pool = start_pool()
    unrelated = {
        *pool.submit("request_memory = 100000", queue="15"),
        *pool.submit("requirements = TARGET.HasMatlab", user="bob", queue="15"),
    }
    watcher = watch(pool, 'mode = "enforce"\n[rules.unmatchable]\nidle_for = "2s"\nsteps = [{ action = "hold" }]')

    wait_for(lambda: queue(pool, "JobStatus == 5") == unrelated or open_breakers(watcher), "the holds", every=1)
    assert (open_breakers(watcher), watcher.actions(withheld="breaker")) == ([], [])

    for user in ("bob", "carol"):
        pool.submit("requirements = TARGET.HasFortran", user=user, queue="15")
    assert wait_for(lambda: open_breakers(watcher), "the breaker", every=1) == ["unmatchable"]
