import time

import pytest

from condorwatch.core.model.events import Kind
from condorwatch.eventlog.live.follower import LogSource
from devpool.pool import wait_for
from tests.eventlog.logs import replay

ROTATING = "EVENT_LOG_MAX_SIZE = 4000\nEVENT_LOG_MAX_ROTATIONS = 200\nEVENT_LOG_JOB_AD_INFORMATION_ATTRS = Owner\n"


def submitted(events):
    return list(map(str, sorted(event.job for event in events if event.kind == Kind.SUBMIT)))


def about_jobs(events):
    return [event for event in events if event.kind != 8]


@pytest.mark.parametrize("options", ["", "JSON,UTC,SUB_SECOND", "XML"])
def test_the_global_log_is_followed_through_rotations_and_a_restart(start_pool, follow, options):
    pool = start_pool(ROTATING + (f"EVENT_LOG_FORMAT_OPTIONS = {options}\n" if options else ""))
    events, cursors = [], {}

    def read(follower):
        reading = follower.poll(time.time())
        assert not reading.gaps and not reading.skipped
        events.extend(reading.events)
        cursors.update(reading.cursors)
        return submitted(events)

    follower = follow(pool.event_log, timezone=None)
    jobs = pool.submit("hold = true", queue="15")
    wait_for(lambda: read(follower) == jobs, "the first submit events")
    follower.close()
    jobs += pool.submit("hold = true\nlog = job.log\nlog_xml = true", queue="30")
    follower = follow(pool.event_log, cursors=cursors, timezone=None)
    wait_for(lambda: read(follower) == jobs, "the submit events written while nothing followed")

    def replayed():
        return about_jobs(replay(*pool.event_log.parent.glob("EventLog*"), timezone=None)[0])

    wait_for(lambda: read(follower) and about_jobs(events) == replayed(), "a replay to agree", 20)

    assert sum(event.kind == 8 for event in events) > 3
    assert {event.owner for event in events if event.kind == Kind.JOB_AD_INFORMATION} == {pool.user("alice")}
    assert all(abs(event.time - time.time()) < 1500 for event in events)
    own = follow(LogSource(str(pool.home("alice") / "job.log"), pool.user("alice"))).poll(time.time())
    assert submitted(own.events) == jobs[15:]
