import pytest

from condorwatch.core.model.events import Kind
from tests.story import Story

RULE = "start_failures"


def place(slot):
    return {"slot": slot, "machine": slot.rpartition("@")[2], "reason": f"Error from {slot}: no scratch space"}


FAILURES = {
    "shadow exception": lambda story, slot: story.event(Kind.SHADOW_EXCEPTION, **place(slot)),
    "one after the start": lambda story, slot: story.execute(slot=slot).event(Kind.SHADOW_EXCEPTION, **place(slot)),
    "starter's error": lambda story, slot: story.event(Kind.REMOTE_ERROR, **place(slot)).evict(),
}


def fail(story, slots, how="shadow exception", rest="10s"):
    for slot in slots:
        FAILURES[how](story, slot).wait(rest)
    return story


def avoided(story):
    return [order.avoid for order, receipt in story.actions if order.rule == RULE and not receipt.withheld]


@pytest.mark.parametrize("how", FAILURES)
def test_the_tenth_failure_fires_and_the_window_closes_it(how):
    story = fail(Story().submit(), [f"slot1_{n}@node1" for n in range(9)], how)
    assert not story.open(RULE)
    (finding,) = fail(story, ["slot1_9@node1"], how).open(RULE)
    assert finding.summary == "Failed to start 10 times within 1h, mostly on node1: no scratch space."
    assert avoided(story) == [(("slot1@node1",),)]
    assert not story.wait("1h").open(RULE)


def test_several_bad_slots_blame_their_machine_first():
    story = fail(Story().submit(), ["slot1@node1", "slot2@node1"] * 5)
    assert avoided(story) == [(("node1",), ("slot1@node1", "slot2@node1"))]


@pytest.mark.parametrize("machines", [2, 10])
def test_a_job_that_fails_everywhere_is_only_reported(machines):
    story = fail(Story().submit(), [f"slot1@node{n % machines}" for n in range(20)])
    assert story.open(RULE)[0].machine is None
    assert not avoided(story)


def test_one_bad_machine_does_not_hide_the_next():
    story = fail(Story({RULE: {"max_attempts": 100}}).submit(), ["slot1@node1"] * 30 + ["slot1@node2"] * 7)
    assert avoided(story)[-1] == (("slot1@node2",),)


def test_a_run_that_lasts_closes_the_finding():
    story = fail(Story().submit(), ["slot1@node1"] * 10).execute(slot="slot1@node2")
    assert story.open(RULE)
    assert not story.wait("1m").open(RULE)


LOOKALIKES = {
    "preamble to a hold": lambda story: fail(story, ["slot1@node1"], rest="1s").hold(code=13).wait("9s").release(),
    "failures far apart": lambda story: fail(story, ["slot1@node1"], rest="7m"),
    "eviction": lambda story: story.lose_run(),
    "retry": lambda story: story.execute().wait("1s").evict(requeued=True, exit_code=1).wait("9s"),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_lookalikes(name):
    story = Story().submit()
    for _ in range(25):
        LOOKALIKES[name](story)
    assert RULE not in {finding.rule for finding in story.raised}
