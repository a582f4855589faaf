"""Evidence counts only against the job that it is about."""

import pytest

from condorwatch.core.actions import HOLD
from condorwatch.core.model.action import Step
from condorwatch.core.model.events import Kind
from condorwatch.core.model.snapshot import Snapshot, Submission
from condorwatch.core.rules.view import siblings_of
from tests.world import World, site

NEVER_RERUN = site({"repeated_evictions": {"count": 1, "steps": (Step(HOLD),)}})
ANOTHER_JOBS = {
    "eviction": [Kind.EVICTED],
    "eviction and rerun": [Kind.EVICTED, Kind.EXECUTE],
    "start": [Kind.EXECUTE],
    "whole life": [Kind.SUBMIT, Kind.EXECUTE, Kind.EVICTED],
}


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("name", ANOTHER_JOBS)
def test_another_job_with_the_same_id_gets_ours_no_hold_and_hides_none(name, is_running):
    world = World(NEVER_RERUN).add()
    if is_running:
        world.execute()
    world.run("1m").wait("1s")
    for kind in ANOTHER_JOBS[name]:
        world.log(kind).wait("2s")
    assert not world.run("5m").done()
    assert len(world.interrupt().done()) == 1


@pytest.mark.parametrize("queue_first", [True, False])
def test_what_was_logged_before_the_submit_time_is_not_this_jobs(queue_first):
    world = World(NEVER_RERUN).add()
    if queue_first:
        world.sweep()
    world.now -= 30
    world.log(Kind.EXECUTE).log(Kind.EVICTED)
    world.now += 30
    assert not world.run("1m").done()
    assert len(world.interrupt().done()) == 1


def test_a_log_that_several_schedds_write_only_prompts_a_look():
    world = World(NEVER_RERUN)
    world.engine.state.shared_sources = frozenset({0})
    world.add().execute().sweep().log(Kind.EVICTED)
    assert list(world.engine.state.rumoured) == [(1, 0)]
    assert not world.engine.state.histories[1, 0].unsettled


def finish_three(world, cluster=1):
    for proc in range(3):
        world.execute(f"{cluster}.{proc}").wait("4s").finish(f"{cluster}.{proc}")


@pytest.mark.parametrize("logs", [True, False], ids=["its submit is logged", "or lost"])
@pytest.mark.parametrize("owner", ["alice", "bob"])
def test_a_cluster_does_not_inherit_the_siblings_of_one_that_had_its_number(owner, logs):
    world = World(NEVER_RERUN).add("1.0", "1.1", "1.2").sweep()
    finish_three(world)
    assert siblings_of(world.engine.state, 1).succeeded == 3
    world.schedd.logs = logs
    world.wait("5s").add(owner=owner).sweep()
    assert siblings_of(world.engine.state, 1).succeeded == 0


@pytest.mark.parametrize(("programs", "siblings"), [(("a", "a"), 3), (("setup", "download"), 0), ((None, None), 0)])
def test_a_batchs_clusters_are_siblings_only_if_they_run_one_program(programs, siblings):
    world = World(NEVER_RERUN)
    for cluster in (1, 2):
        world.event(Kind.SUBMIT, f"{cluster}.0", batch="x.dag+7")
    known = tuple(Submission(number, "alice", "x.dag+7", (), 1, one) for number, one in enumerate(programs, 1))
    world.engine.observe(Snapshot(observed_at=world.now, submissions=known))
    finish_three(world)
    assert siblings_of(world.engine.state, 2).succeeded == siblings


def test_a_late_evict_event_is_not_a_second_failure():
    world = World(NEVER_RERUN).add().change("1.0", shadow_starts=1)
    world.log(Kind.RECONNECT_FAILED).wait("10s").log(Kind.EVICTED).change("1.0", entered_status=world.now)
    assert not world.run("2m").engine.state.clusters[1].contested


@pytest.mark.parametrize("from_factory", [True, False])
def test_only_a_factory_may_log_its_first_job_long_after_the_submit(from_factory):
    world = World(NEVER_RERUN)
    world.add(submitted=world.now - 3600, from_factory=from_factory)
    assert world.run("1m").engine.state.clusters[1].contested != from_factory
