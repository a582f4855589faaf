import pytest

from devpool.pool import wait_for
from tests.conftest import EVERY_POOL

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


# Its first argument says what it does once it has been evicted, or at once if its second is "first".
TRANSFERRED = """#!/bin/sh
echo starting
if [ "$2" != first ] && [ ! -e "$2" ]; then touch "$2"; exec sleep 3600; fi
case $1 in
  hang) exec sleep 3600 ;;
  print) while :; do echo polling; sleep 2; done ;;
  complain) while :; do echo polling >&2; sleep 2; done ;;
  grow) while :; do printf %5000s >> data; sleep 2; done ;;
  make) n=0; while :; do n=$((n + 1)); : > part$n; sleep 2; done ;;
esac
"""


@pytest.mark.parametrize("version", EVERY_POOL)
def test_with_file_transfer_a_hung_job_is_found_and_one_that_writes_is_not(start_pool, watch, needs_root):
    pool = start_pool()
    config = 'mode = "enforce"\n' + "".join(
        f'[rules.{r}]\nno_progress_for = "15s"\n' for r in ("stuck_rerun", "stuck_run")
    )
    watcher = watch(pool, config, user="watcher", env=pool.authorize("watcher"))
    home = pool.home("alice")
    (program := pool.dir / "transferred").write_text(TRANSFERRED)
    program.chmod(0o755)
    lines = f"executable = {program}\narguments = $(how)\nshould_transfer_files = YES\nrequest_disk = 20000\n"
    reruns = [f"{how} {home}/ran.{how}" for how in ("hang", "print", "complain", "grow", "make")]
    rows = "\n".join([*reruns, "hang first", "print first", *["end first"] * 3])
    jobs = pool.submit(lines + "output = out.$(Process)\nerror = err.$(Process)", queue=f"how from (\n{rows}\n)")
    wait_for(lambda: len(list(home.glob("ran.*"))) == len(reruns), "the first runs")
    pool.run("condor_vacate_job", *jobs[:5])

    pool.wait_status(jobs[0], 5, timeout=180)
    watcher.wait_finding(job=jobs[5], rule="stuck_run", confidence="confirmed")
    wait_for(lambda: all(pool.ad(job)["StatsLifetimeStarter"] > 30 for job in jobs[1:5]), "long reruns", every=2)
    watcher.wait_sweeps()

    assert [pool.status(job) for job in jobs[1:7]] == [2] * 6
    assert {line["job"] for line in watcher.log() if line["event"] == "finding"} == {jobs[0], jobs[5]}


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
