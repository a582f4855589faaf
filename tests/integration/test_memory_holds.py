import signal

import pytest

from devpool.pool import wait_for
from tests.conftest import VERSIONS

POOL = """
use POLICY : Hold_If_Memory_Exceeded
SLOT_TYPE_1 = cpus=8,memory=2048,disk=50%
SLOT_TYPE_2 = cpus=1,memory=48,disk=10%
SLOT_TYPE_2_PARTITIONABLE = False
NUM_SLOTS_TYPE_2 = 1
MODIFY_REQUEST_EXPR_REQUESTMEMORY = RequestMemory
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
SYSTEM_PERIODIC_HOLD = Policed =?= true && JobStatus == 2 && ResidentSetSize > 1024 * RequestMemory
SYSTEM_PERIODIC_HOLD_REASON = "Memory use above the request"
WANT_HOLD = TARGET.Policed =!= true && ($(WANT_HOLD))
PREEMPT = TARGET.Policed =!= true && ($(PREEMPT))
"""
# Uses so many MB, or with "more" 10 MB more than its slot has, until a file named done appears.
PROGRAM = """#!/usr/bin/python3 -S
import os, sys, time
slot = dict(line.split(" = ", 1) for line in open(os.environ["_CONDOR_MACHINE_AD"]))
used = b"x" * ((int(slot["Memory"]) + 10 if sys.argv[1] == "more" else int(sys.argv[1])) << 20)
while not os.path.exists("done"):
    time.sleep(0.5)
"""


def using(pool, megabytes):
    program = pool.dir / "use-memory"
    if not program.exists():
        program.write_text(PROGRAM)
        program.chmod(0o755)
    return f"executable = {program}\narguments = {megabytes}\n"


def test_only_the_jobs_that_a_larger_request_would_help_are_resized(start_pool, watch):
    pool = start_pool(POOL)
    config = """
        mode = "enforce"
        [[overrides]]
        constraint = "Trusted"
        rules.memory_hold.system_holds = true
    """
    watcher = watch(pool, config)
    hungry = using(pool, 80)
    (resized,) = pool.submit(hungry + "log = resized.log")
    (too_large,) = pool.submit(hungry + "request_memory = 48\nrequirements = TARGET.SlotID == 2")
    (policed,) = pool.submit(hungry + "+Policed = true")
    (trusted,) = pool.submit(hungry + "+Policed = true\n+Trusted = true")
    (self_reliant,) = pool.submit(hungry + "periodic_release = time() - EnteredCurrentStatus > 3600")
    (persons,) = pool.submit()
    reason = "Job has gone over cgroup memory limit of 64 megabytes. Peak usage: 90 megabytes."
    pool.run("condor_hold", "-reason", reason, "-subcode", "102", persons, user="alice")

    for job in (resized, trusted):
        assert watcher.wait_action(job=job, action="repair", result="done")["edits"][0]["old"] == "64"
        wait_for(lambda job=job: pool.ad(job).get("MemoryProvisioned", 0) > 90, f"{job} to get a larger slot")
    assert (
        "no slot could fit it: the largest that would take it has 48 MB"
        in (watcher.wait_action(job=too_large, withheld="no_remedy")["reason"])
    )
    assert "no slot could fit" in watcher.wait_finding(job=too_large, rule="memory_hold")["summary"]
    assert watcher.wait_finding(job=policed, rule="memory_hold")["evidence"]["hold_code"] == 26
    pool.wait_status(self_reliant, 5)
    watcher.wait_sweeps()
    (pool.home("alice") / "done").touch()

    watcher.wait_action(job=resized, action="repair", outcome="finished")
    assert "Normal termination (return value 0)" in (pool.home("alice") / "resized.log").read_text()
    for job, request in {too_large: 48, policed: 64, self_reliant: 64, persons: 64}.items():
        ad = pool.ad(job)
        assert (ad["JobStatus"], ad["RequestMemory"], ad.get("ReleaseReason")) == (5, request, None)
    assert {finding["job"] for finding in watcher.findings(rule="memory_hold")} == {too_large, policed}
    assert not {action["job"] for action in watcher.actions()} & {self_reliant, persons}
    assert watcher.metric("interruptions_total") == 0


def test_attempts_are_capped_per_job_and_per_dag_node_across_restarts(start_pool, watch):
    pool = start_pool(POOL)
    watcher = watch(pool, 'mode = "enforce"\n[rules.memory_hold]\nmax_attempts = 2\nfactor = 1.1\n')
    insatiable = using(pool, "more") + "requirements = TARGET.SlotID == 1\n"
    home = pool.home("alice")
    (home / "node.sub").write_text(f"{insatiable}request_memory = 64\nshould_transfer_files = NO\nqueue\n")
    (home / "one.dag").write_text("JOB greedy node.sub\nRETRY greedy 1\n")
    pool.run("condor_submit_dag", "one.dag", user="alice")
    (plain,) = pool.submit(insatiable)

    def node_after(earlier=None):
        def nodes():
            return pool.run("condor_q", "-allusers", "-const", 'DAGNodeName == "greedy"', "-af:j", "Owner").split()[::2]

        return wait_for(lambda: set(nodes()) - {earlier}, "the node's job").pop()

    node = node_after()
    for job in (plain, node):
        watcher.wait_action(job=job, withheld="used_up")
        assert pool.status(job) == 5
    request, starts = (pool.ad(plain)[name] for name in ("RequestMemory", "NumShadowStarts"))

    watcher.stop(signal.SIGKILL)
    pool.release_job(plain, user="alice")
    pool.run("condor_rm", node, user="alice")
    watcher.start()

    retry = node_after(node)
    watcher.wait_action(job=retry, withheld="used_up")
    wait_for(lambda: pool.ad(plain)["NumShadowStarts"] > starts, "one more run")
    watcher.wait_finding(job=plain, rule="memory_hold")
    pool.wait_status(plain, 5)
    watcher.wait_sweeps()
    assert [(pool.status(job), pool.ad(job)["RequestMemory"]) for job in (plain, retry)] == [(5, request), (5, 64)]
    assert sorted(action["job"] for action in watcher.actions(result="done")) == sorted([plain, node] * 2)


@pytest.mark.parametrize("version", [pytest.param("25", marks=pytest.mark.pool)] if "25" in VERSIONS else [])
def test_a_job_with_retry_request_memory_is_left_to_it(start_pool, watch):
    pool = start_pool(POOL)
    watcher = watch(pool, 'mode = "enforce"')
    (enough,) = pool.submit(using(pool, 80) + "retry_request_memory = 200")
    (too_little,) = pool.submit(using(pool, 150) + "retry_request_memory = 100")

    pool.wait_running(enough, after=1)
    pool.wait_status(too_little, 5)
    watcher.wait_sweeps()

    assert [pool.ad(job)["RequestMemory"] for job in (enough, too_little)] == [200, 100]
    assert not watcher.actions()
    told = watcher.command("explain", enough).stdout
    assert ("memory usage exceeded" in told, "StartLog" in told) == (True, False)
