import resource
from datetime import UTC

import pytest

from condorwatch.eventlog.live.follower import LogFollower, LogSource
from condorwatch.eventlog.parse.decoding import Decoder
from condorwatch.eventlog.parse.framing import frame
from condorwatch.eventlog.parse.timestamps import Clock
from condorwatch.eventlog.rows import as_events, locate


@pytest.fixture
def log(tmp_path):
    return tmp_path / "EventLog"


@pytest.fixture
def follow():
    """`follow(*paths_or_sources)` gives a follower that is closed after the test."""
    followers = []

    def start(*logs, cursors=None, timezone=UTC, **options):
        followers.append(follower := LogFollower(cursors or {}, timezone, **options))
        follower.follow(log if isinstance(log, LogSource) else LogSource(str(log)) for log in logs)
        return follower

    yield start
    for follower in followers:
        follower.close()


@pytest.fixture(scope="session")
def decode():
    """Gives the events and the skipped events in some bytes, without the cost of starting a worker."""

    def decode(data):
        framed = frame(data, final=True)
        rows, faults = Decoder().rows(framed.frames, 0, Clock(UTC, 1.8e9))
        return as_events(rows), locate(framed.faults + faults, "log", data, 0, 1)

    return decode


@pytest.fixture
def few_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
