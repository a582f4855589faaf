"""A backlog of holds, and the other limits of a very large queue."""

from dataclasses import replace
from itertools import pairwise

import pytest

from condorwatch.core.actions import HOLD, NOTIFY
from condorwatch.core.deciding import alike_holds, batch_detector
from condorwatch.core.engine import MOST_LINGERING
from condorwatch.core.model.action import Step
from condorwatch.core.model.events import Event, JobId, Kind
from condorwatch.core.model.findings import Finding
from condorwatch.core.model.job import Hold, JobAd, Status
from condorwatch.core.model.limits import Limit, Share
from condorwatch.core.model.match import Match
from condorwatch.core.model.snapshot import HeldRoll, PoolFacts, Snapshot, Waiting
from condorwatch.core.model.subject import Group, Scope
from condorwatch.core.policy.settings import Budget, Storm
from condorwatch.core.text.job_counts import count_jobs
from tests.core.deciding.test_acks import acknowledge
from tests.world import ANYTHING, World, flagged, site

OWN = 10
NO_INPUT = (13, 2, "Transfer input files failure: reading from file /in: (errno 2) No such file or directory")
OVER_MEMORY = (34, 0, "Job has gone over memory limit of 1000 megabytes")
SIZES = {
    "request_memory_mb": 1000,
    "slot_memory_mb": 1000,
    "memory_mb": 1000,
    "match": Match(4, 4, largest_memory_mb=9000),
}


@pytest.fixture(autouse=True)
def few_own(monkeypatch):
    monkeypatch.setattr(alike_holds, "MOST_HELD", OWN)


class Backlogged(World):
    """Its sweeps only list the held jobs, and pages of ten read them."""

    def __init__(self, rules=None, **more):
        super().__init__(site(rules or {"broken_job": {}}, **more), logs=False)
        self.read = 0

    def held(self, cluster, count, hold=NO_INPUT, owner="alice", **facts):
        for job in (JobId(cluster, proc) for proc in range(count)):
            about = {"global_id": f"ap#{job}", "owner": owner, "thorough": True, "hold": Hold(self.now, *hold)}
            self.ads[job] = JobAd(job=job, observed_at=0, status=Status.HELD, entered_status=self.now, **about | facts)
        return self

    def sweep(self):
        held = [ad for ad in self.ads.values() if ad.status is Status.HELD]
        owners = {"alice", "bob"}
        jobs = {
            owner: [n for ad in held if ad.owner == owner for n in (*ad.job, ad.entered_status)] for owner in owners
        }
        pool = PoolFacts(observed_at=self.now, jobs={Status.HELD: len(held)})
        self.engine.observe(Snapshot(observed_at=self.now, pool=pool, held=HeldRoll(jobs, frozenset(owners))))
        return self.wait(1).read_pages()

    def read_pages(self):
        while page := list(self.engine.state.backlog.unread)[-10:]:
            self.page(page)
        return self

    def page(self, jobs):
        self.read += len(jobs)
        ads = tuple(replace(self.ads[job], observed_at=self.now) for job in jobs if job in self.ads)
        self.engine.observe(Snapshot(observed_at=self.now, ads=ads, gone=tuple(set(jobs) - self.ads.keys())))
        return self.wait(1)

    def leave(self, jobs):
        for job in list(jobs):
            del self.ads[job]
        return self.sweep()


def test_a_few_findings_speak_for_alike_holds_and_another_trouble_gets_its_own():
    world = Backlogged().held(1, 1, (19, 0, "a hook failed")).held(2, 1, owner="bob").held(3, 8).held(4, 300).sweep()
    findings = world.open("broken_job")
    by_cluster = {n: [one for one in findings if one.cluster == n] for n in (1, 2, 3, 4)}
    assert {n: count_jobs(some) for n, some in by_cluster.items()} == {1: 1, 2: 1, 3: 8, 4: 300}
    assert (len(findings), len(world.engine.state.ads)) == (17, 17)
    assert world.engine.state.limits() == {Limit.ALIKE_HOLDS: 293}


def test_a_hold_that_has_not_changed_is_not_read_again():
    world = Backlogged().held(1, 100).sweep().sweep().sweep()
    assert (world.read, len(world.raised)) == (100, OWN)


def test_the_count_follows_removals_and_others_speak_when_the_speakers_leave():
    world = Backlogged().held(1, 100).sweep()
    world.leave(finding.job for finding in world.open("broken_job"))
    assert count_jobs(world.open("broken_job")) == 90
    assert count_jobs(world.leave(JobId(1, proc) for proc in range(50)).open("broken_job")) == 40
    assert not (world.leave(world.ads).open("broken_job") or world.engine.state.limits())


def test_a_restart_opens_no_more_findings():
    world = Backlogged().held(1, 100).sweep().restart()
    world.page([finding.job for finding in world.open("broken_job")]).sweep()
    assert (len(world.raised), count_jobs(world.open("broken_job"))) == (OWN, 100)


def test_a_counted_job_is_judged_again_when_a_wait_ends_and_when_it_is_edited():
    world = Backlogged({"broken_job": {}, "held_too_long": {}}, own={"marked": {}}).held(1, 100).sweep()
    assert count_jobs(world.wait("25h").read_pages().open("held_too_long")) == 100
    world.change("1.0", **flagged("marked")).page([JobId(1, 0)])
    assert [finding.job for finding in world.open("marked")] == [JobId(1, 0)]
    assert count_jobs(world.open("broken_job")) == 100


def test_counted_jobs_are_repaired_as_the_budget_allows():
    safety = replace(ANYTHING, budget=Budget(actions=20, per_owner=20))
    world = Backlogged({"memory_hold": {}}, safety=safety).wait("1m").held(1, 300, OVER_MEMORY, **SIZES).sweep()
    assert (len(world.done()), len(world.open("memory_hold")) < 60) == (20, True)
    for _ in range(15):
        world.wait(safety.budget.window).sweep()
    assert len({order.job for order, receipt in world.actions if receipt.result == "done"}) == 300


def test_the_breaker_counts_the_jobs_that_findings_speak_for():
    safety = replace(ANYTHING, budget=Budget(actions=1, per_owner=1), storm=Storm(min_jobs=100, fraction=0.9))
    world = Backlogged({"memory_hold": {}}, safety=safety).wait("1m")
    world.held(1, 200, OVER_MEMORY, **SIZES).held(2, 200, OVER_MEMORY, "bob", **SIZES).sweep().wait("2m").sweep()
    assert world.engine.state.open_breakers == ["memory_hold"]


def test_an_autocluster_that_waits_for_its_turn_keeps_its_finding_and_is_not_acted_on():
    world = World(site({"unmatchable": {"idle_for": 60, "steps": (Step(HOLD, after=600),)}})).add().wait("2m")
    hopeless = {"1.0": Waiting(match=Match(4, 0), considered_at=None)}
    (finding,) = world.sweep(waiting=hopeless).open("unmatchable")
    pool = PoolFacts(observed_at=world.wait(1).now)
    world.engine.observe(Snapshot(observed_at=world.now, pool=pool, waiting={}, unjudged=frozenset([JobId(1, 0)])))
    assert (world.wait("1h").open("unmatchable"), world.done()) == ([finding], [])
    assert (world.sweep(waiting=hopeless).done(), world.raised) == ([("unmatchable", HOLD)], [finding])


@pytest.mark.parametrize("is_cured", [False, True])
def test_after_a_restart_all_jobs_of_an_autocluster_wait_for_its_turn(is_cured):
    world = World(site({"unmatchable": {"idle_for": 60}})).add("1.0", "1.1").wait("2m")
    first = Waiting(match=Match(4, 0), considered_at=None)
    hopeless = {"1.0": first, "1.1": replace(first, leads=False, leader=JobId(1, 0))}
    findings = world.sweep(waiting=hopeless).open("unmatchable")
    now = world.restart().wait(1).now
    ads, unjudged = tuple(replace(ad, observed_at=now) for ad in world.ads.values()), frozenset([JobId(1, 0)])
    world.engine.observe(
        Snapshot(observed_at=now, ads=ads, pool=PoolFacts(observed_at=now), waiting={}, unjudged=unjudged)
    )

    def still_open():
        cases = (cases["unmatchable"] for cases in world.engine.state.cases.values())
        return [case.finding.id for case in cases if case.finding]

    world.wait("5m")
    assert sorted(still_open()) == [finding.id for finding in findings] == [1, 2]
    world.sweep(waiting={} if is_cured else hopeless).wait("5m")
    assert (sorted(still_open()), len(world.raised)) == ([] if is_cured else [1, 2], 2)


@pytest.mark.parametrize(("clusters", "breakers"), [((1, 1), ["unmatchable"]), ((1, 2), [])])
def test_the_breaker_tells_held_jobs_troubles_apart_after_a_restart(clusters, breakers):
    safety = replace(ANYTHING, storm=Storm(min_jobs=2, min_owners=1, fraction=0.1))
    world = World(site({"unmatchable": {"idle_for": 60, "steps": (Step(HOLD),)}}, safety=safety))
    held, later = (f"{cluster}.{proc}" for proc, cluster in enumerate(clusters))
    hopeless = Waiting(match=Match(4, 0), considered_at=None)
    world.add(held, later).wait("2m").sweep(waiting={held: hopeless}).wait("2m").sweep(waiting={held: hopeless})
    assert world.done() == [("unmatchable", HOLD)]
    world.restart().wait(1).sweep(waiting={later: hopeless}).wait("2m").sweep(waiting={later: hopeless})
    assert world.engine.state.open_breakers == breakers


def test_a_sweep_of_one_share_says_nothing_of_the_others():
    world = World(site(own={"marked": {}})).add("1.0", "1.1", **flagged("marked")).run("1s").wait(1)
    world.engine.observe(Snapshot(observed_at=world.now, pool=PoolFacts(observed_at=world.now), share=Share(1, 3)))
    assert [finding.job for finding in world.tick().open("marked")] == [JobId(1, 1)]


def test_jobs_that_were_submitted_together_share_their_equal_values_through_a_restart():
    world = World(site({"failing_batch": {}}))
    submits = [Event(Kind.SUBMIT, JobId(int("123456"), proc), world.now + 0.5, int("9" * 14)) for proc in range(2)]
    world.engine.fold_all(submits, world.now)
    for state in (world.engine.state, world.restart().engine.state):
        one, other = state.histories.values()
        assert (one.submitted, one.source) == (world.now + 0.5, 10**14 - 1)
        assert all(getattr(one, name) is getattr(other, name) for name in ("submitted", "source", "last_second"))


def test_a_long_log_leaves_a_bounded_number_of_finished_jobs_and_clusters():
    world = World(site({"failing_batch": {}}))
    world.tick = lambda: world  # nothing is decided while catching up
    for cluster in range(1, 2 * MOST_LINGERING + 500):
        world.submit(f"{cluster}.0").execute(f"{cluster}.0").finish(f"{cluster}.0")
    world.engine.shed_finished(world.now)
    state = world.engine.state
    assert (len(state.histories), len(state.clusters), len(state.batches)) == (
        MOST_LINGERING,
        *[2 * MOST_LINGERING] * 2,
    )


def test_a_counted_job_is_known_to_be_held_though_its_log_says_idle():
    world = Backlogged({"broken_job": {}, "failing_batch": {}})
    for proc in range(30):
        world.log(Kind.SUBMIT, f"1.{proc}")
    world.wait(1).held(1, 30).sweep().reload(world.engine.policy).tick().read_pages()
    assert [one.count for one in world.engine.state.batches[1].failures.values()] == [30]
    assert count_jobs(world.open("broken_job")) == 30


def test_a_held_job_that_is_only_read_again_is_no_reason_to_ask_about_its_batch():
    world = Backlogged({"broken_job": {}, "failing_batch": {}})
    for proc in range(OWN):
        world.log(Kind.SUBMIT, f"1.{proc}")
    world.wait(1).held(1, OWN).sweep().wait(60).wait(60)
    asked = world.schedd.surveys
    for _ in range(3):
        world.page(list(world.ads)).wait(600)
    assert (len(world.open("failing_batch")), world.schedd.surveys) == (1, asked)


def test_a_large_queue_is_asked_about_one_batch_a_second(monkeypatch):
    monkeypatch.setattr(batch_detector, "SMALL_QUEUE", 10)
    world = Backlogged({"broken_job": {}, "failing_batch": {}})
    for cluster in range(1, 7):
        world.held(cluster, 5)
    World.sweep(world)
    called = [len(world.wait(1).engine.state.rolls) for _ in range(7)]
    assert {after - before for before, after in pairwise(called)} == {0, 1}
    assert called[-1] == len(world.wait(9).open("failing_batch")) == 6


def test_clusters_of_one_batch_are_counted_apart_until_there_are_too_many(monkeypatch):
    monkeypatch.setattr(alike_holds, "GROUPS_PER_OWNER", 2)
    world = Backlogged()
    for cluster in (1, 2, 3, 4):
        world.held(cluster, 30, batch="sweep").sweep()
    findings = world.open("broken_job")
    assert [count_jobs(one for one in findings if one.cluster == n) for n in (1, 2, 3, 4)] == [30, 30, 60, 0]


@pytest.mark.parametrize("is_counted", [False, True])
def test_an_acknowledgement_of_one_job_silences_that_job_alone(is_counted):
    world = Backlogged().held(1, 100).sweep()
    group = world.engine.state.backlog.groups[JobId(1, 0)]
    job = next(iter(group.counted)) if is_counted else group.speaker
    findings = acknowledge(world, rules=("broken_job",), job=job).read_pages().open("broken_job")
    assert (count_jobs(findings), count_jobs(world.engine.state.acks.unsilenced(findings))) == (100, 99)


def test_an_owner_is_not_told_again_when_a_counted_job_gets_its_own_finding():
    world = Backlogged({"broken_job": {"steps": (Step(NOTIFY),)}}).held(1, 18).sweep().wait(1)
    assert len(world.done()) == OWN
    world.leave(finding.job for finding in world.open("broken_job")[:OWN])
    assert (len(world.open("broken_job")), count_jobs(world.open("broken_job")), len(world.done())) == (5, 8, OWN)
    World.sweep(world.wait(1)).wait(1)  # too few are left for a roll
    assert (len(world.open("broken_job")), len(world.done()), len(world.engine.state.backlog.heirs)) == (8, OWN, 8)


def test_a_job_that_is_counted_in_its_own_trouble_and_in_its_batchs_is_one_job():
    about = {"id": 1, "time": 0, "owner": "bob", "cluster": 3}
    speaker = Finding(rule="broken_job", job=JobId(3, 0), stands_for=100, **about)
    jobs = tuple(JobId(3, proc) for proc in range(60))
    batch = Finding(rule="failing_batch", job=None, group=Group(Scope.BATCH, "3"), jobs=jobs, stands_for=100, **about)
    assert (count_jobs([speaker, batch]), count_jobs([speaker, replace(batch, owner="alice", jobs=())])) == (100, 200)


def test_nor_is_an_owner_told_again_if_a_restart_came_between():
    world = Backlogged({"broken_job": {"steps": (Step(NOTIFY),)}}).held(1, 18).sweep().wait(1).restart()
    del world.ads[JobId(1, 17)]
    World.sweep(world.wait(1).held(2, 1)).wait(1)
    assert [order.job for order, _ in world.actions[OWN:]] == [JobId(2, 0)]
