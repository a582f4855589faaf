from devpool.pool import wait_for

CONFIG = """
mode = "enforce"
[rules.image_size_inflation]
idle_for = "1s"
"""
INFLATED = "executable = $(JOB)\narguments = memory 8000 5 3600\n"
BLOCKED_THROUGH = {
    "Requirements": "requirements = TARGET.Memory * 1024 >= ImageSize",
    "Requirements and the request": "requirements = RequestMemory * 1024 >= ImageSize",
    "another attribute": "+Needed = MY.ImageSize / 1024\nrequirements = TARGET.Memory >= Needed",
    "RequestMemory": "request_memory = (ImageSize + 1023) / 1024",
    "a list in the request": "request_memory = max({100, ImageSize / 1000})",
    "Requirements with a list": 'requirements = member(OpSys, {"LINUX", "é"}) && TARGET.Memory * 1024 >= ImageSize',
}


def wait_until_inflated(pool, job, rss_kb=1):
    def is_inflated():
        ad = pool.ad(job)
        return ad["ImageSize"] > 8_000_000 and ad.get("ResidentSetSize", 0) >= rss_kb

    wait_for(is_inflated, f"the sizes of {job}")


def expressions(pool, job):
    return pool.run("condor_q", "-allusers", job, "-af:r", "Requirements", "RequestMemory", "Needed")


def test_blocked_jobs_run_again_and_again_but_a_really_large_one_is_not_edited(start_pool, watch):
    pool = start_pool("MEMORY = 1024\n")
    watcher = watch(pool, CONFIG)
    blocked = [pool.submit(INFLATED + line)[0] for line in BLOCKED_THROUGH.values()]
    (unblocked,) = pool.submit(INFLATED)
    (large,) = pool.submit(f"executable = $(JOB)\narguments = memory 8000 1100 3600\n{BLOCKED_THROUGH['Requirements']}")
    for job in (*blocked, unblocked):
        wait_until_inflated(pool, job)
    wait_until_inflated(pool, large, rss_kb=1_100_000)
    requirements = pool.ad(large)["Requirements"]
    as_submitted = [expressions(pool, job) for job in blocked]

    pool.run("condor_vacate_job", "-all")
    starts = {job: pool.wait_running(job, after=1) for job in (*blocked, unblocked)}
    for job in blocked:
        wait_for(lambda job=job: pool.ad(job)["NumJobStarts"] == 2, "the rerun's own sizes")
    pool.run("condor_vacate_job", *blocked)
    for job in blocked:
        pool.wait_running(job, after=starts[job])

    repairs = watcher.actions(action="repair")
    assert sorted((repair["job"], repair["result"]) for repair in repairs) == [(job, "done") for job in blocked]
    assert all(edit["old"] and edit["attribute"] != "ImageSize" for repair in repairs for edit in repair["edits"])
    assert (pool.status(large), pool.ad(large)["Requirements"]) == (1, requirements)
    assert watcher.metric("findings_total", rule="image_size_inflation") == len(blocked)

    undone = watcher.json("undo", "--rule", "image_size_inflation", "--since", "1h")["actions"]
    assert [undo["result"] for undo in undone] == ["done"] * len(blocked)
    assert [expressions(pool, job) for job in blocked] == as_submitted
