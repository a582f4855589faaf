"""Evidence counts against a job only if it is that job's own."""

import json
import time

import pytest

from devpool.pool import wait_for
from tests.conftest import VERSIONS
from tests.integration.extra_daemons import add_schedd
from tests.integration.scenes import NEVER_RERUN, evict

QUICK_FIGURES = """
STARTER_UPDATE_INTERVAL = 1
SHADOW_QUEUE_UPDATE_INTERVAL = 1
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
"""
STUCK_RERUN = """
mode = "enforce"
[rules.stuck_rerun]
no_progress_for = "3s"
sibling_factor = 1
"""
FOREIGN_SUBMIT = "000 ({job}) {date} Job submitted from host: <127.0.0.1:9>\n...\n"
FOREIGN_EVICTION = """\
001 ({job}) {date} Job executing on host: <127.0.0.1:9>
...
004 ({job}) {date} Job was evicted.
\t(0) CPU times
\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Remote Usage
\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage
\t0  -  Run Bytes Sent By Job
\t0  -  Run Bytes Received By Job
...
"""
NODE = """
executable = /bin/sh
arguments = $(script)
transfer_executable = false
should_transfer_files = NO
request_memory = $(memory:64)
request_disk = 1024
queue
"""
DAG = """
JOB setup1 node.sub
JOB setup2 node.sub
JOB setup3 node.sub
JOB hung_setup node.sub
JOB large_setup node.sub
JOB download node.sub
JOB wrapped node.sub
VARS setup1 script="setup.sh 4"
VARS setup2 script="setup.sh 4"
VARS setup3 script="setup.sh 4"
VARS hung_setup script="setup.sh 3600"
VARS large_setup script="setup.sh 3600" memory="2048"
VARS download script="download.sh 3600"
VARS wrapped script="setup.sh 3600 download"
"""


def was_held(pool, *jobs):
    return ["NumHolds" in pool.ad(job) for job in jobs]


def confidence_from_siblings(watcher, job):
    """Waits until the other witnesses agree that the job hangs."""

    def judged():
        findings = watcher.findings(job=job, rule="stuck_rerun")
        return [one for one in findings if all("sibling" in words for words in one["evidence"]["lacking"])]

    return wait_for(judged, f"job {job} to look hung", every=1)[0]["confidence"]


def test_two_schedds_that_share_an_event_log_have_a_daemon_each(start_pool, watch):
    ours = start_pool()
    theirs = add_schedd(ours)
    our_watcher, their_watcher = watch(ours, NEVER_RERUN), watch(theirs, NEVER_RERUN)
    first, second = ours.submit(queue="2")
    assert theirs.submit(queue="2") == [first, second]
    ours.wait_running(first)
    theirs.wait_running(second)

    evict(theirs, first)
    evict(ours, second)

    theirs.wait_status(first, 5, timeout=20)
    ours.wait_status(second, 5, timeout=20)
    our_watcher.wait_sweeps()
    assert (was_held(ours, first), was_held(theirs, second)) == ([False], [False])
    assert [finding["job"] for finding in our_watcher.findings()] == [second]
    assert [finding["job"] for finding in their_watcher.findings()] == [first]

    theirs.run("condor_rm", first)
    theirs.wait_status(first, None)
    our_watcher.wait_sweeps(2)
    evict(ours, first)
    ours.wait_status(first, 5, timeout=20)

    checks = json.loads(our_watcher.command("doctor", "--account", ours.user("root"), "--json").stdout)["checks"]
    (check,) = (one for one in checks if one["name"] == "event_log")
    assert (check["status"], "shared" in check["detail"]) == ("warning", True)


@pytest.mark.pool
@pytest.mark.parametrize("version", VERSIONS[-1:])
def test_another_access_points_events_in_a_jobs_log_get_it_no_hold(start_pool, watch):
    pool = start_pool(event_log=False)
    *idle, running = pool.submit("log = $(Process).log\nrequirements = ProcId == 2", queue="3")
    watcher = watch(pool, NEVER_RERUN)
    wait_for(lambda: watcher.metric("logs", state="ok") == 3, "the logs to be found")

    for proc, (events, seconds_ago) in enumerate([(FOREIGN_SUBMIT + FOREIGN_EVICTION, 30), (FOREIGN_EVICTION, 3600)]):
        date = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() - seconds_ago))
        with open(pool.home("alice") / f"{proc}.log", "a") as log:
            log.write(events.format(job=f"001.{proc:03}.000", date=date))
    evict(pool, running)

    pool.wait_status(running, 5)
    watcher.wait_sweeps()
    assert was_held(pool, *idle) == [False, False]
    (warning,) = (one for one in watcher.json("status")["daemon"]["warnings"] if "tell of other jobs" in one)
    assert ("1 cluster (1)" in warning, "turn on EVENT_LOG" in warning) == (True, True)

    pool.run("condor_qedit", *idle, "Requirements", "true")
    evict(pool, *idle)
    for job in idle:
        pool.wait_status(job, 5, timeout=20)


@pytest.mark.pool
@pytest.mark.parametrize("version", VERSIONS[-1:])
def test_a_wiped_queues_finished_jobs_are_no_siblings_of_a_new_cluster(start_pool, watch, needs_root):
    pool = start_pool(QUICK_FIGURES)
    watcher = watch(pool, STUCK_RERUN)
    finished = pool.submit("arguments = 1", queue="3")
    wait_for(lambda: watcher.metric("events_total", type="terminated") == 3, "the old cluster to finish")

    pool.run("condor_off", "-fast", "-schedd")
    wait_for(lambda: not pool.run("condor_q", "-totals", check=False), "the schedd to stop")
    wait_for(lambda: "condorwatch_schedd_up 0.0" in watcher.scrape(), "schedd_up to fall")
    (pool.dir / "spool/job_queue.log").unlink()
    pool.run("condor_on", "-schedd")
    wait_for(lambda: pool.run("condor_q", "-totals", check=False), "the schedd to start")
    (only_child,) = pool.submit(user="bob")
    # These are alice's, since her stale submitter ad would otherwise spoil every negotiation with the new schedd.
    hung, *_ = pool.submit("arguments = $(seconds)", queue="seconds in 3600 1 1 1")
    assert only_child == finished[0]
    evict(pool, only_child, hung)

    pool.wait_status(hung, 5)
    assert confidence_from_siblings(watcher, only_child) == "suspected"
    assert was_held(pool, only_child) == [False]


@pytest.mark.pool
@pytest.mark.parametrize("version", VERSIONS[-1:])
def test_a_dags_nodes_are_siblings_only_if_they_do_the_same_work(start_pool, watch):
    pool = start_pool(QUICK_FIGURES)
    watcher = watch(pool, STUCK_RERUN)
    sleep = 'exec sleep "$1"\n'
    for name, text in {"node.sub": NODE, "one.dag": DAG, "setup.sh": sleep, "download.sh": sleep}.items():
        (pool.home("alice") / name).write_text(text)
    pool.run("condor_submit_dag", "one.dag", user="alice")

    def node(name):
        query = ("condor_q", "-allusers", "-constraint", f'DAGNodeName == "{name}"', "-af:j", "Owner")
        return wait_for(lambda: pool.run(*query).split(), f"the node {name}")[0]

    hung, *unlike = map(node, ("hung_setup", "large_setup", "download", "wrapped"))
    evict(pool, hung, *unlike)

    pool.wait_status(hung, 5)
    watcher.wait_sweeps()
    assert [confidence_from_siblings(watcher, job) for job in unlike] == ["suspected"] * 3
    assert was_held(pool, *unlike) == [False] * 3
