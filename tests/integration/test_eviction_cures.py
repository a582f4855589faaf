"""What condorwatch advises against evictions works on real daemons."""

from condorwatch.core.model.preemption import KEEP_TIERS
from condorwatch.core.text.advice import NEVER_RERUN_LINES
from devpool.pool import static_slots, wait_for
from tests.integration.scenes import evict

STOCK_TIMERS = """
STARTER_INITIAL_UPDATE_INTERVAL = 8
STARTER_UPDATE_INTERVAL = 300
SHADOW_QUEUE_UPDATE_INTERVAL = 900
PERIODIC_EXPR_INTERVAL = 60
"""
TIERS = """
RANK = ifThenElse(TARGET.TIER =?= "High", 100, 10)
PREEMPTION_REQUIREMENTS = (time() - EnteredCurrentState) <= 600 && MY.Rank < TARGET.Rank
PRIORITY_HALFLIFE = 1
PREEMPT = False
"""


def test_the_advised_submit_lines_let_no_job_run_twice(start_pool):
    pool = start_pool(STOCK_TIMERS)
    guarded = pool.submit("\n".join(NEVER_RERUN_LINES), queue="6")
    (control,) = pool.submit()  # behind them in the queue, so any cycle that restarts it has passed them by

    evict(pool, *guarded, control)

    pool.wait_running(control, after=1)
    pool.reconfigure("PERIODIC_EXPR_INTERVAL = 1")  # only to spare the test a minute's wait for the hold
    for job in guarded:
        pool.wait_status(job, 5)
    assert [pool.ad(job)["NumShadowStarts"] for job in guarded] == [1] * 6


def test_the_advised_cure_stops_a_thrash_and_keeps_the_tiers(start_pool, watch, needs_root):
    pool = start_pool(static_slots(4) + TIERS)
    watcher = watch(pool, '[rules.preemption_thrash]\ncount = 4\nwindow = "10m"')
    for user in ("alice", "bob", "carol"):
        pool.submit('+TIER = "Normal"\nrank = TARGET.Memory', user=user, queue="5")

    def diagnosed():
        return [one for one in watcher.findings(rule="preemption_thrash") if one["evidence"]["kind"] == "priority"]

    def evictions():
        return pool.event_log.read_text().count("Job was evicted")

    def wait_cycles(count):
        def cycles():
            return (pool.dir / "log/NegotiatorLog").read_text().count("Finished Negotiation Cycle")

        last = cycles() + count
        wait_for(lambda: cycles() >= last, "negotiation cycles")

    def is_settled():
        return pool.run("condor_status", "-direct", startd, "-af", "Activity").split() == ["Busy"] * 4

    (finding,) = wait_for(diagnosed, "the thrash", timeout=200)
    assert finding["summary"].endswith(KEEP_TIERS)
    startd = pool.run("condor_status", "-af", "MyAddress").split()[0]

    cure = "PREEMPTION_REQUIREMENTS = False"
    assert cure in KEEP_TIERS
    pool.reconfigure(cure)
    wait_for(lambda: pool.run("condor_config_val", "-negotiator", cure.split()[0]).strip() == "False", "the cure")
    wait_cycles(2)
    wait_for(is_settled, "the last preemptions to end")
    before = evictions()
    wait_cycles(4)
    assert evictions() == before

    pool.wait_running(*pool.submit('+TIER = "High"'))
    wait_for(lambda: evictions() == before + 1, "one job to make room for the higher tier")
