import pytest

from condorwatch.core.actions import AVOID_MACHINE, HOLD
from condorwatch.core.model.action import Step
from condorwatch.core.model.events import Kind, Transfer
from tests.story import Story

RULE = "repeated_evictions"
NEVER_RERUN = {RULE: {"count": 1, "steps": (Step(HOLD),)}}


def lose(story, times, **how):
    for _ in range(times):
        story.lose_run(**how)
    return story


def test_the_fifth_interruption_within_the_window_fires_and_the_window_closes_it():
    story = lose(Story().submit(), 4)
    assert not story.open(RULE)
    (finding,) = lose(story, 1).open(RULE)
    assert (finding.confidence, finding.evidence["interruptions"]) == ("confirmed", 5)
    assert [(order.action, order.avoid) for order, _ in story.actions] == [(AVOID_MACHINE, (("slot1@node1",),))]
    assert not story.wait("6h").open(RULE)


def test_interruptions_spread_over_days_are_reported_late_and_not_acted_on():
    story = lose(Story().submit(), 19, after="2h")
    assert not story.open(RULE)
    assert lose(story, 1, after="2h").open(RULE)[0].confidence == "suspected"


def test_scattered_evictions_blame_no_machine():
    story = Story().submit()
    for node in range(5):
        story.lose_run(slot=f"slot1@node{node}")
    assert story.did(RULE) == [("1.0", "avoid_machine", "no_remedy")]


def test_a_run_that_outlasts_the_lost_ones_closes_the_finding():
    story = lose(Story().submit(), 5).execute().wait("2m")
    assert story.open(RULE)
    assert not story.wait("2m").open(RULE)


def test_a_job_that_checkpoints_is_left_alone():
    story = lose(Story().submit(), 6, checkpointed=True)
    for _ in range(6):
        story.execute().wait("1m").event(Kind.FILE_TRANSFER, transfer=Transfer.OUTPUT_FINISHED)
        story.wait("1m").evict().wait("5s")
    assert not story.raised


OURS = f"condorwatch: {RULE}: "
INTERRUPTIONS = {
    "eviction": lambda story: story.evict(),
    "failed reconnect": lambda story: story.event(Kind.DISCONNECTED).event(Kind.RECONNECT_FAILED),
    "shadow exception": lambda story: story.event(Kind.SHADOW_EXCEPTION),
    "second start": lambda story: story.execute(),
    "eviction, and a hold much later": lambda story: story.evict().wait("1m").hold().wait("1m").release(),
    "exception and its evict event": lambda story: story.event(Kind.SHADOW_EXCEPTION).evict(),
    "eviction, and our prompt hold": lambda story: story.evict().hold(reason=OURS).release(reason=OURS),
}
LOOKALIKES = {
    "hold": lambda story: story.evict().wait("1s").hold().wait("1m").release(),
    "hold, by its code": lambda story: story.evict(code=1).wait("1m").hold().release(),
    "hold before its evict event": lambda story: story.hold(code=26).evict().release(),
    "hold with no evict event": lambda story: story.hold(code=3).release().wait("5s").execute(),
    "release that overtook its hold": lambda story: story.release().wait("9s").evict(),
    "release in place of the hold event": lambda story: story.evict().release(),
    "exception before a hold": lambda story: story.event(Kind.SHADOW_EXCEPTION).hold(code=13).release(),
    "removal": lambda story: story.evict().wait("1s").event(Kind.ABORTED),
    "retry": lambda story: story.evict(requeued=True, exit_code=1),
    "failed start": lambda story: story.evict(requeued=True).wait("9s").event(Kind.REMOTE_ERROR).evict(),
    "reconnect": lambda story: story.event(Kind.DISCONNECTED).event(Kind.RECONNECTED),
}


@pytest.mark.parametrize("name", [*INTERRUPTIONS, *LOOKALIKES])
def test_what_counts_as_an_interruption(name):
    story = Story(NEVER_RERUN).submit().execute().wait("1m")
    (INTERRUPTIONS | LOOKALIKES)[name](story).wait("1m")
    assert len(story.interruptions) == (name in INTERRUPTIONS)
    assert story.did(RULE) == [("1.0", "hold", "would")] * (name in INTERRUPTIONS)


def test_a_reused_job_id_starts_afresh():
    story = lose(Story().submit(), 4).event(Kind.ABORTED).wait("1s").submit()
    assert not lose(story, 4).raised
