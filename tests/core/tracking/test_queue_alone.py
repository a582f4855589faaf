"""Jobs that no log covers, or whose log has a gap."""

from condorwatch.core.actions import HOLD
from condorwatch.core.model.action import Step
from condorwatch.core.model.job import Hold, Status
from condorwatch.core.model.match import Match
from condorwatch.core.model.snapshot import PoolFacts, Snapshot, Waiting
from condorwatch.core.policy.settings import Mode
from tests.story import Story

RULE = "repeated_evictions"


def never_rerun():
    return Story({RULE: {"count": 1, "steps": (Step(HOLD),)}}, live=True, mode=Mode.ENFORCE)


def ran(story, status, **facts):
    usual = {"has_executed": True, "executing_since": story.now - 50, "last_vacate": story.now - 10, "shadow_starts": 1}
    return story.ad(status=status, **usual | facts)


def test_a_vacate_in_the_ad_is_one_interruption_however_often_it_is_seen():
    story = never_rerun()
    ad = ran(story, Status.IDLE)
    story.queue(ad).wait("1m").queue(ran(story, Status.IDLE, last_vacate=ad.last_vacate)).wait("1m")
    assert (len(story.interruptions), story.did()) == (1, [("1.0", "hold", "done")])


def test_a_vacate_that_came_with_a_hold_or_before_any_start_is_none():
    for facts in ({"holds": 1}, {"has_executed": False, "executing_since": None}):
        story = never_rerun()
        assert not story.queue(ran(story, Status.IDLE, **facts)).wait("1m").interruptions


def test_a_log_that_is_read_late_does_not_count_it_again():
    story = never_rerun()
    story.queue(ran(story, Status.IDLE, executing_since=story.now - 50))
    now = story.now
    for seconds_ago, tell in ((60, story.submit), (50, story.execute), (10, story.evict)):
        story.now = now - seconds_ago
        tell()
    story.now = now
    story.wait("1m").queue(ran(story, Status.IDLE, last_vacate=now - 10)).wait("1m")
    assert (len(story.interruptions), len(story.did())) == (1, 1)


def test_after_a_gap_the_queue_tells_of_the_missed_eviction():
    story = never_rerun().submit().execute().wait("1h")
    rerun = {"executing_since": story.now - 5, "shadow_starts": 2}
    assert not story.queue(ran(story, Status.RUNNING, **rerun)).did()
    story.engine.state.histories[1, 0].queue_vacate = None
    story.engine.note_gap({0})
    assert story.queue(ran(story, Status.RUNNING, **rerun)).did() == [("1.0", "hold", "done")]


def test_the_queue_shows_that_an_evict_event_only_accompanied_a_hold():
    story = never_rerun().submit().execute().wait("1m").evict()
    story.queue(story.ad(status=Status.HELD, holds=1, hold=Hold(story.now, 1)))
    assert not story.wait("10m").hold().release().wait("1m").interruptions


def test_a_job_that_left_without_an_event_is_forgotten():
    story = never_rerun().submit().lose_run()
    story.queue(story.ad()).wait("1m").queue(gone=["1.0"])
    assert not story.open(RULE)
    assert not story.wait("11m").engine.state.histories


def test_an_event_in_two_logs_counts_once():
    story = Story()
    for _ in range(3):
        story.execute(source=1).execute(source=2).wait("1m").evict(source=2).evict(source=1).wait("5s")
    assert len(story.wait("1m").interruptions) == 3


def test_an_old_log_is_not_held_against_the_job_that_has_its_id_now():
    story = never_rerun().submit().lose_run().wait("1h")
    assert not story.queue(story.ad(submitted=story.now - 60)).wait("1m").did()


def test_a_sweep_that_leaves_the_idle_jobs_out_keeps_their_findings():
    story = Story(live=True).submit().wait("2h")
    story.queue(story.ad(), waiting={"1.0": Waiting(match=Match(4, 0), considered_at=None)}).wait("1m")
    story.engine.observe(Snapshot(observed_at=story.now, pool=PoolFacts(observed_at=story.now)))
    assert story.open("unmatchable")
    assert not story.queue().open("unmatchable")


def test_a_vacate_that_is_counted_before_it_is_dated_is_not_lost():
    story = Story(live=True)
    first = ran(story, Status.RUNNING, last_vacate=None, vacates=1)
    story.queue(first).wait("3s")
    story.queue(ran(story, Status.IDLE, executing_since=first.executing_since, last_vacate=story.now - 2, vacates=1))
    assert story.engine.state.histories[first.job].interruption_count == 1
