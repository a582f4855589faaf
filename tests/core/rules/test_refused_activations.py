import pytest

from condorwatch.core.model.job import Status, WaitsFor
from condorwatch.core.policy.settings import Mode
from tests.story import Story

RULE = "start_failures"


def refuse(story, shadows, slot=lambda number: "slot1@node1", code=1027, executed=0, **facts):
    attributes = {"NumJobStarts": executed, "VacateReasonCode": code, "VacateReason": "Slot does not match job"}
    for number in shadows:
        now = story.wait("1m").now
        story.queue(
            story.ad(shadow_starts=number, last_slot=slot(number), entered_status=now, attributes=attributes, **facts)
        )
    return story


@pytest.fixture
def story():
    return Story(live=True, mode=Mode.ENFORCE, only=[RULE]).submit()


def made(story):
    return [order.avoid for order, receipt in story.actions if not receipt.withheld]


@pytest.mark.parametrize("code", [1006, 1027])
def test_a_slot_that_keeps_refusing_is_avoided(story, code):
    assert not refuse(story, range(1, 10), code=code).raised
    (finding,) = refuse(story, range(10, 13), code=code).open(RULE)
    assert (finding.confidence, finding.machine) == ("confirmed", "node1")
    assert made(story) == [(("slot1@node1",),)]


def test_where_every_machine_refuses_none_is_avoided(story):
    (finding,) = refuse(story, range(1, 30), slot=lambda number: f"slot1@node{number}").open(RULE)
    assert (finding.confidence, made(story)) == ("confirmed", [])


def test_one_refusal_after_old_troubles_is_only_suspected(story):
    (finding,) = refuse(story, [40] * 10).open(RULE)
    assert (finding.confidence, made(story)) == ("suspected", [])


@pytest.mark.parametrize("facts", [{"code": 1005}, {"executed": 12}, {"holds": 12}, {"waits_for": WaitsFor.JOB_ROUTER}])
def test_starts_that_ended_otherwise_do_not_count(story, facts):
    assert not refuse(story, range(12, 18), **facts).raised


def test_the_finding_outlasts_another_try_and_ends_with_a_run(story):
    refuse(story, range(1, 12)).wait("1m")
    assert story.queue(story.ad(status=Status.RUNNING, shadow_starts=12)).open(RULE)
    assert not story.execute().open(RULE)
