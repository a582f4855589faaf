"""Once a person has said stop, nothing touches the job."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condorwatch.core.actions import EDIT, HOLD, NUDGE, RELEASE, REMOVE, VACATE
from condorwatch.core.model.action import Step
from condorwatch.core.model.findings import Cover, Sighting
from condorwatch.core.model.job import Status
from condorwatch.core.model.order import ActionResult
from condorwatch.core.model.units import DAY
from condorwatch.core.policy.overrides import Override, Policy
from condorwatch.core.policy.settings import Mode, RuleSettings
from condorwatch.core.rules import built_in
from condorwatch.core.rules.rule import PoolRule
from tests.story import START
from tests.world import World, flagged, site

EVICTIONS = "repeated_evictions"
HOLDING, EDITING = Step(HOLD), Step(EDIT, 0, "Note", "1")
THEN_REMOVE = (HOLDING, Step(REMOVE, after=600))
NEVER_RERUN = {EVICTIONS: {"count": 1, "steps": (HOLDING,)}}


@pytest.mark.parametrize(
    ("change", "last"),
    [({}, "remove"), ({"enabled": False}, "hold"), ({"count": 9}, "hold"), ({"mode": Mode.OBSERVE}, "hold")],
)
def test_a_ladder_ends_when_its_rule_is_turned_off_or_no_longer_fits_the_held_job(change, last):
    values = {"count": 1, "steps": THEN_REMOVE}
    world = World(site({EVICTIONS: values})).add().interrupt()
    world.reload(site({EVICTIONS: values | change})).run("5m").restart().run("1h")
    assert world.done()[-1] == (EVICTIONS, last)


@pytest.mark.parametrize("first", [EDITING, HOLDING])
def test_an_undone_rule_never_touches_the_job_again(first):
    world = World(site(own={"mine": {"steps": (first, Step(REMOVE, after=600))}})).add(**flagged("mine")).run("1m")
    world.undo(world.actions[0][0]).run("1h").change("1.0", **flagged()).run("1h").restart()
    world.change("1.0", **flagged("mine")).run("1h")
    assert (world.done(), world.withheld()[-1]) == ([("mine", first.action)], "overruled")


@pytest.mark.parametrize("logs", [True, False])
@pytest.mark.parametrize("fresh", [True, False])
def test_a_release_binds_every_rule_until_there_is_news(logs, fresh):
    policy = site(NEVER_RERUN, own={"mine": {"steps": (Step(REMOVE, after=600),)}})
    world = World(policy, logs).add(**flagged("mine")).interrupt().release().restart(fresh=fresh).run("1h")
    assert world.done() == [(EVICTIONS, "hold")]
    assert world.interrupt().done() == [(EVICTIONS, "hold")] * 2


def test_a_sites_rule_acts_again_once_its_condition_has_lapsed():
    world = World(site(own={"mine": {"steps": (HOLDING,)}})).add(**flagged("mine")).run("1m").release().run("1m")
    assert len(world.execute().run("1h").done()) == 1
    assert len(world.change("1.0", **flagged()).run("1m").change("1.0", **flagged("mine")).run("1m").done()) == 2


def test_a_restart_beside_a_silent_schedd_keeps_an_overrides_ladder():
    steps = {"count": 1, "steps": (EDITING, Step(HOLD, after=3600))}
    base = {EVICTIONS: {"count": 1, "steps": (Step(VACATE),)}}
    world = World(site(base, overrides=(Override(name="g", groups=("g",), rules={EVICTIONS: steps}),)))
    world.add(groups=("g",)).interrupt().restart()
    world.schedd.stale = True
    world.wait("5m")
    world.schedd.stale = False
    assert world.run("1h").done() == [(EVICTIONS, "edit"), (EVICTIONS, "hold")]


@pytest.mark.parametrize("raises_from", [0, 30])
def test_a_pool_rule_that_raises_keeps_its_cover(raises_from):
    def check(pool, _):
        if pool.waited(START, raises_from) and not pool.waited(START, 3600):
            raise ValueError
        return [] if pool.waited(START, 3600) else [Sighting(summary="", cause="", evidence_at=0, covers=cover)]

    cover = Cover(EVICTIONS)
    wide = PoolRule(
        name="wide", settings=RuleSettings, subcode=0, advice="", check=check, may_cover=None if raises_from else cover
    )
    values = {EVICTIONS: built_in()[EVICTIONS].settings(count=2, steps=(HOLDING,))}
    world = World(Policy(Mode.ENFORCE, rules={"wide": wide, EVICTIONS: built_in()[EVICTIONS]}, settings=values))
    world.may_raise.add("wide")
    world.add().interrupt().interrupt().run("30m")
    assert (world.done(), world.withheld()) == ([], ["covered"])
    assert world.run("40m").done() == [(EVICTIONS, "hold")]


@pytest.mark.parametrize("restart", ["never", "while wrong", "afterwards"])
def test_a_clock_that_goes_forward_and_back_blinds_nothing(restart):
    world = World(site(NEVER_RERUN)).add("1.0", "2.0").interrupt("2.0").step_clock(DAY).release("2.0").run("8s")
    if restart == "while wrong":
        world.now -= DAY
    else:
        world.step_clock(-DAY)
    if restart != "never":
        world.restart()
    assert len(world.run("10s").done()) == 1
    assert len(world.interrupt("1.0").interrupt("2.0").done()) == 3


STEPS = st.builds(Step, st.sampled_from([HOLD, REMOVE, RELEASE, NUDGE]), st.integers(0, 300))
LADDERS = st.lists(STEPS | st.just(EDITING), min_size=1, max_size=3).map(tuple)
HAPPENINGS = st.lists(
    st.sampled_from(["evict", "wait", "wait", "release", "undo", "hold", "off", "on", "restart", "forward", "back"]),
    min_size=6,
    max_size=20,
)


@settings(max_examples=150)
@given(LADDERS, LADDERS, st.integers(1, 2), st.booleans(), HAPPENINGS)
def test_nothing_touches_a_job_after_a_person_has_said_stop(evicting, own, count, logs, happenings):
    def policy(enabled):
        values = {"count": count, "steps": evicting, "enabled": enabled}
        return site({EVICTIONS: values}, own={"mine": {"steps": own, "enabled": enabled}})

    world = World(policy(True), logs).add(**flagged("mine"))
    is_off, stopped, undone = False, set(), set()
    for what in happenings:
        if not world.ads:
            break
        (ad,), before = world.ads.values(), len(world.actions)
        done = [order for order, receipt in world.actions if receipt.result is ActionResult.DONE]
        if what == "evict" and ad.status is Status.IDLE:
            world.execute().now += 30
            world.evict()
            stopped -= {EVICTIONS} - (undone if count > 1 else set())
        elif what == "release" and ad.hold:
            world.release()
            stopped |= {EVICTIONS, "mine"} if ad.hold.is_ours else set()
        elif what == "undo" and done:
            world.undo(done[-1])
            stopped, undone = stopped | {EVICTIONS, "mine"}, undone | {done[-1].rule}
        elif what == "hold" and not ad.hold:
            world.hold()
        elif what in ("off", "on"):
            world.reload(policy(not (is_off := what == "off")))
        elif what == "restart":
            world.restart()
        elif what in ("forward", "back"):
            world.step_clock(DAY if what == "forward" else -DAY)
        (ad,) = world.ads.values()
        is_persons = ad.hold is not None and not ad.hold.is_ours

        world.run("10m" if what == "wait" else "10s")

        for order, receipt in world.actions[before:]:
            if receipt.result is ActionResult.DONE:
                assert not is_off
                assert order.rule not in stopped
                assert not is_persons or order.action is EDIT
