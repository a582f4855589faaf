import random
import time

from condorwatch.core.actions import HOLD
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import Status
from condorwatch.core.model.order import Guard, Order
from condorwatch.pool.constraints import LONGEST_GUARD, batch_guard, batches, reason_text, these_jobs
from devpool.pool import wait_for
from tests.integration.scenes import NEVER_RERUN, evict


def test_a_long_list_of_jobs_selects_exactly_those(start_pool):
    pool = start_pool()
    jobs = [job for _ in range(4) for job in pool.submit("hold = true", queue="300")]
    chance = random.Random(3)
    for chosen in (chance.sample(jobs, 700), jobs[250:650], jobs[:1], []):
        constraint = these_jobs(map(JobId.parse, [*chosen, "99.0"]))
        assert set(pool.run("condor_q", "-allusers", "-constraint", constraint, "-af:j", "Owner").split()[::2]) == set(
            chosen
        )


def test_awkward_text_reaches_the_hold_reason_as_text(start_pool, watch):
    pool = start_pool()
    (job,) = pool.submit("requirements = false\n+Odd = true")
    rule = """
        [custom.odd]
        when = "Odd"
        summary = "a \\" + Owner + \\" \\\\ \\n \\u001b[2J café"
        steps = [{ action = "hold" }]
    """
    watch(pool, NEVER_RERUN + rule)
    pool.wait_status(job, 5)
    assert pool.run("condor_q", "-allusers", job, "-af", "HoldReason").startswith(
        "condorwatch: odd: a ' + Owner + ' / [2J café "
    )


def test_a_reason_is_bounded_and_keeps_its_advice():
    order = Order(rule="r", action=HOLD, job=JobId(1, 0), summary="\udce9\0" + "x" * 50_000)
    assert len(reason := reason_text(order).encode()) < 1000
    assert b"condor_release 1.0" in reason


def test_batches_are_short_and_spare_a_job_that_has_changed(start_pool):
    pool = start_pool()
    jobs = [job for size in (400, *[1] * 12) for job in pool.submit("requirements = false", queue=str(size))][::2]
    guard = Guard(global_id="", statuses=(Status.IDLE,), holds=0, shadow_starts=0, submitted=time.time())
    common = {"rule": "r", "action": HOLD, "summary": "", "guard": guard, "decided_at": time.time() + 1}
    pool.run("condor_hold", jobs[0])
    pool.run("condor_release", jobs[0])

    guards = [batch_guard(batch) for batch in batches([Order(job=JobId.parse(job), **common) for job in jobs])]

    assert 1 < len(guards) < 5
    assert max(map(len, guards)) <= LONGEST_GUARD
    selected = [
        job
        for text in guards
        for job in pool.run("condor_q", "-allusers", "-constraint", text, "-af:j", "Owner").split()[::2]
    ]
    assert sorted(selected) == sorted(jobs[1:])


def test_jobs_with_an_odd_qdate_are_held_along_with_the_rest(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool, NEVER_RERUN)
    jobs = pool.submit(queue="5")
    for job, qdate in zip(jobs, ("4000000000", "undefined", '"yesterday"'), strict=False):
        pool.run("condor_qedit", job, "QDate", qdate)
    watcher.command("pause")
    evict(pool, *jobs)
    wait_for(lambda: watcher.metric("open_findings") == len(jobs), "the findings")

    watcher.command("resume")

    wait_for(lambda: len(watcher.actions(result="done")) == len(jobs), "the holds", every=1)
    assert [pool.status(job) for job in jobs] == [5] * len(jobs)
    assert not watcher.actions(result="refused")
