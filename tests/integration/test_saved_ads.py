import json

from devpool.pool import static_slots, wait_for
from devpool.watcher import Watcher

BY_IMAGE = "requirements = TARGET.Memory * 1024 >= ImageSize\n"


def test_saved_ads_are_explained_as_the_pool_is_and_sizes_as_condor_q_shows_them(start_pool, cli, tmp_path):
    pool = start_pool(static_slots(2))
    wait_for(lambda: pool.run("condor_status", "-af", "State").split() == ["Unclaimed"] * 2, "both slots")
    (large,) = pool.submit('request_memory = 1000\nrequirements = !regexp("^é\\d", Machine) && member(Cpus, {1, 16})')
    (unrun,) = pool.submit(f"{BY_IMAGE}image_size = 500000")
    (rerun,) = pool.submit(f"{BY_IMAGE}image_size = 500000\n+MemoryUsage = 15")
    (pool.home("alice") / "input").write_bytes(bytes(5_000_000))
    (with_input,) = pool.submit("hold = true\nshould_transfer_files = YES\ntransfer_input_files = input")
    commands = Watcher(pool, "")

    live = commands.json("explain", large)
    assert live["match"]["whole_machines"]["count"] == 1
    for form in ("-long", "-long:new", "-json"):
        (tmp_path / "jobs").write_text(pool.run("condor_q", "-allusers", form))
        (tmp_path / "slots").write_text(pool.run("condor_status", form))
        saved = json.loads(cli("explain", large, "--job-ad", "jobs", "--slot-ads", "slots", "--json").stdout)
        assert saved.keys() == live.keys()
        for key in ("job", "owner", "status", "submitted", "verdict", "match", "suggestions"):
            assert saved[key] == live[key], form

    for job, column, words in ((unrun, "488.", "shows it in MB"), (rerun, "15.0", "shows MemoryUsage (15 MB)")):
        assert f" {column} sleep" in pool.run("condor_q", "-allusers", "-nobatch", job)
        assert words in commands.json("explain", job)["match"]["measurements"][0]["meaning"]
    sizes = pool.ad(with_input)
    assert sizes["ImageSize"] == sizes["ExecutableSize"] < 4000 < sizes["DiskUsage"]
