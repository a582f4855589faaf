"""Jobs that match a free slot and do not start, though the negotiator runs cycles."""

from datetime import datetime

import pytest

from devpool.pool import static_slots, wait_for
from tests.conftest import NEWEST
from tests.integration.scenes import expression

CONFIG = """
mode = "enforce"
[rules.never_negotiated]
idle_for = "3s"
[rules.start_failures]
count = 2
"""
NOWHERE = "requirements = TARGET.SlotID == 99\n"
CLAIMS_DENIED = """
STARTD.DENY_DAEMON = *
STARTD.ALLOW_NEGOTIATOR = *
SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = False
SEC_USE_FAMILY_SESSION = False
"""


def explained(watcher, job, reason):
    def answer():
        waits = watcher.json("explain", job, user="alice")["waits_for"]
        return next((wait["summary"] for wait in waits if wait["reason"] == reason), None)

    return wait_for(answer, f"explain to give {reason} for job {job}")


def made(watcher):
    return [(action["job"], action["action"]) for action in watcher.actions() if action["result"] != "withheld"]


@pytest.mark.parametrize("version", NEWEST)
def test_jobs_behind_their_owners_unmatchable_ones_are_put_first(start_pool, watch, version):
    if version == "23":
        pytest.skip("this schedd offers all jobs")
    pool = start_pool(static_slots(3))
    blockers = pool.submit(NOWHERE + "priority = 7", queue="20")
    jobs = pool.submit("priority = -2", queue="3")
    cluster = int(blockers[0].partition(".")[0])
    watcher = watch(pool, CONFIG, started=False)
    assert f"behind 20 jobs of its owner's cluster {cluster} that no slot can run" in explained(
        watcher, jobs[2], "blocked"
    )

    watcher.start()

    for job in jobs:
        pool.wait_running(job)
    repair = watcher.wait_action(job=jobs[2], action="repair", result="done")
    assert f"cluster {cluster} that no slot can run" in repair["reason"]
    assert sorted(made(watcher)) == [(job, "repair") for job in jobs]
    assert [(pool.ad(job)["JobPrio"], pool.ad(job).get("NumHolds", 0)) for job in jobs] == [(8, 0)] * 3
    assert watcher.command("undo", str(repair["id"])).returncode == 0
    assert pool.ad(jobs[2])["JobPrio"] == -2


def test_a_slot_that_refuses_is_avoided_and_a_hidden_one_is_reported(start_pool, watch):
    refuses = "START = SlotID != 1 || TARGET.JobStatus =!= 2\nNEGOTIATOR_PRE_JOB_RANK = -SlotID\n"
    # A cycle that comes before slot 1 is free again would give the job slot 2 unaided.
    spaced = "NEGOTIATOR_MIN_INTERVAL = 2\nNEGOTIATOR_CYCLE_DELAY = 2\n"
    pool = start_pool(static_slots(3) + refuses + spaced + "NEGOTIATOR_SLOT_CONSTRAINT = SlotID != 3\n")
    (refused,) = pool.submit("requirements = TARGET.SlotID < 3")
    (hidden,) = pool.submit("requirements = TARGET.SlotID == 3", user="bob")
    watcher = watch(pool, CONFIG, started=False)
    assert "slot1@" in explained(watcher, refused, "activation_refused")

    watcher.start()

    pool.wait_running(refused)
    assert "SlotID" in expression(pool, refused, "Requirements")
    assert "refuses to start it" in watcher.wait_action(job=refused, action="avoid_machine", result="done")["reason"]
    if pool.multi_user:  # else the other job's matches are its owner's too
        finding = watcher.wait_finding(job=hidden, rule="never_negotiated", confidence="confirmed")
        assert finding["evidence"]["obstacle"] == "rejected"
    assert "NEGOTIATOR_SLOT_CONSTRAINT" in explained(watcher, hidden, "rejected")
    assert made(watcher) == [(refused, "avoid_machine")]


def test_a_denied_claim_is_named(start_pool, watch):
    pool = start_pool(static_slots(2) + CLAIMS_DENIED)
    (job,) = pool.submit()
    watcher = watch(pool, CONFIG)

    watcher.wait_finding(job=job, cause="matched, but the claim fails", confidence="confirmed")

    assert "no claim succeeds" in explained(watcher, job, "claim_fails")
    assert not made(watcher)


def test_routed_limited_and_newly_materialized_jobs_are_left_alone(start_pool, watch, version, needs_root):
    pool = start_pool(static_slots(5) + "GROUP_NAMES = ga\nGROUP_QUOTA_ga = 1\n", event_log=False)
    within_quota, past_quota = pool.submit("accounting_group = ga", user="carol", queue="2")
    pool.wait_running(within_quota)
    limited = {"alice": ("condor_userprio", "-setceil", "alice@pool.test", "1")}
    if version != "23":
        limited["bob"] = ("condor_qusers", "-edit", "bob@pool.test", "MaxJobsRunning=1")
    running = [pool.submit(user=user)[0] for user in limited]
    first = pool.submit(NOWHERE + "max_materialize = 1", user="carol", queue="2")[0]
    (routed,) = pool.submit(NOWHERE, user="carol")
    pool.run("condor_qedit", routed, "Managed", '"External"')
    for job, command in zip(running, limited.values(), strict=True):
        pool.wait_running(job)
        pool.run(*command)
    waiting = [pool.submit(user=user)[0] for user in limited]
    watcher = watch(pool, CONFIG + '[rules.unmatchable]\nidle_for = "4s"\n', started=False)
    for job in (*waiting, past_quota):
        explained(watcher, job, "owner_limit")
    watcher.start()
    watcher.wait_finding(job=first, rule="unmatchable")

    removed_at = int(pool.ad(first)["ServerTime"])
    pool.run("condor_rm", first)

    late = watcher.wait_finding(job=first.replace(".0", ".1"), rule="unmatchable")
    assert datetime.fromisoformat(late["time"]).timestamp() >= removed_at + 4
    assert [finding["job"] for finding in watcher.findings()] == [late["job"]]
    assert "job router" in explained(watcher, routed, "job_router")
    assert not watcher.actions()
