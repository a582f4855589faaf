from dataclasses import replace

import pytest

from condorwatch.core.actions import NOTIFY, NUDGE, RESCHEDULE
from condorwatch.core.model.action import Step
from condorwatch.core.model.blockage import Blockage
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import WaitsFor
from condorwatch.core.model.match import Edit, Match
from condorwatch.core.model.obstacles import Standing
from condorwatch.core.model.order import ActionResult, Receipt
from condorwatch.core.model.snapshot import Waiting
from condorwatch.core.policy.settings import Mode, Safety
from tests.story import START, Story

RULE = "never_negotiated"
BLOCKAGE = Blockage(limit=20, jobs=25, clusters=(7,), priority=0, hopeless=True, cure=4)
CYCLING = {"cycle": lambda now: now - 20}
REJECTED = CYCLING | {"stamp": lambda now: now - 20, "rejection": "no match found"}


def wait(story, minutes, free=lambda now: ("slot1@node1",), stamp=lambda now: None, cycle=lambda now: START, **facts):
    ad_facts = {
        name: facts.pop(name)
        for name in ("waits_for", "removed_if_held", "released_early", "materialized")
        if name in facts
    }
    known = {name: facts.pop(name) for name in ("rejection", "blockage", "first_seen") if name in facts}
    standing, matched = facts.pop("standing", lambda now: Standing()), facts.pop("matched", lambda now: None)
    for _ in range(minutes):
        now = story.wait("1m").now
        waiting = Waiting(
            match=Match(4, 4, free(now)),
            considered_at=stamp(now),
            matched_at=matched(now),
            standing=standing(now),
            **known,
        )
        story.queue(story.ad(**ad_facts), waiting={"1.0": waiting}, last_negotiation=cycle(now), **facts)
    return story


def submitted(**settings):
    return Story({RULE: settings}, live=True, mode=Mode.ENFORCE, only=[RULE]).submit()


def test_it_reschedules_after_half_an_hour_and_nudges_five_minutes_later():
    story = wait(submitted(), 29)
    assert not story.raised
    assert wait(story, 5).did(RULE) == [("1.0", "reschedule", "done")]
    assert wait(story, 1).did(RULE)[1:] == [("1.0", "nudge", "done")]
    assert len(wait(story, 60).did(RULE)) == 2


def test_where_reschedule_is_refused_it_nudges_at_once():
    story = submitted()
    story.schedd.receipt = Receipt(ActionResult.REFUSED)
    assert [action for _, action, _ in wait(story, 30).did(RULE)] == ["reschedule", "nudge"]


def test_a_job_that_a_hold_would_delete_is_never_nudged():
    assert wait(submitted(), 40, removed_if_held=True).did(RULE)[1:] == [("1.0", "nudge", "hold_would_remove")]


@pytest.mark.parametrize(
    "facts",
    [
        {"free": lambda now: ()},
        {"free": lambda now: (f"slot{now}@node1",)},
        {"stamp": lambda now: now - 60},
        {"stamp": lambda now: START, "rejection": "group quota exceeded"},
        {"waits_for": "deferral"},
        {"waits_for": WaitsFor.JOB_ROUTER},
        {"schedd_is_full": True},
        {"standing": lambda now: Standing(running_limit=5)},
        {"standing": lambda now: Standing(ceiling=5), "blockage": BLOCKAGE},
        {"free": lambda now: (), "blockage": BLOCKAGE},
        REJECTED | {"matched": lambda now: now - 20},
        REJECTED | {"free": lambda now: (f"slot{now // 600}@node1",)},
    ],
)
def test_a_job_that_only_waits_is_left_alone(facts):
    assert not wait(submitted(), 90, **facts).open(RULE)


def test_while_cycles_run_it_is_only_suspected():
    story = wait(submitted(), 60, **CYCLING)
    assert [result for _, _, result in story.did(RULE)] == ["suspected"]


def test_a_job_that_was_released_too_early_is_nudged_though_cycles_run():
    story = wait(submitted(), 40, cycle=lambda now: now - 20, released_early=True)
    assert story.did(RULE) == [("1.0", "reschedule", "done"), ("1.0", "nudge", "done")]


def test_a_job_behind_unmatchable_ones_is_put_first_and_never_nudged():
    story = wait(submitted(), 29, blockage=BLOCKAGE, **CYCLING)
    assert not story.raised
    (finding,) = wait(story, 60, blockage=BLOCKAGE, **CYCLING).open(RULE)
    assert (finding.confidence, finding.evidence["blocking_clusters"]) == ("confirmed", [7])
    assert story.did(RULE) == [("1.0", "repair", "done")]
    assert story.actions[0][0].edits == (Edit("JobPrio", "4", "0"),)


def test_the_other_blocked_jobs_go_by_their_leaders_free_slot():
    story = submitted().submit("1.1")
    leader = Waiting(match=Match(4, 4, ("slot1@node1",)), considered_at=None, blockage=BLOCKAGE, alike=9, unlisted=7)
    waiting = {"1.0": leader, "1.1": replace(leader, leads=False, leader=JobId(1, 0), unlisted=0)}
    for _ in range(31):
        story.wait("1m").queue(story.ad(), story.ad("1.1"), waiting=waiting)
    assert story.did(RULE) == [("1.0", "repair", "done"), ("1.1", "repair", "done")]
    assert sum(finding.stands_for for finding in story.open(RULE)) == 9


def charged(**more):
    return {"standing": lambda now: Standing(charged_in_vain_at=now - 20, **more)}


@pytest.mark.parametrize(
    ("facts", "obstacle"),
    [
        (CYCLING | {"blockage": replace(BLOCKAGE, hopeless=False)}, "blocked"),
        (CYCLING | {"blockage": replace(BLOCKAGE, cure=None)}, "blocked"),
        (CYCLING | charged(), "claim_fails"),
        (REJECTED | charged(), "claim_fails"),
        (CYCLING | charged(refused_job=JobId(2, 0)), "activation_refused"),
        (REJECTED, "rejected"),
    ],
)
def test_what_no_step_can_cure_is_only_named(facts, obstacle):
    story = wait(submitted(), 90, **facts)
    (finding,) = story.raised
    assert (finding.confidence, finding.evidence["obstacle"]) == ("confirmed", obstacle)
    assert not story.did(RULE)


def test_the_last_charge_of_a_negotiator_that_has_stopped_is_no_failed_claim():
    story = wait(submitted(), 40, standing=lambda now: Standing(charged_in_vain_at=START))
    assert [action for _, action, _ in story.did(RULE)] == ["reschedule", "nudge"]


def test_a_sites_own_steps_are_taken_once_and_without_the_useless_nudge():
    story = wait(submitted(steps=(Step(NOTIFY), Step(NUDGE))), 90, **REJECTED)
    assert story.did(RULE) == [("1.0", "notify", "done")]


def test_a_job_that_was_put_first_is_given_time_to_start():
    story = wait(submitted(), 30, blockage=BLOCKAGE, **CYCLING)
    assert not wait(story, 4, **CYCLING).open(RULE)
    assert [finding.confidence for finding in wait(story, 1, **CYCLING).open(RULE)] == ["suspected"]


@pytest.mark.parametrize("told_by", ["ad", "log", "first sight"])
def test_a_late_materialized_job_is_idle_from_when_it_appears(told_by):
    story = Story(live=True, only=[RULE]).wait("5h")
    appeared = story.now
    if told_by == "log":
        story.submit().wait("20m")
    ad = {"entered_status": START, "materialized": appeared if told_by == "ad" else None}
    first_seen = None if told_by == "ad" else story.now
    waiting = Waiting(match=Match(4, 4, ("slot1@node1",)), considered_at=None, first_seen=first_seen)
    while not story.raised:
        assert story.now < appeared + 3600
        story.wait("1m").queue(story.ad(**ad), waiting={"1.0": waiting})
    assert story.now == appeared + 1800


def test_a_site_that_allows_no_repair_still_reschedules():
    safety = Safety(allow=frozenset({RESCHEDULE, NUDGE}))
    story = wait(Story(live=True, mode=Mode.ENFORCE, only=[RULE], safety=safety).submit(), 40)
    assert story.did(RULE) == [("1.0", "reschedule", "done"), ("1.0", "nudge", "done")]


@pytest.mark.parametrize("before", [{}, CYCLING | {"blockage": replace(BLOCKAGE, hopeless=False)}])
def test_a_job_that_turns_out_to_be_blocked_for_good_is_still_put_first(before):
    story = wait(wait(submitted(), 32, **before), 30, blockage=BLOCKAGE, **CYCLING)
    assert story.did(RULE)[-1] == ("1.0", "repair", "done")
    assert "nudge" not in [action for _, action, _ in story.did(RULE)]
