import pytest

from condorwatch.core.actions import HOLD
from condorwatch.core.model.action import Step
from condorwatch.core.model.events import Kind
from condorwatch.core.model.preemption import FEWER_RANKS, KEEP_TIERS, NEGATIVE_RANK_TRAP, TARGET_RANK_TRAP
from condorwatch.core.policy.settings import Mode
from tests.story import Story

RULE = "preemption_thrash"
SLOTS = [f"slot{number}@node1" for number in range(1, 5)]
TIERED = "(time() - EnteredCurrentState) <= 600 && MY.Rank < TARGET.Rank"


def take_turns(story, rounds, run="1m", gap=0, slots=SLOTS, clusters=(1, 2, 3), **eviction):
    """Each cluster in turn gets all the slots, and loses them to the next."""
    for turn in range(rounds):
        jobs = [f"{clusters[turn % len(clusters)]}.{proc}" for proc in range(len(slots))]
        for job, slot in zip(jobs, slots, strict=True):
            story.execute(job, slot, cpus=2)
        story.wait(run)
        for job in jobs:
            story.evict(job, **eviction)
        story.wait(gap)
    return story.wait("15s")


@pytest.mark.parametrize(("code", "gap"), [(None, 0), (None, 3), (1005, 0), (1019, 40)])
def test_jobs_that_keep_preempting_each_other_give_one_finding(code, gap):
    story = take_turns(Story(), 12, code=code, gap=gap)
    (finding,) = story.open(RULE)
    assert (finding.job, finding.confidence, finding.evidence["jobs"]) == (None, "confirmed", 12)
    assert finding.evidence["lost_core_seconds"] == finding.evidence["preemptions"] * 120
    assert set(finding.evidence["slots"]) == set(SLOTS)
    assert [one.rule for one in story.raised].count(RULE) == 1


def test_it_says_who_preempts_whom_and_closes_once_the_window_has_passed():
    story = Story()
    for cluster, owner in ((1, "alice"), (2, "bob")):
        story.submit(f"{cluster}.0")
        story.engine.state.cluster(cluster).owner = owner
    (finding,) = take_turns(story, 7, clusters=(1, 2)).open(RULE)
    assert "bob preempts alice (12x) and alice preempts bob (12x)" in finding.summary
    assert not story.wait("30m").open(RULE)


def test_victims_are_spared_but_an_owners_never_rerun_stands():
    def remedies(**settings):
        story = Story({"repeated_evictions": settings}, mode=Mode.ENFORCE)
        return {result for _, _, result in take_turns(story, 18).did("repeated_evictions")}

    assert remedies(steps=(Step(HOLD),)) == {"covered"}
    assert remedies(count=1, steps=(Step(HOLD),)) == {"would"}


def test_a_step_of_its_own_reaches_no_victim():
    story = take_turns(Story({RULE: {"steps": (Step(HOLD),)}}, mode=Mode.ENFORCE), 12)
    assert story.open(RULE)
    assert not story.did(RULE)


@pytest.mark.parametrize(
    "pattern",
    [
        {"rounds": 5},
        {"rounds": 12, "run": "11m", "slots": [f"slot{number}@node1" for number in range(20)]},
        {"rounds": 8, "code": 1005, "gap": 60},
        {"rounds": 12, "code": 1011},
        {"rounds": 12, "code": 1014},
        {"rounds": 12, "code": 1013},
        {"rounds": 30, "run": "3s", "gap": 1, "clusters": (1,)},
        {"rounds": 12, "run": "3s", "gap": 30},
        {"rounds": 30, "run": "30s", "slots": SLOTS[:1], "clusters": (1, 2)},
    ],
    ids=[
        "few",
        "long runs",
        "no reason",
        "policy",
        "drain",
        "shutdown",
        "same job returns",
        "slot stands empty",
        "two jobs",
    ],
)
def test_look_alikes_are_no_thrash(pattern):
    assert RULE not in [finding.rule for finding in take_turns(Story(), **pattern).raised]


def test_an_evicting_slot_that_is_often_refilled_at_once_is_no_thrash():
    story = Story()
    for turn in range(200):
        job = f"{turn % 7 + 1}.0"
        story.execute(job, SLOTS[0]).wait("3s").evict(job).wait((1, 2, 20, 1, 30)[turn % 5])
    assert RULE not in [finding.rule for finding in story.raised]


def test_machines_that_are_drained_one_by_one_and_refilled_at_once_are_no_thrash():
    story = Story()
    for machine in range(5):
        slots = [f"slot{number}@node{machine}" for number in range(8)]
        for proc, slot in enumerate(slots):
            story.execute(f"{machine + 1}.{proc}", slot)
        story.wait("1m")
        for proc, slot in enumerate(slots):
            story.evict(f"{machine + 1}.{proc}").execute(f"{machine + 100}.{proc}", slot)
    assert RULE not in [finding.rule for finding in story.wait("1m").raised]


def test_holds_that_write_evict_events_are_no_thrash():
    story = Story()
    for turn in range(40):
        story.execute(f"{turn}.0").wait("10s").evict(f"{turn}.0").event(Kind.HELD, f"{turn}.0", code=1)
    assert not story.wait("1m").open(RULE)


@pytest.mark.parametrize("code", [None, 1005])
def test_a_cluster_that_inherits_its_own_slots_does_not_preempt_itself(code):
    story = Story()
    for turn in range(40):
        story.execute(f"1.{turn}").wait(20 + turn).evict(f"1.{turn}", code=code)
    assert RULE not in [finding.rule for finding in story.wait("1m").raised]


def counts(rank, priority):
    return {"JobRankPreemptions": str(rank), "JobUserPrioPreemptions": str(priority)}


@pytest.mark.parametrize(
    ("policy", "kind", "shown", "trap"),
    [
        (counts(0, 9) | {"RANK": "10", "PREEMPTION_REQUIREMENTS": TIERED}, "priority", TIERED, TARGET_RANK_TRAP),
        (counts(9, 0) | {"RANK": "TARGET.Tier", "PREEMPTION_REQUIREMENTS": TIERED}, "rank", "TARGET.Tier", None),
        ({"RANK": "0.0", "PREEMPTION_REQUIREMENTS": "False", "CurrentRank": "-2"}, "rank", "0.0", NEGATIVE_RANK_TRAP),
        ({"PREEMPTION_REQUIREMENTS": "RemoteUserPrio > 9"}, None, "RemoteUserPrio > 9", None),
    ],
)
def test_the_policy_tells_rank_from_priority(policy, kind, shown, trap):
    (finding,) = take_turns(Story(), 8).queue(preemption_policy=policy).wait("1m").open(RULE)
    assert (finding.evidence["kind"], finding.evidence["trap"]) == (kind, trap)
    assert shown in finding.summary


@pytest.mark.parametrize(
    ("policy", "cure"), [(counts(0, 9), KEEP_TIERS), (counts(9, 0), FEWER_RANKS), ({}, KEEP_TIERS)]
)
def test_the_cure_keeps_the_tiers(policy, cure):
    (finding,) = take_turns(Story(), 8).queue(preemption_policy=policy).wait("1m").open(RULE)
    assert finding.evidence["cure"] == cure
    assert finding.summary.endswith(cure)


def test_machines_that_have_counted_no_preemption_leave_it_suspected():
    (finding,) = take_turns(Story(), 8).queue(preemption_policy=counts(0, 0)).wait("1m").open(RULE)
    assert finding.confidence == "suspected"


def test_a_large_thrash_is_still_recounted_and_still_closes():
    slots = [f"slot{number}@node1" for number in range(50)]
    story = take_turns(Story(), 20, slots=slots)
    (finding,) = story.wait("4m").open(RULE)
    assert finding.evidence["preemptions"] == 19 * 50
    assert not story.wait("30m").open(RULE)
