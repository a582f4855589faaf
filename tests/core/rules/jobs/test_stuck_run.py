import pytest

from condorwatch.core.actions import HOLD
from condorwatch.core.model.action import Step
from condorwatch.core.policy.settings import Mode
from tests.core.rules.jobs.test_stuck_rerun import rerun, watch
from tests.story import Story

RULE = "stuck_run"


def first_run(siblings=3, live=True, **settings):
    story = Story({RULE: settings}, live=live, mode=Mode.ENFORCE).submit()
    for proc in range(1, siblings + 1):
        story.submit(f"1.{proc}").execute(f"1.{proc}").wait("10m").finish(f"1.{proc}")
    return story.execute()


@pytest.mark.parametrize(("siblings", "confidence"), [(3, "confirmed"), (0, "suspected")])
def test_a_hung_first_run_is_reported_and_not_touched(siblings, confidence):
    story = watch(first_run(siblings), 115)
    assert not story.raised
    (finding,) = watch(story, 5).open(RULE)
    assert (finding.confidence, story.did()) == (confidence, [])


@pytest.mark.parametrize(
    "signs",
    [
        {"cpu": lambda age: age * 0.01},
        {"mark": lambda age: age // 900},
        {"cpu_sample_age": 55},
        {"gpu_usage": 0.9},
        {"attributes": {"InteractiveJob": True}},
    ],
)
def test_a_run_that_may_be_working_is_not_reported(signs):
    assert not watch(first_run(), 300, **signs).raised


def test_neither_a_silent_log_nor_a_rerun_is_its_business():
    assert not first_run(live=False).wait("2d").raised
    assert not watch(rerun(), 300).open(RULE)


def test_a_job_that_its_owner_releases_may_sit_still():
    story = watch(first_run(steps=(Step(HOLD),)), 120).wait("1m").release().wait("1m").execute()
    assert watch(story, 300).did() == [("1.0", "hold", "done"), ("1.0", "hold", "overruled")]
