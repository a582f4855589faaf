from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condorwatch.core.actions import EDIT, HOLD, NUDGE, REMOVE, REPORT, VACATE
from condorwatch.core.engine import Engine
from condorwatch.core.model.action import Step
from condorwatch.core.model.findings import Cover, Sighting
from condorwatch.core.model.job import Status
from condorwatch.core.model.order import ActionResult, Receipt
from condorwatch.core.policy.overrides import Override, Policy
from condorwatch.core.policy.settings import Budget, Mode, RuleSettings, Safety, Storm
from condorwatch.core.rules import built_in
from condorwatch.core.rules.rule import JobRule, PoolRule
from tests.story import START, Story

RULE = "repeated_evictions"
HOLDING = (Step(HOLD),)
NO_STORM = Storm(min_jobs=10_000)


def story_with(count=1, steps=HOLDING, **policy):
    return Story({RULE: {"count": count, "steps": steps}}, live=True, only=[RULE], **{"mode": Mode.ENFORCE} | policy)


def evict(story, jobs, times=1, **facts):
    """`jobs` maps job ids to owners."""
    for _ in range(times):
        for job in jobs:
            story.execute(job)
        story.wait("10s")
        for job in jobs:
            story.evict(job)
        story.wait("1s")
    kept = [ad for job, ad in story.engine.state.ads.items() if str(job) not in jobs]
    return story.queue(
        *kept, *(story.ad(job, owner=owner, **facts) for job, owner in jobs.items()), jobs={Status.IDLE: 100}
    )


def results(story):
    return Counter(result for _, _, result in story.did())


def owned(**counts):
    return {
        f"{cluster}.{proc}": owner for cluster, (owner, count) in enumerate(counts.items(), 1) for proc in range(count)
    }


@pytest.mark.parametrize(
    ("policy", "facts", "result"),
    [
        ({}, {}, "done"),
        ({"mode": Mode.OBSERVE}, {}, "would"),
        ({"dry_run": True}, {}, "would"),
        ({"overrides": (Override(name="x", owners=("alice",), exempt=True),)}, {}, "exempt"),
        ({}, {"ignore": True}, "exempt"),
        *[({}, {"universe": universe}, "universe") for universe in (7, 9, 12)],
        ({"safety": Safety(allow=())}, {}, "not_allowed"),
        ({"steps": (Step(REMOVE),)}, {}, "not_allowed"),
        ({}, {"removed_if_held": True}, "hold_would_remove"),
        ({"safety": Safety(allow=(HOLD, REMOVE))}, {"removed_if_held": True}, "done"),
        ({"steps": (Step(VACATE),)}, {}, "job_state"),
        ({"safety": Safety(budget=Budget(actions=0))}, {}, "budget"),
        ({"safety": Safety(budget=Budget(actions=0))}, {"profile": "no-rerun"}, "done"),
    ],
)
def test_the_gate_names_its_reason(policy, facts, result):
    assert results(evict(story_with(**policy), {"1.0": "alice"}, **facts)) == {result: 1}


@pytest.mark.parametrize("condition", ["paused", "stale"])
def test_what_was_withheld_for_a_while_is_done_afterwards(condition):
    story = story_with()
    setattr(story.schedd, condition, True)
    assert results(evict(story, {"1.0": "alice"}).wait("1h")) == {condition: 1}
    setattr(story.schedd, condition, False)
    assert results(story) == {condition: 1, "done": 1}


def test_a_short_budget_is_shared_among_owners_and_rolls_on():
    story = story_with(safety=Safety(budget=Budget(actions=9, per_owner=8, window=3600)))
    evict(story, owned(alice=20, bob=20, carol=1))
    assert Counter(order.owner for order, v in story.actions if v.result is ActionResult.DONE) == {
        "alice": 4,
        "bob": 4,
        "carol": 1,
    }
    assert results(story.wait("59m"))["done"] == 9
    assert results(story.wait("2m"))["done"] == 18


def test_a_storm_opens_the_breaker_but_one_owner_cannot():
    assert results(evict(story_with(count=2), owned(alice=13, bob=13), times=2)) == {"breaker": 26}
    assert results(evict(story_with(count=2), owned(alice=45, bob=2), times=2)) == {"done": 47}
    assert results(evict(story_with(count=1), owned(alice=13, bob=13))) == {"done": 26}


def test_the_breaker_closes_a_cooldown_after_the_storm():
    story = evict(story_with(count=2), owned(alice=13, bob=13), times=2)
    for proc in range(13):
        story.finish(f"1.{proc}")
    assert results(story.wait("29m")) == {"breaker": 26}
    assert results(story.wait("2m")) == {"breaker": 26, "done": 13}


def test_a_ladder_waits_between_steps_and_stops_when_the_fault_goes():
    steps = (Step(REPORT), Step(EDIT, 600, "Note", "1"), Step(HOLD, after=600))
    story = evict(story_with(steps=steps), {"1.0": "alice", "2.0": "bob"})
    assert not story.wait("9m").did()
    assert story.wait("2m").did() == [("1.0", "edit", "done"), ("2.0", "edit", "done")]
    assert story.finish("2.0").wait("10m").did()[2:] == [("1.0", "hold", "done")]


def test_new_evidence_starts_the_ladder_again_up_to_max_attempts():
    story = story_with(steps=(Step(EDIT, 0, "Note", "1"),))
    for _ in range(8):
        evict(story, {"1.0": "alice"})
    assert results(story) == {"done": 5, "used_up": 1}


def test_a_refusal_is_retried_ever_more_slowly_and_costs_no_budget():
    story = story_with(safety=Safety(budget=Budget(actions=1)))
    story.schedd.receipt = Receipt(ActionResult.REFUSED)
    assert results(evict(story, {"1.0": "alice"}).wait("1h")) == {"refused": 6}
    story.schedd.receipt = Receipt(ActionResult.DONE)
    assert results(story.wait("1h"))["done"] == 1


def test_an_unknown_result_is_never_answered_by_acting_again():
    story = story_with()
    story.schedd.receipt = Receipt(ActionResult.UNKNOWN)
    assert results(evict(evict(story, {"1.0": "alice"}).wait("1h"), {"1.0": "alice"})) == {"unknown": 1}


def test_evictions_from_before_the_first_start_stop_only_a_job_that_has_not_restarted():
    story = story_with()
    story.engine.state.memory.first_start = START + 100
    for job in ("1.0", "2.0"):
        story.execute(job).wait("10s").evict(job).wait("1s")
    story.execute("2.0").queue(story.ad("1.0"), story.ad("2.0", Status.RUNNING))
    assert sorted(story.did()) == [("1.0", "hold", "done"), ("2.0", "hold", "history")]


def test_a_clock_that_steps_forward_brings_no_step_early_and_refills_no_budget():
    story = story_with(steps=(Step(HOLD, after=600),), safety=Safety(budget=Budget(actions=1)))
    evict(story, {"1.0": "alice"}).wait("11m")
    evict(story, {"2.0": "alice"})
    was, story.now = story.now, story.now + 86400
    story.engine.note_clock_step(was, story.now)
    assert results(story.queue(story.ad("2.0")).wait("9m")) == {"done": 1}
    assert results(story.wait("2m")) == {"done": 1, "budget": 1}
    assert results(story.wait("50m"))["done"] == 2


def with_rule(rule):
    story = story_with(count=2)
    settings = {RULE: story.engine.policy.settings[RULE]}
    story.engine = Engine(
        Policy(Mode.ENFORCE, rules={rule.name: rule, RULE: built_in()[RULE]}, settings=settings), live=True
    )
    return story


def test_a_rule_that_raises_does_not_stop_the_others():
    story = with_rule(JobRule(name="broken", settings=RuleSettings, subcode=0, advice="", check=lambda *_: 1 / 0))
    story.may_raise.add("broken")
    assert results(evict(story, {"1.0": "alice"}, times=2)) == {"done": 1}
    assert {rule for rule, _, _ in story.rule_errors} == {"broken"}


def test_a_pool_wide_cause_withholds_actions_while_it_lasts():
    def check(pool, _):
        thrash = Sighting(summary="", cause="", evidence_at=0, covers=Cover(RULE))
        return [] if pool.waited(START, 600) else [thrash]

    story = with_rule(PoolRule(name="wide", settings=RuleSettings, subcode=0, advice="", check=check))
    assert results(evict(story, {"1.0": "alice"}, times=2)) == {"covered": 1}
    assert results(story.wait("10m")) == {"covered": 1, "done": 1}


OWNERS = ["alice", "bob", "carol", "exempt"]
HAPPENINGS = st.lists(
    st.one_of(
        st.tuples(st.just("evict"), st.sets(st.integers(0, 19), min_size=1)),
        st.tuples(st.sampled_from(["release", "finish"]), st.sets(st.integers(0, 19), min_size=1)),
        st.tuples(st.just("wait"), st.integers(1, 900)),
        st.tuples(
            st.just("answer"),
            st.sampled_from([ActionResult.DONE, ActionResult.REFUSED, ActionResult.UNKNOWN, ActionResult.FAILED]),
        ),
        st.tuples(st.just("reload"), st.none()),
    ),
    max_size=25,
)
LADDERS = st.lists(
    st.builds(Step, st.sampled_from([HOLD, NUDGE, REMOVE, REPORT]), st.integers(0, 60)),
    min_size=1,
    max_size=3,
)


@settings(max_examples=150)
@given(HAPPENINGS, LADDERS, st.integers(0, 6), st.integers(0, 4), st.integers(1, 2))
def test_no_input_takes_the_gate_past_a_budget_or_onto_an_exempt_job(happenings, steps, actions, per_owner, count):
    budget = Budget(actions, per_owner, window=600)
    exempt = (Override(name="x", owners=("exempt",), exempt=True),)
    story = story_with(count, tuple(steps), safety=Safety(budget=budget, storm=NO_STORM), overrides=exempt)
    for what, detail in happenings:
        if what == "evict":
            for ignore in (False, True):
                evict(story, {f"{n + 1}.0": OWNERS[n % 4] for n in detail if (n >= 17) == ignore}, ignore=ignore)
        elif what == "wait":
            story.wait(detail)
        elif what == "answer":
            story.schedd.receipt = Receipt(detail)
        elif what == "reload":
            story.engine.set_policy(story.engine.policy, story.now)
        else:
            for number in detail:
                getattr(story, what)(f"{number + 1}.0")

    sent = [order for order, receipt in story.actions if receipt.result is not ActionResult.WITHHELD]
    assert not [order for order in sent if order.owner == "exempt" or order.job.cluster > 17 or order.action is REMOVE]
    spent = [order for order, receipt in story.actions if receipt.result in (ActionResult.DONE, ActionResult.UNKNOWN)]
    for order in spent:
        window = [other.owner for other in spent if 0 <= order.decided_at - other.decided_at < budget.window]
        assert len(window) <= actions
        assert window.count(order.owner) <= per_owner


def test_our_vacate_is_no_interruption_even_if_it_overtakes_the_start():
    story = story_with(steps=(Step(VACATE),)).lose_run()
    story.schedd.logs = False
    story.queue(story.ad(status=Status.RUNNING))
    assert story.did() == [("1.0", "vacate", "done")]
    story.schedd.logs = True
    story.execute().evict().wait("5s").lose_run().queue(story.ad()).wait("1m")
    assert [run.ending for run in story.engine.state.histories[1, 0].runs] == [
        "evicted",
        "vacated_by_condorwatch",
        "evicted",
    ]
