import pytest

from condorwatch.core.model.events import Kind, Usage
from tests.story import Story

ON = "Error from slot1_2@big-memory-3: "
PLUGIN = "Transfer input files failure at execution point slot1@n using protocol https. Details: "
SYSTEM = "The system macro SYSTEM_PERIODIC_HOLD expression '{}' evaluated to TRUE"
FULL, ROOMY = Usage(2040, 2048, 2048, 10, 1000), Usage(100, 2048, 2048, 10, 1000)


def faults(story):
    story.wait("1m")
    return [loss.run.fault for loss in story.losses]


def started():
    return Story().submit().execute().wait("5m")


@pytest.mark.parametrize(
    ("code", "subcode", "reason", "fault"),
    [
        (34, 0, ON + "Job has gone over cgroup memory limit of 64 megabytes. Peak usage: 63 megabytes.", "memory"),
        (34, 0, ON + "Job has exceeded request_disk (2.00 GB).", "disk"),
        (34, 102, None, "memory"),
        (34, 0, "Worker node is out of memory", "memory"),
        (21, 102, ON + "disk usage exceeded request_disk", "disk"),
        (21, 102, ON + "The owner of this desktop wants it back", "other_hold"),
        (21, 0, ON + "Job failed to complete in 72 hrs", "time_limit"),
        (21, 0, ON + "Jobs may run for more than 2 days only on high-memory nodes", "time_limit"),
        (26, 0, "Job in status 2 put on hold by SYSTEM_PERIODIC_HOLD due to memory usage 31940852.", "memory"),
        (26, 0, "Maximum wallclock time exceeded", "time_limit"),
        (26, 0, "Job is wasting memory, using less than 20 percent of its request", "other_hold"),
        (26, 0, "Memory usage is far below the request", "other_hold"),
        (26, 0, "CPU efficiency under 5% after a run time of 2 hours", "other_hold"),
        (26, 0, "Held for disk server maintenance", "other_hold"),
        (26, 102, "Excessive CPU usage", "other_hold"),
        (26, 0, SYSTEM.format("time() - JobCurrentStartDate > 86400"), "time_limit"),
        (26, 0, SYSTEM.format("MemoryUsage > 9 || DiskUsage > 9"), "other_hold"),
        (3, 0, "The job attribute OnExitHold expression 'ExitCode != 0' evaluated to TRUE", "exit_code"),
        (47, 0, "The job exceeded allowed execute duration of 20:00:00", "time_limit"),
        (6, 2, ON + "Failed to execute '/home/a/docker-run.sh': (errno=2: 'No such file or directory')", "executable"),
        (6, 666670, ON + "Failed to execute 'a': OOM killed", "memory"),
        (35, 0, ON + "Unable to find image 'a/b:9' locally", "container"),
        (4, 0, "Job credentials are not available", "credential"),
        (7, 2, ON + "Failed to open '/a/out' as standard output: No such file or directory (errno 2)", "output"),
        (13, 2, ON + "STARTER at 1.2.3.4 failed to send file(s) to <1.2.3.5:9>: error reading from /x/o", "output"),
        (13, 2, ON + "SHADOW at 1.2.3.4 failed to send file(s) to <1.2.3.5:9>: error reading from /x/i", "input"),
        (12, 0, ON + "STARTER at 1.2.3.4 failed to receive file /x/i: FILETRANSFER:1:non-zero exit(5632)", "input"),
        (12, 28, ON + "STARTER at 1.2.3.4 failed to write to file /x/i: (errno 28) No space left on device", "disk"),
        (
            12,
            122,
            "Transfer output files failure at access point a. Details: (errno 122) Disk quota exceeded",
            "output",
        ),
        (13, 256, PLUGIN + "HTTP status 401: the token has expired", "credential"),
        (13, 256, PLUGIN + "something new ( URL file = https://h/memory/token-expired.csv )", "input"),
        (None, None, ON + "Failed to execute 'a': (errno=8: 'Exec format error')", "executable"),
        (3, 0, "The program exited with signal 6", "signal"),
        (3, 0, "Killed by signal 9, probably for using too much memory", "memory"),
        (3, 0, "Ended with a non-zero exit code or a signal", "exit_code"),
        (34, 102, "Killed by signal 9", "memory"),
        (3, 0, "Ran too long; try checkpointing", "time_limit"),
        (3, 0, "Could not write its checkpoint", "other_hold"),
        (26, 0, "Over the queue time limit", "other_hold"),
        (26, 0, "Not allowed on high-mem nodes", "other_hold"),
        (26, 0, "Not allowed on HighMemoryNodes", "other_hold"),
        (26, 0, "Not allowed on large_memory_slots", "other_hold"),
        (26, 0, "Held for high memory usage", "memory"),
        (0, 0, "ARC job failed: LRMS error: (271) job killed: vmem", "memory"),
        (0, 0, "ARC job failed: LRMS error: (271) job killed: wall", "time_limit"),
        (0, 0, "File stage-in failed: Not Found", "input"),
        (0, 0, "File stage-out failed: Forbidden", "output"),
        (0, 0, "ARC job has no credentials", "credential"),
        (None, None, ON + "Failed to open standard output file '/a/out': No such file or directory", "output"),
        (99, 0, "The moon is in the wrong phase", "other_hold"),
    ],
)
def test_a_hold_and_the_eviction_before_it_are_one_loss(code, subcode, reason, fault):
    story = started().evict().hold(code=code, subcode=subcode, reason=reason)
    assert faults(story) == [fault]
    assert (story.losses[0].run.reason, story.losses[0].run.lost_core_seconds) == (reason, 300)


@pytest.mark.parametrize(
    ("kind", "fields", "fault"),
    [
        (Kind.TERMINATED, {"exit_code": 0}, None),
        (Kind.TERMINATED, {"exit_code": 139}, "exit_code"),
        (Kind.TERMINATED, {"signal": 11}, "signal"),
        (Kind.TERMINATED, {"signal": 9, "usage": ROOMY}, "signal"),
        (Kind.TERMINATED, {"signal": 9, "usage": FULL}, "memory"),
        (Kind.TERMINATED, {"exit_code": 1, "usage": FULL}, "exit_code"),
        (Kind.EVICTED, {"exit_code": 1, "requeued": True}, "exit_code"),
        (Kind.EVICTED, {"exit_code": 0, "requeued": True}, None),
        (Kind.EVICTED, {"usage": FULL}, "evicted"),
        (Kind.EVICTED, {"code": 1013, "reason": "Startd was shutdown"}, "evicted"),
        (Kind.EVICTED, {"code": 21, "subcode": 102, "reason": "memory usage exceeded request_memory"}, "memory"),
        (Kind.EVICTED, {"code": 1025}, None),
        (Kind.RECONNECT_FAILED, {"reason": "Job not found at execution machine"}, "lost_contact"),
        (Kind.SHADOW_EXCEPTION, {"reason": "Can no longer talk to condor_starter <1.2.3.4:5>"}, "lost_contact"),
        (Kind.ABORTED, {"reason": "via condor_rm (by user alice)"}, "removed"),
        (Kind.ABORTED, {}, "removed"),
        (Kind.ABORTED, {"reason": "Job removed by SYSTEM_PERIODIC_REMOVE due to disk usage exceeded"}, "disk"),
        (Kind.ABORTED, {"reason": "Removed by the site, for reasons of its own"}, "other_hold"),
    ],
)
def test_other_endings(kind, fields, fault):
    assert faults(started().event(kind, **fields)) == ([fault] if fault else [])


def test_a_start_that_the_slot_fails_is_refused():
    story = Story().submit().event(Kind.SHADOW_EXCEPTION, reason=ON + "Failed to create a user nobody")
    assert faults(story) == ["refused"]


def test_the_figures_choose_among_the_limits_that_an_expression_names():
    reason = SYSTEM.format("MemoryUsage > 9 || DiskUsage > 9")
    assert faults(started().evict(usage=FULL).hold(code=26, reason=reason)) == ["memory"]


@pytest.mark.parametrize("code", [None, 1023])
@pytest.mark.parametrize("delay", [0, 6])
def test_a_policys_removal_explains_the_eviction_before_it(code, delay):
    story = started().evict(code=code).wait(delay).event(Kind.ABORTED, reason="wall time exceeded allowed max")
    assert faults(story) == ["time_limit"]
    assert story.losses[0].run.reason == "wall time exceeded allowed max"


def test_a_hold_with_no_reason_takes_that_of_the_exception_before_it():
    reason = ON + "FILETRANSFER:1:non-zero exit (1) from p. |Error: 404: no such object ( URL file = https://h/a )|"
    story = Story().submit().event(Kind.SHADOW_EXCEPTION, reason=reason).hold(code=None, reason=None)
    assert faults(story) == ["input"]
    assert "https://h/a was not found (404)" in story.open("broken_job")[0].summary


def test_a_hold_of_a_waiting_job_is_a_loss_unless_a_person_asked():
    assert faults(Story().submit().hold(code=14, reason="Cannot access initial working directory")) == ["input"]
    assert faults(Story().submit().hold().release().event(Kind.ABORTED, reason="via condor_rm")) == []


def test_a_job_that_holds_itself_after_a_checkpoint_loses_nothing():
    story = Story().submit()
    for _ in range(6):
        story.execute().wait("2h").evict().hold(code=3, reason="Checkpointed, will resume").wait("1m").release()
    assert (faults(story), story.raised) == ([], [])


@pytest.mark.parametrize(
    ("reason", "blames_image"), [("Image a.sif cannot be read", True), ("unknown group 9000", False)]
)
def test_the_image_is_blamed_only_if_the_reason_names_it(reason, blames_image):
    (finding,) = started().hold(code=35, reason=ON + reason).wait("1m").open("broken_job")
    assert ("the image's name" in finding.summary) is blames_image


def test_an_undefined_expression_is_not_taken_for_a_hold_policy():
    reason = "The job attribute PeriodicRemove expression 'X > 1' evaluated to UNDEFINED"
    (finding,) = started().hold(code=5, reason=reason).wait("1m").open("broken_job")
    assert "make the expression that the reason names true or false" in finding.summary
