"""The daemon, with every rule on, beside a real schedd with a backlog of holds and an eviction every second."""

import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from benchmarks.measure import PeakMemory, cpu_seconds, one_user_pool, report, tree
from benchmarks.queue import POOL, evict_next, first_times, held_at, schedd_cpu, seconds_until
from devpool.pool import Pool, wait_for
from devpool.watcher import Watcher

HELD, IDLE, CLUSTERS = 50_000, 20_000, 50
CHURNING, WATCHED, REPAIRS, CORES = 70, 20, 150, 96
BUSY_POOL = f"{POOL}NUM_CPUS = {CORES}\nNEGOTIATOR_INTERVAL = 60\nSCHEDD_INTERVAL = 300\n"
MINUTES = 5  # one round of sweeps, with a census
# The waits are cut to the idle jobs' age. Like the defaults, they outlast an evicted job's wait for the negotiator.
CONFIG = """
mode = "enforce"
safety.budget = { actions = 2000, per_owner = 2000 }
rules.never_negotiated.idle_for = "4m"
rules.unmatchable.idle_for = "4m"
rules.repeated_evictions.count = 100
[source]
"""
NO_RERUN = '+CondorwatchProfile = "no-rerun"\nrequirements = NumShadowStarts =?= undefined || JobStatus == 2'
MISSING_INPUT = (13, 2, "Transfer input files failure: reading from file /data/in.tar: (errno 2) No such file")
OVER_MEMORY = (34, 102, "Job has gone over cgroup memory limit of 128 megabytes. Last measured usage: 128 megabytes.")
REWORD_HOLDS = """import htcondor2, sys
jobs, code, subcode, reason = sys.argv[1:]
for name, value in (("HoldReason", f'"{reason}"'), ("HoldReasonSubCode", subcode), ("HoldReasonCode", code)):
    htcondor2.Schedd().edit(jobs, name, value)"""
EVICT = """import htcondor2, sys, time
for job in sys.stdin:
    htcondor2.Schedd().act(htcondor2.JobAction.Vacate, [job.strip()])"""


def main() -> None:
    for share in (10, 1):
        print(f"-- {HELD // share:,} held and {IDLE // share:,} idle jobs", flush=True)
        with one_user_pool(BUSY_POOL) as pool:
            measure(pool, *fill(pool, HELD // share, IDLE // share))


def measure(pool: Pool, held: int, churning: list[str], watched: list[str]) -> None:
    alone, _ = under_churn(pool, churning)
    watcher = Watcher(pool, CONFIG)
    try:
        watcher.start(wait=False)
        with PeakMemory(watcher.process.pid) as peak:
            wait_for(lambda: "started" in watcher.log_file.read_text(), "the daemon", 60)
            seconds = seconds_until(lambda: judged(watcher) >= held)
            report(
                "held jobs that rules see", f"{judged(watcher):,.0f} after {seconds:.0f} s", f"{held:,}", "all", True
            )
            wait_for(lambda: watcher.metric("open_findings", rule="failing_batch") >= CLUSTERS, "batches", 300, every=1)
            watched_cpu, evicted = under_churn(pool, churning)
            extra = watched_cpu - alone
            measured = f"{extra:.2f} s, {extra / alone:.0%}, with {evicted:.0f} evictions a minute"
            report("extra schedd CPU a minute", measured, f"{alone:.2f} s", "20%", extra <= alone / 5)
            each = quiet_sweep_seconds(watcher)
            report("our CPU for a quiet sweep, mean of 10", f"{each:.2f} s", "none", "1 s", each <= 1)
            repair(pool, watcher, iter(watched))
        report_memory("peak memory", peak)
        watcher.stop()
        watcher.start(wait=False)
        with PeakMemory(watcher.process.pid) as peak:
            wait_for(lambda: judged(watcher) >= held, "the backlog", 600, every=1)
        report_memory("the same after a restart", peak)
    finally:
        watcher.__exit__()


def report_memory(what: str, peak: PeakMemory) -> None:
    measured = f"{peak.mb:.0f} MB, or {peak.unshared_mb:.0f} MB with shared pages counted once"
    report(what, measured, "none", "250 MB", peak.mb <= 250)


def fill(pool: Pool, held: int, idle: int) -> tuple[int, list[str], list[str]]:
    """Returns the number of holds, the jobs that start again when evicted, and those that may not."""
    churning = pool.submit("arguments = 36000", queue=str(CHURNING))
    watched = pool.submit(f"arguments = 36000\n{NO_RERUN}", queue=str(WATCHED))
    wait_for(lambda: pool.event_log.read_text().count("Job executing") == CHURNING + WATCHED, "jobs to run", 300)
    for _ in range(CLUSTERS):
        pool.submit("hold = true", queue=str(held // CLUSTERS))
    reword_holds(pool, "JobStatus == 5", MISSING_INPUT)
    for cluster in range(CLUSTERS):
        cpus = CORES if cluster % 10 else 2 * CORES
        pool.submit(f"request_cpus = {cpus}\nrequest_memory = {1000 + cluster}", queue=str(idle // CLUSTERS))
    (starter,) = pool.submit("hold = true\nrequirements = false")
    pool.run("condor_release", starter)
    time.sleep(30)
    return held, churning, watched


def reword_holds(pool: Pool, jobs: str, hold: tuple[int, int, str]) -> None:
    subprocess.run([sys.executable, "-c", REWORD_HOLDS, jobs, *map(str, hold)], env=pool.env, check=True)


def judged(watcher: Watcher) -> float:
    counted = watcher.metric("jobs_past_limit", limit="alike_holds")
    return watcher.metric("open_findings", rule="broken_job") + counted


def under_churn(pool: Pool, jobs: list[str]) -> tuple[float, float]:
    """The schedd's CPU seconds and the evictions, both a minute."""
    before = pool.event_log.read_text().count("Job was evicted")
    with evictions(pool, jobs):
        seconds = schedd_cpu(pool, MINUTES)
    return seconds, (pool.event_log.read_text().count("Job was evicted") - before) / MINUTES


@contextmanager
def evictions(pool: Pool, jobs: list[str]) -> Iterator[None]:
    done = threading.Event()

    def evict() -> None:
        for job in cycle(jobs):
            if done.wait(1):
                return
            print(job, file=evictor.stdin, flush=True)

    with subprocess.Popen([sys.executable, "-c", EVICT], env=pool.env, stdin=subprocess.PIPE, text=True) as evictor:
        thread = threading.Thread(target=evict)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def quiet_sweep_seconds(watcher: Watcher) -> float:
    def after(sweeps: float) -> float:
        wait_for(lambda: watcher.metric("sweeps_total") >= sweeps, "sweeps", 600, every=2)
        return cpu_seconds(tree(watcher.process.pid))

    watcher.reload(CONFIG + 'query = "8s"\n')
    time.sleep(10)
    wait_for(lambda: not watcher.metric("jobs_past_limit", limit="unread_holds"), "the backlog", 600, every=2)
    first = watcher.metric("sweeps_total") + 1
    before = after(first)
    return (after(first + 10) - before) / 10


def main_thread_seconds(pool: Pool) -> float:
    """Without the children that answer queries."""
    return int(Path(f"/proc/{pool.pid_of('schedd')}/schedstat").read_text().split()[0]) / 1e9


def repair(pool: Pool, watcher: Watcher, running: Iterator[str]) -> None:
    """The repairs are let go all at once, and jobs are evicted while they are made."""
    for evicts in (False, True):
        watcher.command("pause")
        before = watcher.metric("actions_total", rule="memory_hold", result="done")
        jobs = pool.submit(f"hold = true\nrequest_memory = 128\nrequest_cpus = {CORES}", queue=str(REPAIRS))
        reword_holds(pool, f"ClusterId == {jobs[0].partition('.')[0]}", OVER_MEMORY)
        wait_for(lambda: watcher.metric("open_findings", rule="memory_hold") == REPAIRS, "the findings", 300, every=1)
        cpu, evicted = main_thread_seconds(pool), list[str]()
        watcher.command("resume")
        while watcher.metric("actions_total", rule="memory_hold", result="done") < before + REPAIRS:
            if evicts and len(evicted) < WATCHED:
                evicted.append(evict_next(pool, running))
            time.sleep(0.5)
        if not evicts:
            cpu = main_thread_seconds(pool) - cpu
            report(f"the schedd's main thread for {REPAIRS} repairs", f"{cpu:.1f} s", "none", "3 s", cpu <= 3)
    wait_for(lambda: held_at(pool).keys() >= set(evicted), "all holds", 300, every=1)
    lost, held = first_times(pool, "004"), held_at(pool)
    slowest = max(held[job] - lost[job] for job in evicted)
    report(f"eviction to hold meanwhile, slowest of {len(evicted)}", f"{slowest:.1f} s", "none", "2 s", slowest <= 2)
