import os
import re
import shutil
import tempfile
from contextlib import contextmanager

from devpool.pool import static_slots, wait_for
from tests.integration.scenes import expression

THREE_SLOTS = static_slots(3) + "NEGOTIATOR_PRE_JOB_RANK = 0\nRANK = 0\n"
LOWEST_FIRST = "rank = -TARGET.SlotID\n"
BAD_MACHINE = """
STARTD2 = $(STARTD)
STARTD2_ARGS = -local-name STARTD2
STARTD2_ENVIRONMENT = "_CONDOR_NETWORK_HOSTNAME=bad.test _CONDOR_USER_JOB_WRAPPER=/bin/false"
STARTD2.STARTD_LOG = $(LOG)/StartLog2
STARTD2.STARTD_ADDRESS_FILE = $(LOG)/.startd2_address
DAEMON_LIST = $(DAEMON_LIST) STARTD2
DC_DAEMON_LIST = + STARTD2
"""


@contextmanager
def execute_folder():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        os.chmod(scratch, 0o755)
        if os.getuid() == 0:
            shutil.chown(scratch, "condor")
        yield scratch


def test_a_job_is_steered_off_the_slot_where_it_cannot_start(start_pool, watch):
    # The startd checks a slot's folder only when it starts; once that is gone, every starter fails.
    with execute_folder() as scratch:
        pool = start_pool(f"{THREE_SLOTS}SLOT1_EXECUTE = {scratch}\nSLOT2_EXECUTE = {scratch}\n")
    watcher = watch(pool, 'mode = "enforce"\n[rules.start_failures]\ncount = 3\n')
    (blocker,) = pool.submit("requirements = TARGET.SlotID == 3")
    pool.wait_running(blocker)
    (steered,) = pool.submit(LOWEST_FIRST + "requirements = TARGET.SlotID != 2")
    (cornered,) = pool.submit("requirements = TARGET.SlotID == 2")

    action = watcher.wait_action(job=steered, rule="start_failures", result="done")

    assert "TARGET.SlotID =!= 1" in action["edits"][0]["new"].replace("isnt", "=!=")
    pool.run("condor_rm", blocker, user="alice")
    watcher.wait_action(job=steered, outcome="ran")
    assert pool.ad(steered)["RemoteHost"].startswith("slot3@")
    # A startd that is not root fails earlier, and each version words that differently.
    assert ("No such file or directory" if pool.multi_user else "Failed to start") in action["reason"]
    assert "last matching slot" in watcher.wait_action(job=cornered, withheld="no_remedy")["reason"]
    assert watcher.wait_finding(job=cornered, rule="start_failures")["evidence"]["failures"] >= 3
    assert watcher.metric("interruptions_total") == 0


def test_jobs_are_steered_off_a_black_hole_until_the_exclusion_expires(start_pool, watch):
    pool = start_pool(THREE_SLOTS + "USER_JOB_WRAPPER = $(LOCAL_DIR)/wrapper\nNEVER_LIMIT = 0\n")
    wrapper = pool.dir / "wrapper"
    wrapper.write_text('#!/bin/sh\ncase $_CONDOR_SLOT in *1) exit 1;; esac\nexec "$@"\n')
    wrapper.chmod(0o755)
    config = """
        mode = "enforce"
        [rules.black_hole]
        count = 4
        window = "5m"
        short_run = "5m"
        max_attempts = 20
        steps = [{ action = "avoid_machine", expires = "12s" }]
    """
    watcher = watch(pool, config)
    (blocker,) = pool.submit("requirements = TARGET.SlotID == 3")
    pool.wait_running(blocker)
    broken = pool.submit("executable = /bin/false\nrequirements = TARGET.SlotID == 2", queue="4")
    roles = [
        *["SlotID==1, true, false, any"] * 4,
        "SlotID==2, true, true, any",
        "SlotID!=2, ExitCode==0, false, any",
        "true, true, false, never",
        "SlotID==1, true, false, never",
    ]
    *victims, witness, retried, sibling, cornered = pool.submit(
        LOWEST_FIRST + "arguments = 0\nrequirements = $(where)\non_exit_remove = $(leaves)\nhold = $(held)\n"
        "concurrency_limits = $(limit)",
        queue="where, leaves, held, limit from (\n" + "\n".join(roles) + "\n)",
    )
    for job in (*broken, *victims):
        pool.wait_status(job, None)
    watcher.wait_sweeps()
    assert not watcher.findings(rule="black_hole"), "no job of either cluster has done better anywhere yet"

    pool.run("condor_release", witness, user="alice")

    finding = watcher.wait_finding(rule="black_hole", job=None, confidence="confirmed")
    assert finding["evidence"]["places"] == [f"slot1@{finding['machine']}"]
    watcher.wait_action(job=sibling, result="done")
    assert "last matching slot" in watcher.wait_action(job=cornered, withheld="no_remedy")["reason"]
    (edit,) = watcher.wait_action(job=retried, result="done")["edits"]
    expiry = int(re.search(r"time\(\) > (\d+)", edit["new"])[1])
    wait_for(lambda: pool.ad(retried)["JobCurrentStartDate"] > expiry, "a start on the bad slot, after the expiry")
    pool.run("condor_rm", blocker, user="alice")
    watcher.wait_action(job=retried, outcome="finished")
    assert {action["job"] for action in watcher.actions(result="done")} == {retried, sibling}
    assert watcher.metric("findings_total", rule="black_hole") == 1


def test_a_whole_machine_that_fails_every_job_is_one_black_hole(start_pool, watch):
    with execute_folder() as scratch:
        pool = start_pool(f"{THREE_SLOTS}{BAD_MACHINE}STARTD2.EXECUTE = {scratch}\nNEVER_LIMIT = 0\n")
        settings = 'count = 6\nshort_run = "5m"\nsteps = [{ action = "avoid_machine" }]'
        watcher = watch(pool, f'mode = "enforce"\n[rules.black_hole]\n{settings}')
        *_, waiting = pool.submit(
            "arguments = 0\nrequirements = $(where)\nconcurrency_limits = $(limit)",
            queue="limit, where from (\n"
            + 'any, Machine == "bad.test"\n' * 9
            + 'any, Machine != "bad.test"\n' * 9
            + "never, true\n)",
        )

        watcher.wait_action(job=waiting, action="avoid_machine", result="done")

        (finding,) = watcher.findings(rule="black_hole")
        assert (finding["machine"], finding["confidence"]) == ("bad.test", "confirmed")
        assert "bad.test" in expression(pool, waiting, "Requirements")
