"""Settings and moves that several real-pool tests share."""

from devpool.pool import wait_for

NEVER_RERUN = """
mode = "enforce"
[rules.repeated_evictions]
count = 1
steps = [{ action = "hold" }]
"""
SLOW_TO_DIE = """
executable = /bin/sh
arguments = "-c 'trap : TERM; while :; do sleep 1; done'"
job_max_vacate_time = 3
"""
HANGS_THE_EVALUATOR = (
    f"+Many = {{{','.join(['[a=1]'] * 400)}}}\n+CondorwatchProfile = {'size(evalInEachContext(' * 4}1{',Many))' * 4}"
)


def evict(pool, *jobs):
    for job in jobs:
        pool.wait_running(job)
    pool.run("condor_vacate_job", *jobs)


def hold_and_release_at_once(pool, *jobs):
    """For first runs. A job released before its shadow exits can be overlooked until the queue changes."""

    def first_shadow_is_gone(ad):
        return "RemoteHost" not in ad or ad["NumShadowStarts"] > 1

    pool.run("condor_hold", *jobs, user="alice")
    pool.run("condor_release", *jobs, user="alice")
    wait_for(lambda: all(first_shadow_is_gone(pool.ad(job)) for job in jobs), "the shadows to exit")
    pool.run("condor_prio", "+1", *jobs, user="alice")


def expression(pool, job, attribute):
    return pool.run("condor_q", "-allusers", job, "-af:r", attribute).strip()
