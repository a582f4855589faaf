"""`explain`, `reschedule` and the three rules about matching and preemption, against real daemons."""

import json
import os

from devpool.pool import static_slots, wait_for

IDLE = 1


def slot_type(number, resources, count, divisible=False):
    return (
        f"SLOT_TYPE_{number} = {resources},disk=5%\nSLOT_TYPE_{number}_PARTITIONABLE = {divisible}\n"
        f"NUM_SLOTS_TYPE_{number} = {count}\n"
    )


MISMATCH = (
    slot_type(1, "cpus=1,memory=256", 3)
    + slot_type(2, "cpus=1,memory=503", 4)
    + slot_type(3, "cpus=2,memory=1024", 1, divisible=True)
    + """
Flavor = ifThenElse(SlotID <= 3, "linux", ifThenElse(SlotID <= 7, "windows", "big"))
STARTD_ATTRS = $(STARTD_ATTRS) Flavor
PHYSICS = TARGET.Department == "physics"
DESKTOP = ifThenElse(SlotID == 6 || SlotID == 7, KeyboardIdle < 0, true)
START = ifThenElse(SlotID == 4 || SlotID == 5, $(PHYSICS), $(DESKTOP))
LICENCE_LIMIT = 0
"""
)
THRASH = (
    static_slots(4)
    + """
RANK = ifThenElse(TARGET.TIER =?= "High", 100, 10)
PREEMPTION_REQUIREMENTS = (time() - EnteredCurrentState) <= 600 && MY.Rank < TARGET.Rank
PRIORITY_HALFLIFE = 1
PREEMPT = False
"""
)
EVICTING = (
    static_slots(4)
    + """
WANT_SUSPEND = False
PREEMPT = SlotID <= 2 && (time() - EnteredCurrentActivity) > 2
NEGOTIATOR_PRE_JOB_RANK = 0
RANK = 0
"""
)
NOT_CYCLING = static_slots(2) + "NEGOTIATOR_INTERVAL = 3600\nSCHEDD_INTERVAL = 300\n"


def replayed(cli, pool, watcher):
    done = cli("replay", pool.event_log, "--config", watcher.config_file, "--json")
    return [finding["rule"] for finding in json.loads(done.stdout)["findings"]]


def test_mismatches_are_explained_to_their_owner_and_found_by_the_daemon(start_pool, watch):
    pool = start_pool(MISMATCH)
    (filler,) = pool.submit('request_cpus = 2\nrequirements = TARGET.Flavor == "big"')
    pool.wait_running(filler)
    two_sided, undefined, conflicting, waiting, too_large, deferred, limited = (
        pool.submit(lines)[0]
        for lines in (
            'requirements = TARGET.Flavor == "windows"',
            'requirements = TARGET.Flavor == "linux" && TARGET.HasMatlab',
            'requirements = TARGET.Flavor == "linux" && TARGET.Memory > 500',
            'request_cpus = 2\nrequirements = TARGET.Flavor == "big"',
            'request_cpus = 3\nrequirements = TARGET.Flavor == "big"',
            "deferral_time = time() + 36000\ndeferral_prep_time = 1",
            "concurrency_limits = licence",
        )
    )
    wait_for(lambda: pool.run("condor_status", "-constraint", "Cpus == 0", "-af", "Name"), "the big slot to fill")
    wait_for(lambda: "concurrency" in pool.ad(limited).get("LastRejMatchReason", ""), "the limit to be met")
    watcher = watch(pool, '[rules.unmatchable]\nidle_for = "1s"', started=False)

    def explain(job):
        return watcher.json("explain", job, user="alice")

    page = watcher.command("explain", two_sided, user="alice").stdout
    assert 'TARGET.Department == "physics"' in page
    assert "The job lacks Department" in page
    assert "for now only" in page
    (wait,) = explain(waiting)["waits_for"]
    assert (wait["reason"], "has priority" in wait["summary"]) == ("priority", True)
    assert [wait["reason"] for wait in explain(limited)["waits_for"]] == ["concurrency_limit"]
    later = explain(deferred)
    assert ("deferred" in later["verdict"], later["suggestions"]) == (True, [])

    watcher.start()
    wait_for(lambda: len(watcher.findings(rule="unmatchable")) >= 3, "the hopeless jobs to be found", every=1)
    assert {finding["job"] for finding in watcher.findings(rule="unmatchable")} == {undefined, conflicting, too_large}
    told = explain(too_large)
    assert [finding["rule"] for finding in told["findings"]] == ["unmatchable"]
    assert told["match"]["oversized"][0]["largest"] == 2
    assert told["settings"]["unmatchable.idle_for"] == {"value": "1s", "origin": str(watcher.config_file)}

    (command,) = (line for line in page.splitlines() if "condor_qedit" in line and "Department" in line)
    pool.run("sh", "-c", command, user="alice")
    pool.wait_running(two_sided)


def test_a_finished_job_is_explained_from_its_log_or_the_history_alone(start_pool, watch):
    pool = start_pool(static_slots(2) + "MAX_JOBS_RUNNING = 1", event_log=False)
    (logged,) = pool.submit("log = job.log")
    first = pool.wait_running(logged)
    pool.run("condor_vacate_job", "-fast", logged, user="alice")
    pool.wait_running(logged, after=first)
    (unlogged,) = pool.submit("executable = /bin/false")
    watcher = watch(pool, "", started=False)
    assert watcher.json("explain", unlogged, user="alice")["waits_for"][0]["reason"] == "max_jobs_running"
    pool.run("condor_rm", logged, user="alice")
    pool.wait_status(logged, None)
    pool.wait_status(unlogged, None)

    removed = watcher.json("explain", logged, user="alice")
    assert [(run["ending"], run["cause"]) for run in removed["runs"]] == [("evicted", "vacated"), ("removed", None)]
    assert (removed["status"], removed["match"]) == ("removed", {})
    failed = watcher.json("explain", unlogged, user="alice")
    assert (failed["status"], [run["exit_code"] for run in failed["runs"]]) == ("completed", [1])
    unknown = watcher.command("explain", "99.0", user="alice")
    assert (unknown.returncode, "neither in the queue nor" in unknown.stderr) == (1, True)


def test_a_thrash_is_one_finding_that_names_the_trap(start_pool, watch, cli, needs_root):
    pool = start_pool(THRASH)
    watcher = watch(pool, 'mode = "enforce"\n[rules.preemption_thrash]\ncount = 6\nwindow = "5m"')
    for user in ("alice", "bob", "carol"):
        pool.submit('+TIER = "Normal"\nrank = TARGET.Memory\nlog = job.log', user=user, queue="5")

    def diagnosed():
        return [one for one in watcher.findings(rule="preemption_thrash") if one["evidence"]["trap"]]

    (finding,) = wait_for(diagnosed, "the thrash to be diagnosed", timeout=150, every=1.5)
    evidence = finding["evidence"]
    assert (finding["job"], finding["confidence"], evidence["kind"]) == (None, "confirmed", "priority")
    assert "MY.Rank < TARGET.Rank" in finding["summary"]
    assert {"alice", "bob", "carol"} & {pair["by"] for pair in evidence["pairs"]}
    assert watcher.metric("interruptions_total", cause="preempted") >= 6
    assert not watcher.actions(result="done")

    victim = pool.run("condor_q", "alice", "-constraint", "LastVacateTime > 0", "-af:j", "JobStatus").split()[0]
    runs = watcher.json("explain", victim, user="alice")["runs"]
    assert any(run["cause"] == "preempted" and run["inferred"] for run in runs)
    assert replayed(cli, pool, watcher).count("preemption_thrash") == 1


def test_slots_that_evict_every_job_and_a_shutdown_are_no_thrash(start_pool, watch, cli, version):
    pool = start_pool(EVICTING)
    jobs = pool.submit("rank = -TARGET.SlotID", queue="4")
    wait_for(lambda: pool.event_log.read_text().count("Job was evicted") >= 8, "eight evictions", timeout=150)
    pool.run("condor_off", "-startd")
    wait_for(
        lambda: not pool.run("condor_q", "-allusers", "-constraint", "JobStatus == 2", "-af:j", "JobStatus"),
        "the shutdown",
    )
    watcher = watch(pool, "[rules.preemption_thrash]\ncount = 4", started=False)

    assert "preemption_thrash" not in replayed(cli, pool, watcher)
    victim = max(jobs, key=lambda job: pool.ad(job).get("NumShadowStarts", 0))
    runs = watcher.json("explain", victim)["runs"]
    assert ("machine_policy", version == "23") in [(run["cause"], run["inferred"]) for run in runs]


def test_reschedule_starts_an_overlooked_job_and_a_stopped_negotiator_is_found(start_pool, watch, version, needs_root):
    pool = start_pool(NOT_CYCLING)
    lines = "requirements = TARGET.SlotID == 99\nperiodic_remove = JobStatus == 5 && ProcId == 2"
    first, second, fragile = pool.submit(lines, queue="3")
    wait_for(lambda: "LastRejMatchTime" in pool.ad(first), "a cycle")
    settings = 'mode = "enforce"\n[rules.never_negotiated]\nidle_for = "2s"\nsteps = [{ action = "nudge" }]\n'
    watcher = watch(pool, settings + '[rules.negotiator_stalled]\nidle_for = "2s"', started=False)
    pool.run("condor_qedit", first, "Requirements", "TARGET.SlotID == 1")
    assert watcher.json("explain", first, user="alice")["waits_for"][0]["reason"] == "negotiation"

    if version == "25":
        for job, user in ((fragile, "alice"), (first, "bob")):
            refused = watcher.command("reschedule", job, user=user)
            assert (refused.returncode, pool.ad(job).get("NumHolds", 0)) == (1, 0)
    asked = watcher.json("reschedule", first, user="alice")
    assert asked == {"job": first, "method": "nudge" if version == "25" else "schedd", "negotiated": True}
    pool.wait_running(first)
    assert watcher.json("reschedule", user="alice" if version == "23" else "root")["negotiated"]

    negotiator = pool.pid_of("negotiator")
    pool.run("condor_off", "-fast", "-negotiator")
    wait_for(lambda: not os.path.exists(f"/proc/{negotiator}"), "the negotiator to stop")
    pool.run("condor_qedit", second, "Requirements", "TARGET.SlotID == 2")
    in_vain = watcher.command("reschedule", second, "--timeout", "1s", "--json")
    assert (in_vain.returncode, json.loads(in_vain.stdout)["negotiated"]) == (1, False)
    watcher.start()
    assert "even when asked" in watcher.wait_finding(rule="negotiator_stalled", confidence="confirmed")["summary"]
    assert pool.status(second) == IDLE
