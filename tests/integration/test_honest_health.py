"""The daemon is never blind while it says that all is well."""

import resource
import signal
import time
from pathlib import Path

import pytest

from devpool.pool import wait_for
from tests.conftest import VERSIONS, cannot_run
from tests.integration.scenes import NEVER_RERUN, evict

pytestmark = [pytest.mark.pool, pytest.mark.parametrize("version", VERSIONS[-1:])]

AT_ONCE = 10  # seconds, on a busy machine


def test_a_clock_that_is_a_day_ahead_for_a_moment_blinds_no_rule_and_ends_no_pause(start_pool, watch, needs_root):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None) or cannot_run(
        "faketime is not installed"
    )
    pool = start_pool()
    offset = pool.dir / "offset"

    def set_clock(step):
        (pool.dir / "next").write_text(f"{step}\n")
        (pool.dir / "next").replace(offset)

    def stays_paused(seconds):
        readings, end = set(), time.monotonic() + seconds
        wait_for(lambda: readings.add(watcher.metric("paused")) or time.monotonic() > end, "the time to pass")
        return readings == {1}

    set_clock("+0")
    faked = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(offset), "FAKETIME_CACHE_DURATION": "1"}
    faked |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"}
    watcher = watch(pool, NEVER_RERUN, user="watcher", env=faked | pool.authorize("watcher"))
    before, after, after_restart = pool.submit(queue="3")
    watcher.command("pause", "--for", "2h")
    evict(pool, before)
    watcher.wait_action(job=before, withheld="paused")

    set_clock("+1d")
    paused_while_ahead = stays_paused(8)
    set_clock("+0")

    assert (paused_while_ahead, stays_paused(3), "NumHolds" in pool.ad(before)) == (True, True, False)
    watcher.command("resume")
    evict(pool, after)
    pool.wait_status(before, 5, timeout=20)
    pool.wait_status(after, 5, timeout=20)

    watcher.stop(signal.SIGKILL)  # an orderly stop calls time.sleep, which libfaketime breaks
    watcher.start()
    evict(pool, after_restart)
    pool.wait_status(after_restart, 5, timeout=20)


def test_status_tells_of_a_full_disk_and_a_refused_reload_at_once(start_pool, watch):
    pool = start_pool()
    (job,) = pool.submit()
    pool.wait_running(job)
    watcher = watch(pool, NEVER_RERUN)

    def troubles():
        return " ".join(watcher.json("status")["daemon"]["troubles"])

    def wait_until_well():
        wait_for(lambda: not troubles(), "the troubles to end", every=1)

    wait_until_well()
    watcher.reload('mode = "obsreve"')
    wait_for(troubles, "status to tell of the refused reload", AT_ONCE, every=1)
    watcher.reload(NEVER_RERUN)
    wait_until_well()

    # Past this limit every write to a file fails, as it does on a full disk.
    resource.prlimit(watcher.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    evict(pool, job)
    wait_for(lambda: "condorwatch_state_writable 0.0" in watcher.scrape(), "state_writable to fall")
    wait_for(troubles, "status to tell of the full disk", AT_ONCE, every=1)
    resource.prlimit(watcher.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_until_well()
    pool.wait_status(job, 5)
