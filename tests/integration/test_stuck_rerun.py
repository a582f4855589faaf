from devpool.pool import wait_for

CONFIG = """
mode = "enforce"
[rules.stuck_rerun]
no_progress_for = "10s"
"""
RERUNS = """
executable = $(JOB)
arguments = $(how)
output = out.$(Process)
"""
JOBS = """how from (
    rerun hang 0
    rerun compute 1
    rerun poll 2
    rerun compute-then-hang 3
    work 1
    work 1
    work 2
)"""


def start_and_evict(pool):
    jobs = pool.submit(RERUNS, queue=JOBS)
    for number in range(4):
        wait_for((pool.home("alice") / f"started.{number}").exists, "the first run")
    for job in jobs[4:]:
        pool.wait_status(job, None)
    pool.run("condor_vacate_job", *jobs[:4])
    return jobs[:4]


def test_a_hung_rerun_is_held_and_its_lookalikes_run_on(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool, CONFIG)
    hung, computing, polling, hung_later = start_and_evict(pool)

    pool.wait_status(hung, 5)
    pool.wait_status(hung_later, 5)
    ad = pool.ad(hung)
    assert ad["HoldReason"].startswith("condorwatch: stuck_rerun: ")
    for evidence in ("no progress for 10s", "no CPU use", "no new output", "3 finished siblings", "condor_release"):
        assert evidence in ad["HoldReason"]
    assert ad["HoldReasonSubCode"] == 19601
    finding = watcher.wait_finding(job=hung)
    assert (finding["rule"], finding["confidence"], finding["owner"]) == ("stuck_rerun", "confirmed", ad["Owner"])
    assert watcher.metric("open_findings", rule="stuck_rerun") == 2

    pool.release_job(hung, user="alice")
    pool.wait_running(hung, after=2)
    wait_for(
        lambda: pool.ad(hung).get("NumJobStarts") == 3 and pool.ad(hung)["StatsLifetimeStarter"] > 20, "a long rerun"
    )
    watcher.wait_sweeps()
    assert [pool.status(job) for job in (hung, computing, polling)] == [2, 2, 2]
    assert [pool.ad(job).get("NumHolds", 0) for job in (hung, computing, polling)] == [1, 0, 0]
    assert [finding["job"] for finding in watcher.findings()] == [hung_later]
    assert [action["outcome"] for action in watcher.actions(job=hung, result="done")] == ["ran"]


def test_a_rerun_whose_output_cannot_be_seen_is_only_suspected(start_pool, watch, needs_root):
    pool = start_pool()
    watcher = watch(pool, CONFIG, user="watcher", env=pool.authorize("watcher"))
    hung, _, polling, _ = start_and_evict(pool)

    for job in (hung, polling):
        wait_for(
            lambda job=job: any(
                f["evidence"]["lacking"] == ["its output cannot be seen"] for f in watcher.findings(job=job)
            ),
            "the other witnesses",
            every=2,
        )
        assert watcher.actions(job=job)[0]["withheld"] == "suspected"
        assert pool.status(job) == 2

    watcher.reload(CONFIG + "check_output = false")
    pool.wait_status(hung, 5)
