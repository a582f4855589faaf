"""A job's log is a user's input: whatever it is or does costs that log only."""

import getpass
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from condorwatch.eventlog.live.follower import LogSource
from tests.eventlog.logs import append, clusters, drain, holds

pytestmark = pytest.mark.slow

ME = getpass.getuser()
NOW = time.time()

# Stands in for a dead file server, or a crash in the bindings, inside the worker.
FAULTY_READ = """
import os, time
def pread(fd, *rest, real=os.pread):
    if os.path.exists(os.readlink(f"/proc/self/fd/{{fd}}") + ".faulty"):
        {}
    return real(fd, *rest)
os.pread = pread
"""


def mine(path):
    return LogSource(str(path), ME)


@pytest.mark.parametrize(
    ("make", "state", "words"),
    [
        (os.mkfifo, "refused", "FIFO"),
        (os.mkdir, "refused", "folder"),
        (lambda path: path.symlink_to("/dev/zero"), "refused", "device"),
        (lambda path: path.symlink_to(path), "unreadable", "symbolic links"),
        (lambda path: path.write_text("job output\n"), "no_events", "no job events"),
        (lambda path: (path.touch(), os.truncate(path, 10**11), os.utime(path, (0, 0))), "no_events", "no job events"),
    ],
)
def test_what_is_no_log_is_named_once(tmp_path, follow, make, state, words):
    bad, good = tmp_path / "bad", tmp_path / "good"
    make(bad)
    good.write_bytes(holds(1))
    follower = follow(mine(bad), mine(good), mine("nul\0in the name"))
    reading = follower.poll(NOW)
    assert (clusters(reading.events), follower.states()[str(bad)], reading.behind) == ([1], state, set())
    assert words in reading.problems[str(bad)]
    assert follower.poll(NOW + 100).problems == {}
    (os.rmdir if os.path.isdir(bad) else os.remove)(bad)
    bad.write_bytes(holds(2))
    assert clusters(follower.poll(NOW + 101).events) == [2]


def test_only_the_true_owner_may_name_a_log(log, follow):
    log.write_bytes(holds(1))
    false_claims = [LogSource(str(log), "daemon"), LogSource(str(log), "no such account")]
    follower = follow(*false_claims)
    assert (follower.poll(NOW).events, follower.states()) == ([], {str(log): "refused"})
    follower.follow([*false_claims, mine(log)])
    assert (clusters(drain(follower)), follower.owner_of(str(log))) == ([1], ME)
    follower.follow([mine(log)])
    append(log, holds(2))
    assert clusters(drain(follower)) == [2]


def test_a_log_swapped_for_a_link_to_anothers_file_is_refused(tmp_path, log, follow, needs_root):
    log.write_bytes(holds(1))
    os.chown(log, 1, 1)
    follower = follow(LogSource(str(log), "daemon"))
    assert clusters(drain(follower)) == [1]
    (tmp_path / "secret").write_bytes(holds(1, 2))
    log.unlink()
    log.symlink_to("secret")
    assert (drain(follower), follower.states()) == ([], {str(log): "refused"})


def test_a_jobs_log_has_no_rotations(log, follow):
    Path(f"{log}.1").write_bytes(holds(1))
    log.write_bytes(holds(2))
    assert clusters(drain(follow(mine(log)))) == [2]


def test_a_log_without_read_permission_is_read_once_it_has_it():
    script = """
import os, sys
from condorwatch.eventlog.live.poller import Poller
poller = Poller(None)
if os.getuid() == 0:
    os.setuid(65534)  # only now, as the interpreter may be installed where no other account can read it
log = sys.argv[1] + "/log"
open(log, "wb").write(sys.stdin.buffer.read())
os.chmod(log, 0)
poller.follow({log: frozenset([None])}, {log: 1}, {})
health = poller.poll(0, None).health[log]
print(health.problem, health.state)
os.chmod(log, 0o400)
harvest = poller.poll(1, None)
print(len(harvest.rows), harvest.health[log].state)
"""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        printed = subprocess.check_output([sys.executable, "-c", script, folder], input=holds(1)).decode()
    assert "permission denied" in printed and printed.endswith("unreadable\n1 ok\n")


@pytest.mark.parametrize("fault", ["time.sleep(60)", "os._exit(9)"])
def test_a_hang_or_crash_costs_one_log_and_no_event(tmp_path, follow, monkeypatch, fault):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_READ.format(fault))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    good, bad = tmp_path / "good", tmp_path / "bad"
    good.write_bytes(holds(1))
    follower = follow(good, mine(bad), deadline=2)
    assert clusters(drain(follower, NOW)) == [1]
    append(good, holds(2))
    bad.write_bytes(holds(3))
    (tmp_path / "bad.faulty").touch()
    reading = follower.poll(NOW)
    assert (clusters(reading.events), list(reading.problems)) == ([2], [str(bad)])
    assert follower.states() == {str(good): "ok", str(bad): "hung"}
    (tmp_path / "bad.faulty").unlink()
    assert drain(follower, NOW + 5) == []
    assert (clusters(drain(follower, NOW + 31)), follower.states()[str(bad)]) == ([3], "ok")


def test_a_second_hang_on_one_mount_rests_the_rest_of_it(tmp_path, follow, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_READ.format("os._exit(9)"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setattr("condorwatch.eventlog.live.follower.mount_points", lambda: ["/", f"{tmp_path}/nfs/"])
    (tmp_path / "nfs").mkdir()
    paths = [*(tmp_path / f"nfs/{number}" for number in range(20)), tmp_path / "local"]
    for number, path in enumerate(paths):
        path.write_bytes(holds(number))
    for path in paths[:20]:
        Path(f"{path}.faulty").touch()
    follower = follow(*map(mine, paths))
    assert clusters(follower.poll(NOW).events + follower.poll(NOW).events) == [20]
    assert sorted(follower.states().values()) == ["hung"] * 20 + ["ok"]


def test_a_worker_that_cannot_start_is_reported(tmp_path, log, follow, monkeypatch):
    (tmp_path / "htcondor2.py").write_text("raise ImportError('broken wheel')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    log.write_bytes(holds(1))
    follower = follow(log)
    reading = follower.poll(NOW)
    assert "broken wheel" in reading.problems[str(log)] and reading.behind == {str(log)}
    (tmp_path / "htcondor2.py").unlink()
    assert (clusters(follower.poll(NOW + 60).events), follower.states()) == ([1], {str(log): "ok"})


def test_five_thousand_logs_under_a_limit_of_1024_files(tmp_path, follow, few_descriptors):
    paths = [tmp_path / f"{number}.log" for number in range(5000)]
    for number, path in enumerate(paths):
        path.write_bytes(holds(number))
    follower = follow(*map(mine, paths))
    assert sorted(clusters(drain(follower, NOW))) == list(range(5000))
    append(paths[4321], holds(7))
    assert clusters(follower.poll(NOW).events) == [7]


def test_a_change_that_inotify_misses_is_found_by_the_sweep(tmp_path, follow):
    for name, cluster in ("run", 1), ("rerun", 2):
        (tmp_path / name).mkdir()
        (tmp_path / name / "log").write_bytes(holds(cluster))
    follower = follow(mine(tmp_path / "run/log"))
    follower.poll(NOW)
    (tmp_path / "run").rename(tmp_path / "earlier")
    (tmp_path / "rerun").rename(tmp_path / "run")
    assert clusters(follower.poll(NOW + 30).events) == [2]


def test_the_parent_does_not_load_the_bindings():
    script = "import sys, condorwatch.eventlog.live.follower, condorwatch.eventlog.saved.archive; print(*sys.modules)"
    assert not {"htcondor2", "classad2"} & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
