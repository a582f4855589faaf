import pytest

from condorwatch.core.model.match import Match
from condorwatch.core.model.order import ActionResult, Receipt
from condorwatch.core.model.snapshot import Waiting
from condorwatch.core.policy.settings import Mode
from tests.story import START, Story

RULE = "never_negotiated"


def wait(story, minutes, free=lambda now: ("slot1@node1",), stamp=lambda now: None, cycle=lambda now: START, **facts):
    ad_facts = {name: facts.pop(name) for name in ("waits_for", "removed_if_held", "released_early") if name in facts}
    rejection = facts.pop("rejection", None)
    for _ in range(minutes):
        now = story.wait("1m").now
        waiting = Waiting(match=Match(4, 4, free(now)), considered_at=stamp(now), rejection=rejection)
        story.queue(story.ad(**ad_facts), waiting={"1.0": waiting}, last_negotiation=cycle(now), **facts)
    return story


def submitted():
    return Story(live=True, mode=Mode.ENFORCE, only=[RULE]).submit()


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
        {"schedd_is_full": True},
    ],
)
def test_a_job_that_only_waits_is_left_alone(facts):
    assert not wait(submitted(), 90, **facts).open(RULE)


def test_while_cycles_run_it_is_only_suspected():
    assert wait(submitted(), 60, cycle=lambda now: now - 20).did(RULE) == [("1.0", "reschedule", "suspected")]


def test_a_job_that_was_released_too_early_is_nudged_though_cycles_run():
    story = wait(submitted(), 40, cycle=lambda now: now - 20, released_early=True)
    assert story.did(RULE) == [("1.0", "reschedule", "done"), ("1.0", "nudge", "done")]
