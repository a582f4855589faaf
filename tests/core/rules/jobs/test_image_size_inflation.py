import pytest

from condorwatch.core.model.job import WaitsFor
from condorwatch.core.model.match import Edit, Match
from condorwatch.core.policy.settings import Mode
from tests.story import Story

RULE = "image_size_inflation"
REPAIR = (Edit("RequestMemory", "64", old="ImageSize / 1024"),)
BLOCKED = {"image_kb": 8_000_000, "rss_kb": 13_000, "match": Match(4, 0, blocked_by_image=True, image_repair=REPAIR)}


def idle(minutes, **differences):
    story = Story(live=True, mode=Mode.ENFORCE).submit().lose_run().wait(minutes * 60)
    return story.queue(story.ad(**BLOCKED | differences))


def test_a_blocked_job_is_repaired_once():
    story = idle(10)
    assert "7.6 GB" in story.open(RULE)[0].summary
    assert [order.edits for order, _ in story.actions] == [REPAIR]
    # Its owner puts the old expression back.
    story.wait("1h").queue(story.ad(**BLOCKED))
    assert story.did(RULE) == [("1.0", "repair", "done")]


@pytest.mark.parametrize(
    "differences",
    [
        {"match": Match(4, 4)},
        {"match": Match(4, 0)},
        {"match": None},
        {"rss_kb": None},
        {"rss_kb": 2_200_000},
        {"waits_for": WaitsFor.JOB_ROUTER},
    ],
)
def test_lookalikes_are_left_alone(differences):
    assert not idle(10, **differences).open(RULE)


def test_it_waits_for_idle_for():
    assert not idle(9).open(RULE)


def test_a_block_that_no_edit_can_cure_is_only_reported():
    assert idle(10, match=Match(4, 0, blocked_by_image=True)).did(RULE) == [("1.0", "repair", "no_remedy")]
