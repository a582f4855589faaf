import threading
import time

import pytest
import time_machine

from condorwatch.core.model.units import DAY
from condorwatch.service.timers import Timers
from devpool.pool import wait_for

YEAR = 365 * DAY


@pytest.fixture
def clock():
    with time_machine.travel(time.time()) as wall_clock:
        yield wall_clock


@pytest.fixture
def timers():
    timers = Timers(["one"])
    yield timers
    timers.stop()


def wait_runs(timers, runs):
    target = len(runs) + 3
    wait_for(lambda: timers.follow_clock() or len(runs) >= target, "more runs", timeout=20, every=0.05)


def test_a_run_is_not_lost_when_the_clock_goes_back_just_after_it_was_booked(clock, timers):
    ran = threading.Event()
    timers.once("one", ran.set)

    clock.shift(-DAY)
    timers.start()

    assert ran.wait(20)


@pytest.mark.parametrize("steps", [[-DAY], [DAY, -DAY], [50 * YEAR], [-50 * YEAR]])
def test_the_beat_goes_on_after_steps_of_the_clock(clock, timers, steps):
    runs = []
    timers.every(0.05, "one", lambda: runs.append(time.time()))
    timers.start()
    wait_runs(timers, runs)

    for step in steps:
        clock.shift(step)
        wait_runs(timers, runs)
        assert runs[-1] == pytest.approx(time.time(), abs=60)


def test_following_a_steady_clock_brings_no_run_forward(timers):
    runs, last = [], threading.Event()
    timers.every(3600, "one", lambda: runs.append(1))
    timers.start()
    wait_for(lambda: runs, "the first run", every=0.05)

    timers.follow_clock()
    timers.once("one", last.set)

    assert last.wait(20)
    assert runs == [1]
