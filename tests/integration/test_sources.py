import os
import time

from devpool.pool import wait_for
from tests.integration.scenes import NEVER_RERUN, evict, hold_and_release_at_once

TWICE = NEVER_RERUN.replace("count = 1", "count = 2")
FORGED = "".join(
    f"{number} ({{0}}.000.000) 2036-01-01 00:00:0{second} {text}\n...\n"
    for second, (number, text) in enumerate([("001", "Job executing on host: <127.0.0.1:9>")] * 5)
    if second % 2 == 0
)


def evict_again(pool, job):
    pool.wait_running(job, after=1)
    pool.run("condor_vacate_job", job)


def test_with_no_event_log_it_follows_the_jobs_own_logs_and_drops_them(start_pool, watch):
    pool = start_pool(event_log=False)
    watcher = watch(pool, TWICE)
    home = pool.home("alice")
    (logged,) = pool.submit("log = a.log")
    (in_two_logs,) = pool.submit(f"log = b.log\ndagman_log = {home}/./nodes.log")
    (unlogged,) = pool.submit()
    jobs = (logged, in_two_logs, unlogged)
    wait_for(lambda: watcher.metric("logs", state="ok") == 3, "the logs to be found")
    wait_for(lambda: "1 job with no readable log" in watcher.command("status").stdout, "the count", every=1)

    evict(pool, *jobs)
    wait_for(lambda: watcher.metric("interruptions_total") >= 3, "the first evictions")
    watcher.wait_sweeps()
    assert (watcher.metric("interruptions_total"), watcher.metric("events_total", type="evicted")) == (3, 2)
    assert not watcher.actions()
    for job in jobs:
        evict_again(pool, job)
    for job in jobs:
        pool.wait_status(job, 5)

    pool.run("condor_rm", "-all")
    wait_for(lambda: watcher.metric("logs") == watcher.metric("open_findings") == 0, "the logs to be dropped")


def test_a_users_log_is_believed_only_about_that_users_jobs(start_pool, watch, needs_root):
    pool = start_pool(event_log=False)
    (alices,) = pool.submit("log = a.log")
    (bobs,) = pool.submit("log = b.log", user="bob")
    odd = pool.submit("log = odd$(Process).log\nhold = true", user="bob", queue="3")
    home = pool.home("bob")
    for job, make in zip(
        odd,
        (
            os.mkfifo,
            lambda path: path.symlink_to("/dev/zero"),
            lambda path: path.symlink_to(pool.home("alice") / "a.log"),
        ),
        strict=True,
    ):
        path = home / f"odd{job.partition('.')[2]}.log"
        path.unlink()
        make(path)
    watcher = watch(pool, NEVER_RERUN)
    pool.wait_running(alices)
    wait_for(lambda: watcher.metric("logs", state="refused") == 3, "the odd logs to be refused")

    with open(home / "b.log", "a") as log:
        log.write(FORGED.format(alices.partition(".")[0]))
    evict(pool, bobs)

    pool.wait_status(bobs, 5)
    watcher.wait_sweeps()
    assert ([action["job"] for action in watcher.actions()], pool.status(alices)) == ([bobs], 2)
    assert watcher.metric("jobs_without_log") == 3


def test_an_account_that_cannot_read_the_logs_watches_from_the_queue(start_pool, watch, needs_root):
    pool = start_pool(event_log=False)
    watcher = watch(pool, NEVER_RERUN, user="watcher", env=pool.authorize("watcher"))
    evicted, held = pool.submit("log = a.log", queue="2")
    pool.wait_running(held)

    hold_and_release_at_once(pool, held)
    pool.wait_running(held, after=1)
    evict(pool, evicted)

    pool.wait_status(evicted, 5)
    watcher.wait_sweeps()
    assert (pool.status(held), watcher.metric("logs", state="unreadable")) == (2, 1)


def test_rotations_while_it_is_down_lose_nothing_and_a_lost_one_is_made_up_for(start_pool, watch):
    pool = start_pool("EVENT_LOG_MAX_SIZE = 1500\nEVENT_LOG_MAX_ROTATIONS = 30\n")
    watcher = watch(pool, TWICE)
    first, second = pool.submit(queue="2")

    def rotate():
        newest = pool.event_log.with_name("EventLog.1")
        for _ in range(2):
            before = newest.read_text() if newest.exists() else ""
            while not newest.exists() or newest.read_text() == before:
                pool.wait_status(pool.submit("arguments = 0", queue="2")[1], None)

    evict(pool, second)
    pool.wait_running(second, after=1)
    wait_for(lambda: watcher.metric("interruptions_total"), "the first eviction")
    watcher.stop()
    evict(pool, first)
    rotate()
    evict_again(pool, first)
    rotate()
    watcher.start()
    pool.wait_status(first, 5)
    assert watcher.metric("log_gaps_total") == 0

    watcher.stop()
    evict_again(pool, second)
    pool.wait_running(second, after=2)
    rotate()
    for old in pool.event_log.parent.glob("EventLog.*"):
        old.unlink()
    watcher.start()
    pool.wait_status(second, 5)
    assert watcher.metric("log_gaps_total") == 1


def test_on_its_first_start_it_acts_only_on_jobs_that_are_still_faulty(start_pool, watch):
    pool = start_pool()
    waiting, rerunning, removed = jobs = pool.submit(queue="3")
    pool.wait_running(waiting)
    pool.run("condor_qedit", waiting, "Requirements", "false")
    evict(pool, *jobs)
    pool.wait_running(removed, after=1)
    pool.run("condor_rm", removed)
    wait_for(lambda: pool.ad(rerunning)["NumJobStarts"] == 2, "the rerun to be under way")
    wait_for(lambda: time.time() > pool.ad(rerunning)["LastVacateTime"] + 2, "a later second")

    watcher = watch(pool, NEVER_RERUN)

    pool.wait_status(waiting, 5)
    watcher.wait_sweeps()
    assert {action["job"]: action["withheld"] for action in watcher.actions()} == {waiting: None, rerunning: "history"}
