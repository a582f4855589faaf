"""Why runs ended, on a virtual clock."""

import copy

import pytest

from condorwatch.core.engine import Engine
from condorwatch.core.model.events import JobId, Kind, Transfer
from condorwatch.core.model.history import Ending
from condorwatch.core.tracking.causes import BY_CODE, CAUSES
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
        ({"code": 1009}, "vacated"),
        ({"code": 1012}, "startd_crash"),
        ({"code": 1021}, "setup_failed"),
        ({"code": 34}, "instead_of_hold"),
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


@pytest.mark.parametrize("code", [None, 1005])
@pytest.mark.parametrize(
    ("gap", "job", "slot"),
    [(8, "2.0", 1), (0, "1.0", 1), (0, "1.1", 1), (0, "2.0", 2)],
    ids=["late", "its own", "its cluster's", "elsewhere"],
)
def test_other_starts_prove_nothing(gap, job, slot, code):
    assert causes(running().evict(code=code).wait(gap).execute(job, f"slot{slot}@node1")) == [("unknown", False)]


@pytest.mark.parametrize(
    ("job", "slot", "cause"), [("2.0", 1, "preempted"), ("2.0", 2, "unknown"), ("1.1", 1, "unknown")]
)
def test_a_preemptor_may_have_input_to_transfer_first(job, slot, cause):
    story = running().evict(code=1005)
    story.event(Kind.FILE_TRANSFER, job, transfer=Transfer.INPUT_STARTED, slot=f"slot{slot}@node1")
    assert causes(story) == [(cause, cause == "preempted")]


def test_jobs_that_swap_slots_did_not_preempt_each_other():
    story = running("1.0", "2.0", "3.0").evict("1.0").evict("2.0").wait("1s")
    assert causes(story.execute("2.0", "slot1@node1").execute("1.0", "slot2@node1")) == [("unknown", False)] * 2


@pytest.mark.parametrize("code", [None, 1005])
def test_suspended_and_then_evicted_is_the_machines_policy(code):
    story = running().event(Kind.SUSPENDED).wait("10m").event(Kind.UNSUSPENDED).evict(code=code).execute("2.0")
    assert causes(story) == [("machine_policy", True)]


def test_all_jobs_of_a_machine_ending_together_is_no_preemption_even_if_it_soon_fills_again():
    story = running("1.0", "3.0").evict("1.0").wait("1s").evict("3.0").wait("3s").execute("2.0")
    assert causes(story) == [("machine_emptied", True)] * 2


@pytest.mark.parametrize("code", [None, 1005])
def test_one_cluster_shows_a_drain_only_if_it_runs_on_elsewhere(code):
    def after_evicting(*jobs):
        story = running("1.0", "1.1").execute("1.2", "slot1@node2").wait("1m")
        for job in jobs:
            story.evict(job, code=code)
        return causes(story)

    assert after_evicting("1.0", "1.1") == [("machine_emptied", True)] * 2
    assert after_evicting("1.0", "1.1", "1.2") == [("unknown", False)] * 3


@pytest.mark.parametrize(("code", "ending"), [(1, Ending.HELD), (1023, Ending.REMOVED), (1025, Ending.RESUMABLE)])
def test_some_codes_are_no_loss(code, ending):
    story = running().evict(code=code).wait("1m")
    history = story.engine.state.histories[JobId(1, 0)]
    assert ([run.ending for run in history.runs], history.interruption_count, causes(story)) == ([ending], 0, [])


def test_every_other_vacate_code_has_a_cause():
    assert [code for code in range(1000, 1037) if code not in BY_CODE] == [1005, 1023, 1025]


@pytest.mark.parametrize("is_logged", [True, False], ids=["restart", "crash"])
def test_dagman_loses_no_run_with_its_schedd(is_logged):
    story = Story().event(Kind.EXECUTE, machine="ap", on_schedd=True).wait("5h")
    if is_logged:
        story.evict()
    story.wait("1m").event(Kind.EXECUTE, machine="ap", on_schedd=True).wait("3h")
    history = story.engine.state.histories[JobId(1, 0)]
    assert ([run.ending for run in history.runs], history.lost_core_seconds) == ([Ending.RESUMABLE], 0)
    assert not story.interruptions + story.raised


def test_a_held_dagman_was_not_stopped_by_its_schedd():
    story = Story().event(Kind.EXECUTE, machine="ap", on_schedd=True).wait("5h").evict().hold()
    assert [run.ending for run in story.engine.state.histories[JobId(1, 0)].runs] == [Ending.HELD]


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


@pytest.mark.parametrize("code", [None, 1005])
def test_a_restart_keeps_the_evidence_that_a_slot_evicts_unprompted(code):
    story = Story()
    for job in ("1.0", "2.0"):
        story.execute(job).wait("5m").evict(job, code=code).wait("1m")
    story = restarted(story).execute("3.0").wait("5m").evict("3.0", code=code).execute("4.0")
    assert causes(story) == [("machine_policy", True)]
