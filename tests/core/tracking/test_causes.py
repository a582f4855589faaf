"""Why runs ended, on a virtual clock."""

import copy

import pytest

from condorwatch.core.engine import Engine
from condorwatch.core.model.events import JobId, Kind
from condorwatch.core.tracking.causes import CAUSES
from condorwatch.core.tracking.state import State
from tests.story import Story


def causes(story):
    found = [(run.cause, run.cause_inferred) for _, run in story.wait("11s").interruptions]
    assert {cause for cause, _ in found} <= set(CAUSES)
    return found


def running(*jobs):
    story = Story()
    for number, job in enumerate(jobs or ["1.0"], 1):
        story.execute(job, f"slot{number}@node1")
    return story.wait("5m")


@pytest.mark.parametrize(
    ("told", "cause"),
    [
        ({"code": 1011}, "machine_policy"),
        ({"code": 1014}, "drain"),
        ({"code": 1022}, "vacated"),
        ({"code": 1999}, "unknown"),
        ({"reason": "User requested the job to vacate"}, "vacated"),
        ({"reason": "The job attribute PeriodicVacate expression 'true' evaluated to TRUE"}, "job_policy"),
    ],
)
def test_what_the_log_states_is_taken_at_once_whoever_comes_next(told, cause):
    story = running().evict(**told).execute("2.0").wait("3s")
    assert [(run.cause, run.cause_inferred) for _, run in story.interruptions] == [(cause, False)]


@pytest.mark.parametrize("code", [None, 1005])
def test_a_job_that_takes_the_slot_at_once_is_the_preemptor(code):
    story = running().evict(code=code).wait("4s").execute("2.0")
    assert causes(story) == [("preempted", True)]
    assert story.interruptions[0].run.successor == JobId(2, 0)


def test_the_preemptors_start_may_be_logged_first():
    assert causes(running().execute("2.0").wait("1s").evict()) == [("preempted", True)]


@pytest.mark.parametrize(
    ("gap", "job", "slot"), [("8s", "2.0", "slot1@node1"), ("0s", "1.0", "slot1@node1"), ("0s", "2.0", "slot2@node1")]
)
def test_a_late_start_its_own_or_one_elsewhere_proves_nothing(gap, job, slot):
    assert causes(running().evict().wait(gap).execute(job, slot)) == [("unknown", False)]


def test_jobs_that_swap_slots_did_not_preempt_each_other():
    story = running("1.0", "2.0", "3.0").evict("1.0").evict("2.0").wait("1s")
    assert causes(story.execute("2.0", "slot1@node1").execute("1.0", "slot2@node1")) == [("unknown", False)] * 2


def test_suspended_and_then_evicted_is_the_machines_policy():
    story = running().event(Kind.SUSPENDED).wait("10m").event(Kind.UNSUSPENDED).evict().execute("2.0")
    assert causes(story) == [("machine_policy", True)]


def test_all_jobs_of_a_machine_ending_together_is_no_preemption_even_if_it_soon_fills_again():
    story = running("1.0", "1.1").evict("1.0").wait("1s").evict("1.1").wait("3s").execute("2.0")
    assert causes(story) == [("machine_emptied", True)] * 2


def test_runs_that_end_at_the_same_age_point_to_a_policy():
    def lost_after(*ages):
        story = Story()
        for number, age in enumerate(ages):
            story.lose_run(after=age, slot=f"slot1@node{number}")
        return causes(story)[-1]

    assert lost_after(3600, 3604, 3601) == ("machine_policy", True)
    assert lost_after(3600, 2000, 3601) == ("unknown", False)


def test_a_lost_connection_is_stated_or_inferred():
    assert causes(running().event(Kind.RECONNECT_FAILED)) == [("lost_connection", False)]
    assert causes(running().execute(slot="slot1@node2")) == [("lost_connection", True)]


def restarted(story):
    stored = copy.deepcopy(State(histories=story.engine.state.histories, clusters=story.engine.state.clusters))
    again = Story()
    again.engine = Engine(again.engine.policy, stored, now=story.now)
    again.now = story.now
    return again


def test_a_restart_keeps_the_evidence_of_a_preemption():
    story = restarted(running().execute("2.0").wait("1s")).evict()
    assert causes(story) == [("preempted", True)]


def test_a_restart_keeps_the_evidence_that_a_slot_evicts_unprompted():
    story = Story()
    for job in ("1.0", "2.0"):
        story.execute(job).wait("5m").evict(job).wait("1m")
    story = restarted(story).execute("3.0").wait("5m").evict("3.0").execute("4.0")
    assert causes(story) == [("machine_policy", True)]
