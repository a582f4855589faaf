import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from devpool.pool import wait_for
from tests.service.test_same_as_replay import TEXTS

pytestmark = pytest.mark.slow


def test_with_no_htcondor_it_follows_the_named_log_reports_and_tells_systemd(cli, tmp_path):
    (tmp_path / "cw.toml").write_text(
        'mode = "enforce"\nrules.repeated_evictions = { count = 1, window = "36500d", steps = [{ action = "hold" }] }'
    )
    places = ["--config", tmp_path / "cw.toml", "--state-dir", tmp_path / "state"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0condorwatch-test-{os.getpid()}")
        systemd.settimeout(60)
        env = os.environ | {"CONDOR_CONFIG": os.devnull, "NOTIFY_SOCKET": f"@condorwatch-test-{os.getpid()}"}
        command = [
            sys.executable,
            "-m",
            "condorwatch",
            "run",
            tmp_path / "late.log",
            "--listen",
            "127.0.0.1:0",
            *places,
        ]
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as daemon:
            try:
                told = {systemd.recv(999).partition(b"\n")[0] for _ in range(3)}
                events = (TEXTS[kind].format("(007.000.000) 2024-05-01 10:00:00") for kind in ("execute", "evict"))
                (tmp_path / "late.log").write_text("...\n".join(events) + "...\n")
                actions = wait_for(lambda: json.loads(cli("history", "--json", *places).stdout)["actions"], "a report")
            finally:
                daemon.send_signal(signal.SIGTERM)
            log = [json.loads(line) for line in daemon.stderr]
    assert (daemon.returncode, told) == (0, {b"READY=1", b"WATCHDOG=1"})
    assert [(action["job"], action["result"]) for action in actions] == [("7.0", "would")]
    assert any("late.log does not exist" in line.get("problem", "") for line in log)
    assert "not running" in cli("status", *places).stdout


def test_what_it_cannot_start_with_is_named(cli, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "a.log").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = [
            ([], 2, "nothing to watch"),
            (["pipe"], 2, "pipe is not a regular file"),
            (["a.log", "--listen", "80"], 2, "HOST:PORT"),
            (["a.log", "--listen", f"127.0.0.1:{taken.getsockname()[1]}"], 1, "cannot listen"),
        ]
        for arguments, status, words in cases:
            done = cli("run", *arguments, "--state-dir", "state")
            assert (done.returncode, words in done.stderr) == (status, True), done.stderr
