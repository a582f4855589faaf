import pytest

from condorwatch.core.actions import NOTIFY, REPORT
from condorwatch.core.model.action import Step
from condorwatch.core.model.match import Match
from condorwatch.core.model.order import ActionResult, Receipt
from condorwatch.core.model.snapshot import Waiting
from condorwatch.core.policy.settings import Mode
from tests.story import START, Story

RULE = "negotiator_stalled"


def wait(story, minutes, jobs=("1.0",), cycle=lambda now: None, stamp=lambda now: None, free=("slot1@node1",), **facts):
    for _ in range(minutes):
        now = story.wait("1m").now
        waiting = dict.fromkeys(jobs, Waiting(match=Match(4, 4, free), considered_at=None))
        waiting["9.0"] = Waiting(match=Match(4, 4), considered_at=stamp(now))
        ads = map(story.ad, jobs)
        story.queue(*ads, waiting=waiting, negotiator_asked=bool(free), last_negotiation=cycle(now), **facts)
    return story


def submitted(mode=Mode.ENFORCE):
    return Story(live=True, mode=mode).submit()


def nudges(story):
    return [(job, result) for job, action, result in story.did() if action == "nudge"]


@pytest.mark.parametrize("cycle", [lambda now: None, lambda now: START], ids=["silent", "answers"])
def test_once_asking_has_failed_it_is_confirmed_and_no_other_job_is_nudged(cycle):
    story = submitted()
    story.schedd.receipt = Receipt(ActionResult.REFUSED)
    wait(story, 30, cycle=cycle)
    story.schedd.receipt = Receipt(ActionResult.DONE)
    (finding,) = wait(story, 8, cycle=cycle).open(RULE)
    assert (finding.job, finding.confidence, finding.evidence["asked"]) == (None, "confirmed", True)

    wait(story.submit("2.0"), 45, jobs=("1.0", "2.0"), cycle=cycle)
    assert [one for one in nudges(story) if one[1] != "refused"] == [("1.0", "done"), ("2.0", "covered")]
    assert not wait(story, 1, jobs=("1.0", "2.0"), cycle=lambda now: now).open(RULE)


def test_a_silent_negotiator_that_nobody_has_asked_is_only_suspected():
    story = wait(submitted(Mode.OBSERVE), 29)
    assert not story.open(RULE)
    (finding,) = wait(story, 30).open(RULE)
    assert finding.confidence == "suspected"
    assert nudges(story) == [("1.0", "would")]


def test_one_that_answers_gets_twice_the_time_unless_it_was_asked():
    story = wait(submitted(Mode.OBSERVE), 59, cycle=lambda now: START)
    assert not story.open(RULE)
    assert wait(story, 1, cycle=lambda now: START).open(RULE)


@pytest.mark.parametrize(
    "facts",
    [{"cycle": lambda now: now - 50}, {"stamp": lambda now: now - 50}, {"free": ()}, {"schedd_is_full": True}],
    ids=["cycles run", "other jobs are considered", "full pool", "MAX_JOBS_RUNNING"],
)
def test_look_alikes_are_left_alone(facts):
    assert RULE not in [finding.rule for finding in wait(submitted(), 120, **facts).raised]


@pytest.mark.parametrize("action", [REPORT, NOTIFY])
def test_words_are_no_request_for_a_cycle(action):
    story = Story({"never_negotiated": {"steps": (Step(action),)}}, live=True, mode=Mode.ENFORCE).submit()
    (finding,) = wait(story, 45).open(RULE)
    assert (finding.confidence, finding.evidence["asked"]) == ("suspected", False)
