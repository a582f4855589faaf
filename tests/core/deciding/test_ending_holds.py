"""Which holds are ours to end, and when."""

import pytest

from condorwatch.core.actions import HOLD, RELEASE, REMOVE, REPORT, VACATE
from condorwatch.core.model.action import Step
from condorwatch.core.model.match import Match
from condorwatch.core.model.snapshot import Waiting
from condorwatch.core.policy.overrides import Override
from condorwatch.core.policy.settings import Budget, Mode, Safety
from condorwatch.pool.constraints import reason_text
from tests.world import World, flagged, site

RULE = "memory_hold"
REPAIRED = [(RULE, "repair")]
CGROUP = "Job has gone over cgroup memory limit of 2048 megabytes. Peak usage: 2040 megabytes."


def hold_for_memory(world, code=34, reason=CGROUP, **facts):
    world.add(**{"request_memory_mb": 2048, "match": Match(4, 4, largest_memory_mb=8192)} | facts)
    return world.execute().wait("1m").hold(code=code, reason=reason)


@pytest.mark.parametrize(
    "before",
    [
        site({RULE: {}}, mode=Mode.OBSERVE),
        site({RULE: {}}, dry_run=True),
        site({RULE: {"enabled": False}}),
        site({RULE: {"steps": (Step(REPORT),)}}),
        site({RULE: {}}, safety=Safety(allow=())),
        site({RULE: {}}, overrides=(Override(name="x", owners=("alice",), exempt=True),)),
    ],
)
def test_a_hold_from_before_the_rule_could_act_is_left_alone_unless_the_admin_asks(before):
    world = hold_for_memory(World(before)).run("1m").reload(site({RULE: {}})).run("1m")
    assert (world.done(), world.withheld()[-1], len(world.open(RULE))) == ([], "old_hold", 1)
    assert world.reload(site({RULE: {"old_holds": True}})).run("1m").done() == REPAIRED


@pytest.mark.parametrize(("down_for", "done"), [("23h", REPAIRED), ("25h", [])])
def test_a_hold_that_came_while_the_daemon_was_down_is_ended_up_to_max_age(down_for, done):
    world = hold_for_memory(World(site({RULE: {}})))
    world.now += world.seconds(down_for)
    assert world.restart().run("1m").done() == done


def test_a_hold_that_waits_for_the_budget_outlasts_a_reload():
    world = hold_for_memory(World(site({RULE: {}}, safety=Safety(budget=Budget(actions=0))))).run("1m")
    exempt_bob = (Override(name="x", owners=("bob",), exempt=True),)
    assert world.reload(site({RULE: {}}, overrides=exempt_bob)).run("1m").done() == REPAIRED


@pytest.mark.parametrize(
    ("reason", "rss_mb"),
    [
        ("Job exceeded the 72 hour run time limit of the high-memory nodes", 2),
        ("Job exceeded the 72 hour run time limit of the high-memory nodes", 2040),
        ("Wall time exceeded for a job with this much memory", 2040),
        ("memory usage exceeded request_memory", 2),
        ("this node has faulty memory, results may be corrupt; do not release", 2040),
    ],
)
def test_a_word_gets_no_repair(reason, rss_mb):
    world = hold_for_memory(World(site({RULE: {}})), 21, reason, rss_kb=rss_mb * 1024).run("1m")
    assert not world.done()
    assert not [finding for finding in world.raised if finding.confidence == "confirmed"]


@pytest.mark.parametrize(("grown", "action"), [(3000, "release"), (2100, "repair")])
def test_an_expression_that_gives_enough_is_only_released(grown, action):
    facts = {"request_memory_mb": grown, "next_request_mb": grown, "slot_memory_mb": 2048, "rss_kb": 2100 * 1024}
    world = hold_for_memory(World(site({RULE: {}})), 21, "memory usage exceeded request_memory", **facts).run("1m")
    assert world.done() == [(RULE, action)]


@pytest.mark.parametrize(
    ("facts", "withheld"),
    [({"most_releases": 1}, []), ({"most_releases": 0}, ["release_limit"]), ({"profile": "no-rerun"}, ["no_rerun"])],
)
def test_no_release_goes_past_the_sites_limit_or_the_owners_wish(facts, withheld):
    world = hold_for_memory(World(site({RULE: {}})), **facts).run("1m")
    assert (world.withheld(), world.done()) == (withheld, [] if withheld else REPAIRED)


def test_a_job_that_the_site_never_reruns_is_not_released_for_its_memory():
    never = {"repeated_evictions": {"count": 1, "steps": (Step(HOLD),)}}
    assert hold_for_memory(World(site({RULE: {}} | never))).run("1m").withheld() == ["no_rerun"]


def test_repairs_do_not_use_up_the_budget_of_a_job_that_may_not_rerun():
    never = Override(
        name="x", groups=("g",), rules={"repeated_evictions": {"enabled": True, "count": 1, "steps": (Step(HOLD),)}}
    )
    world = hold_for_memory(World(site({RULE: {}}, safety=Safety(budget=Budget(actions=1)), overrides=(never,))))
    world.run("1m").add("2.0", "3.0", groups=("g",)).interrupt("2.0").interrupt("3.0")
    assert (world.done(), world.withheld()) == ([*REPAIRED, ("repeated_evictions", "hold")], ["budget"])


def test_a_release_waits_for_the_old_shadow():
    world = hold_for_memory(World(site({RULE: {}}))).change("1.0", slot="slot1@node1").run("1m")
    assert not world.done()
    assert world.change("1.0", slot=None).wait("31s").done() == REPAIRED


def test_a_persons_hold_protects_from_remove():
    world = World(site(own={"mine": {"steps": (Step(REMOVE),)}})).add(**flagged("mine")).hold().run("1m")
    assert (world.done(), world.withheld()) == ([], ["deliberate_hold"])


AWAY = Match(4, 0, why_not="The job waits for big1.", away_since=1.0)


def wait_unmatched(world, match):
    for _ in range(3):
        world.wait("1h").sweep(waiting={"1.0": Waiting(match=match, considered_at=None)})
    return world


def test_a_job_that_waits_for_an_absent_machine_is_not_held():
    world = wait_unmatched(World(site({"unmatchable": {"steps": (Step(HOLD),)}})).add(), AWAY)
    assert (world.done(), [finding.confidence for finding in world.open("unmatchable")]) == ([], ["suspected"])


@pytest.mark.parametrize(
    ("later", "last"),
    [
        (Match(4, 1), "release"),
        (AWAY, "hold"),
        (Match(4, 0, closed=1), "hold"),
        (None, "hold"),
        (Match(4, 0), "remove"),
    ],
)
def test_an_unmatchable_jobs_hold_ends_when_it_can_match(later, last):
    steps = (Step(HOLD), Step(REMOVE, after=86400))
    world = wait_unmatched(World(site({"unmatchable": {"steps": steps}})).add(), Match(4, 0))
    assert world.restart().change("1.0", match=later).run("2d").done()[-1] == ("unmatchable", last)


@pytest.mark.parametrize(("is_new", "last"), [(True, "hold"), (False, "remove")])
def test_another_rules_hold_can_be_old_too(is_new, last):
    holding, removing = {"mine": {"steps": (Step(HOLD),)}}, {"other": {"steps": (Step(REMOVE),)}}
    world = World(site(own=holding if is_new else holding | removing)).add(**flagged("mine")).run("1m")
    world.reload(site(own=holding | removing)).change("1.0", **flagged("mine", "other"))
    assert world.run("1m").done()[-1][1] == last


@pytest.mark.parametrize("steps", [(Step(VACATE),), (Step(HOLD), Step(RELEASE, after=10))])
def test_no_rule_starts_a_job_again_that_may_not_rerun(steps):
    world = World(site(own={"mine": {"steps": steps}})).add(profile="no-rerun").execute().wait("1m")
    assert world.change("1.0", **flagged("mine")).run("2m").withheld()[-1:] == ["no_rerun"]
    assert ("mine", steps[-1].action) not in world.done()


@pytest.mark.parametrize("may_remove", [True, False])
def test_a_holds_reason_warns_of_the_removal_that_follows(may_remove):
    steps = (Step(HOLD), Step(REPORT, after=3600), Step(REMOVE, after=86400))
    safety = Safety(allow=frozenset([HOLD, REMOVE] if may_remove else [HOLD]))
    world = World(site(own={"mine": {"steps": steps}}, safety=safety)).add(**flagged("mine")).run("1m")
    warning = "Unless it is released first, it will be removed 1d1h after this hold. " * may_remove
    assert reason_text(world.actions[0][0], shared=True).startswith(
        f"condorwatch: mine: It meets the site's rule mine. {warning}This is a rule of the site"
    )


def test_the_rule_that_forbids_a_rerun_may_release_its_own_hold():
    steps = (Step(HOLD), Step(RELEASE, after=10))
    world = World(site({"repeated_evictions": {"count": 1, "steps": steps}})).add().interrupt().run("2m")
    assert [action for _, action in world.done()] == ["hold", "release"]
