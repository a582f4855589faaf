"""A reload, or an override that comes to apply, gives an open finding other steps."""

import pytest

from condorwatch.core.actions import EDIT, HOLD, NOTIFY, RELEASE, REMOVE, REPORT, known_actions
from condorwatch.core.model.action import Step
from condorwatch.core.model.job import Status
from condorwatch.core.model.units import HOUR
from condorwatch.core.policy.overrides import Override
from condorwatch.core.policy.settings import Mode, Safety
from tests.story import Story, policy

RULE = "repeated_evictions"
ENFORCING = {"mode": Mode.ENFORCE, "safety": Safety(allow=frozenset(known_actions().values()))}
REPORT_STEP, NOTIFY_STEP, HOLD_STEP = map(Step, (REPORT, NOTIFY, HOLD))
HOLD_LATER, REMOVE_LATER = Step(HOLD, after=HOUR), Step(REMOVE, after=HOUR)
EDITING = Step(EDIT, attribute="JobPrio", value="1")


def rules(*steps):
    return {RULE: {"count": 1, "max_attempts": 3, "steps": steps}}


def evicted_under(*steps, **settings):
    story = Story(rules(*steps), live=True, **ENFORCING, **settings).submit().lose_run()
    return story.queue(story.ad()).wait("5m")


def reload(story, *steps):
    story.engine.set_policy(policy(rules(*steps), **ENFORCING), story.now)
    return story.queue(story.ad())


def done(story):
    return [action for _, action, result in story.did(RULE) if result == "done"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ((REPORT_STEP,), (HOLD_STEP,), ["hold"]),
        ((REPORT_STEP,), (NOTIFY_STEP, HOLD_LATER), ["notify"]),
        ((NOTIFY_STEP,), (EDITING, REMOVE_LATER), ["notify", "edit"]),
        ((REPORT_STEP, NOTIFY_STEP), (EDITING, NOTIFY_STEP, REMOVE_LATER), ["notify", "edit", "notify"]),
    ],
)
def test_no_step_of_a_new_ladder_is_skipped(old, new, expected):
    assert done(reload(evicted_under(*old), *new)) == expected


def test_steps_that_both_ladders_begin_with_are_not_repeated():
    story = reload(evicted_under(NOTIFY_STEP, REMOVE_LATER), NOTIFY_STEP, HOLD_LATER)
    assert done(story.wait("50m")) == ["notify"]
    assert done(story.wait("10m")) == ["notify", "hold"]


def test_an_override_that_is_learnt_of_late_still_gets_its_steps():
    override = Override(name="late", constraint="true", rules={"held_too_long": {"steps": (Step(RELEASE),)}})
    story = Story(live=True, overrides=(override,), **ENFORCING).submit().hold(code=3).wait("25h")
    assert story.open("held_too_long")

    hold = story.engine.state.histories[story.ad().job].holds[-1]
    story.queue(story.ad(status=Status.HELD, hold=hold, satisfied=frozenset({override.condition_name})))

    assert story.did() == [("1.0", "release", "done")]


def test_ladders_that_keep_changing_stay_within_max_attempts():
    story = evicted_under(EDITING)
    for value in range(2, 10):
        reload(story, Step(EDIT, attribute="JobPrio", value=str(value)))
    assert done(story) == ["edit"] * 3
