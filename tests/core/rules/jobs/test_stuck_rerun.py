import pytest

from condorwatch.core.model.events import Kind, Transfer
from condorwatch.core.model.job import Output, Status, Visibility
from condorwatch.core.policy.settings import Mode
from tests.story import Story

RULE = "stuck_rerun"
STILL = Output(Visibility.VISIBLE, size=10, modified=0)


def rerun(siblings=3, sibling_time="10m", live=True, **settings):
    story = Story({RULE: settings}, live=live, mode=Mode.ENFORCE).submit()
    for proc in range(1, siblings + 1):
        story.submit(f"1.{proc}").execute(f"1.{proc}").wait(sibling_time).finish(f"1.{proc}")
    return story.lose_run().execute()


def watch(story, minutes, cpu=lambda age: 0, output=lambda age: STILL, mark=lambda age: None, **fields):
    """Sweeps every five minutes. Until the first update the ad has the previous run's sample."""
    started = story.engine.state.histories[1, 0].running.start
    for _ in range(minutes // 5):
        age = story.wait("5m").now - started
        sample = (
            {"cpu_seconds": cpu(age), "cpu_sample_age": age} if age >= 900 else {"cpu_seconds": 0, "cpu_sample_age": 55}
        )
        sample["scratch_mark"] = mark(age)
        story.queue(story.ad(status=Status.RUNNING, executing_since=started, output=output(age), **sample | fields))
        if ("1.0", "hold", "done") in story.did() and not story.engine.state.histories[1, 0].overruled_at:
            break
    return story


def test_a_hung_rerun_is_held_once_the_time_is_up():
    story = watch(rerun(), 115)
    assert not story.open(RULE)
    assert watch(story, 5).did() == [("1.0", "hold", "done")]
    assert story.open(RULE)[0].confidence == "confirmed"


def test_one_that_computes_for_an_hour_and_then_hangs_is_held_two_hours_later():
    story = watch(rerun(), 175, cpu=lambda age: min(age, 3600))
    assert not story.did()
    assert watch(story, 5, cpu=lambda age: 3600).did() == [("1.0", "hold", "done")]


@pytest.mark.parametrize(
    "signs",
    [
        {"cpu": lambda age: age * 0.01},
        {"output": lambda age: Output(Visibility.VISIBLE, size=int(age))},
        {"output": lambda age: Output(Visibility.HIDDEN, size=int(age))},
        {"mark": lambda age: age // 900},
        {"output": lambda age: Output(Visibility.VISIBLE, size=int(age), modified=None) if age % 900 == 0 else None},
        {"slot_cpu_usage": 0.15},
        {"suspended": True},
        {"transferring": True},
    ],
)
def test_a_rerun_with_any_sign_of_life_is_left_alone(signs):
    assert not watch(rerun(), 300, **signs).raised


@pytest.mark.parametrize(
    ("story", "signs", "lacking"),
    [
        ({"siblings": 2}, {}, "too few of its siblings"),
        ({"sibling_time": "2h"}, {}, "not run 3 times as long"),
        ({}, {"output": lambda age: Output(Visibility.HIDDEN)}, "output cannot be seen"),
        ({}, {"cpu_sample_age": 90_000}, "CPU use is unknown"),
        ({}, {"gpu_usage": 0.9}, "GPU"),
    ],
)
def test_lacking_a_witness_it_is_only_suspected(story, signs, lacking):
    story = watch(rerun(**story), 300, **signs)
    (finding,) = story.open(RULE)
    assert (finding.confidence, lacking in finding.summary) == ("suspected", True)
    assert story.did() == [("1.0", "hold", "suspected")]


def test_a_mark_that_only_moves_with_each_sample_outlasts_a_short_wait():
    story = rerun(no_progress_for=300)
    for minute in range(120):
        sample = {"cpu_seconds": 0, "cpu_sample_age": minute // 15 * 900, "scratch_mark": minute // 15}
        story.wait("1m").queue(story.ad(status=Status.RUNNING, executing_since=story.now, output=STILL, **sample))
    assert ("1.0", "hold", "done") not in story.did()


def test_output_that_was_last_seen_long_ago_is_no_witness():
    story = watch(rerun(), 300, output=lambda age: STILL if age < 600 else None)
    assert story.did() == [("1.0", "hold", "suspected")]


def test_a_site_can_drop_witnesses():
    story = rerun(siblings=0, min_siblings=0, check_output=False)
    assert watch(story, 120, output=lambda age: Output(Visibility.HIDDEN)).did() == [("1.0", "hold", "done")]


def test_siblings_that_failed_are_no_witnesses():
    story = rerun(siblings=0)
    for proc in (1, 2, 3):
        story.execute(f"1.{proc}").wait("1s").finish(f"1.{proc}", exit_code=1)
    assert watch(story, 300).did() == [("1.0", "hold", "suspected")]


def test_a_first_run_is_no_stuck_rerun():
    assert not watch(Story(live=True).submit().execute(), 300).open(RULE)


@pytest.mark.parametrize(
    ("kind", "fields"), [(Kind.SUSPENDED, {}), (Kind.FILE_TRANSFER, {"transfer": Transfer.OUTPUT_STARTED})]
)
def test_the_log_alone_excuses_a_suspension_or_a_transfer(kind, fields):
    assert rerun(live=False).wait("3h").open(RULE)
    assert not rerun(live=False).event(kind, **fields).wait("3h").raised


def test_after_its_owners_release_only_a_new_interruption_counts():
    story = watch(rerun(), 120).evict().hold().wait("1h")
    assert story.open(RULE), "the finding stays while the job is under our hold"
    watch(story.release().wait("1s").execute(), 300)
    assert (story.open(RULE), len(story.did())) == ([], 1)
    watch(story.evict().wait("5s").execute(), 120)
    assert story.did() == [("1.0", "hold", "done")] * 2
