"""/healthz and /metrics of the real daemon."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import urllib.error
from contextlib import closing
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from condorwatch.config.tables import Config
from condorwatch.store.database import FILE_NAME
from devpool.pool import frozen, wait_for
from devpool.ports import free_port
from tests.monitoring.stack import DIRECT

pytestmark = pytest.mark.slow

EVICTED = """\
001 (007.000.000) {now} Job executing on host: <127.0.0.1:9618?alias=node7>
...
004 (007.000.000) {now} Job was evicted.
\t(0) CPU times
\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Remote Usage
\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage
\t0  -  Run Bytes Sent By Job
\t0  -  Run Bytes Received By Job
...
"""
# The daemon, with a short patience and a cycle that hangs while a file called "hang" exists.
HANGING = """
import os, time
from condorwatch.cli.main import main
from condorwatch.service import cycle, health

def run(self, real_run=cycle.Cycle.run):
    while os.path.exists("hang"):
        time.sleep(0.1)
    real_run(self)

cycle.Cycle.run, health.STALLED_AFTER = run, 2
main()
"""


def get(listen, path):
    try:
        with DIRECT.open(f"http://{listen}{path}", timeout=30) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def wait_healthy(listen):
    wait_for(lambda: get(listen, "/healthz") == (200, '{"healthy": true, "troubles": []}\n'), "health")


def wait_trouble(listen, words):
    def is_told():
        status, body = get(listen, "/healthz")
        return status == 503 and not json.loads(body)["healthy"] and words in " ".join(json.loads(body)["troubles"])

    wait_for(is_told, f"/healthz to say {words!r}")


def wait_sample(listen, sample):
    wait_for(lambda: f"\ncondorwatch_{sample}\n" in get(listen, "/metrics")[1], sample)


@pytest.fixture
def daemon(request, tmp_path):
    """Follows one log, on a machine with no HTCondor."""
    program = getattr(request, "param", ["-m", "condorwatch"])
    log, config, listen = tmp_path / "events.log", tmp_path / "cw.toml", f"127.0.0.1:{free_port()}"
    log.touch()
    config.write_text('[source]\npoll = "250ms"\n[rules.repeated_evictions]\ncount = 1\n')
    env = os.environ | {"CONDOR_CONFIG": os.devnull}
    places = ["--config", config, "--state-dir", tmp_path / "state", "--listen", listen]
    with subprocess.Popen([sys.executable, *program, "run", log, *places], env=env, cwd=tmp_path) as process:
        try:
            wait_healthy(listen)
            yield SimpleNamespace(listen=listen, log=log, state=tmp_path / "state")
        finally:
            process.terminate()


def evict(log):
    log.write_text(EVICTED.format(now=f"{datetime.now() - timedelta(minutes=1):%Y-%m-%d %H:%M:%S}"))


def test_a_missing_log_is_unhealthy_until_it_is_back(daemon):
    daemon.log.unlink()
    wait_trouble(daemon.listen, f"{daemon.log} is missing")
    wait_sample(daemon.listen, "event_log_readable 0.0")
    daemon.log.touch()
    wait_healthy(daemon.listen)


@pytest.mark.parametrize("daemon", [["-c", HANGING]], indirect=True, ids=["hanging"])
def test_a_cycle_that_hangs_is_unhealthy(daemon, tmp_path):
    (tmp_path / "hang").touch()
    try:
        wait_trouble(daemon.listen, "no cycle has finished for")
    finally:
        (tmp_path / "hang").unlink()
    wait_healthy(daemon.listen)


def test_a_state_that_cannot_be_saved_is_unhealthy(daemon):
    with closing(sqlite3.connect(daemon.state / FILE_NAME, timeout=60)) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        evict(daemon.log)
        wait_trouble(daemon.listen, "locked")
        wait_sample(daemon.listen, "state_writable 0.0")
    wait_healthy(daemon.listen)


def test_logs_alone_expect_no_schedd_and_still_feed_the_alerts(daemon):
    evict(daemon.log)
    wait_sample(daemon.listen, 'owner_findings{owner="other",rule="repeated_evictions"} 1.0')
    wait_sample(daemon.listen, "logs_only 1.0")


def test_an_idle_client_blocks_nobody_and_a_wrong_path_is_not_health(daemon):
    with socket.create_connection(("127.0.0.1", int(daemon.listen.partition(":")[2]))):
        assert get(daemon.listen, "/metrics")[0] == 200
        assert get(daemon.listen, "/health")[0] == 404


def test_the_default_address_is_loopback():
    assert Config().metrics.listen == "127.0.0.1:19618"


def test_a_new_pool_is_healthy_and_a_frozen_schedd_is_not(start_pool, watch):
    pool = start_pool()
    watcher = watch(pool)
    wait_healthy(watcher.listen)  # though HTCondor makes its EVENT_LOG only at the first event
    with frozen(pool.pid_of("schedd")):
        wait_trouble(watcher.listen, "the queue cannot be read")
        wait_sample(watcher.listen, "schedd_up 0.0")
        wait_sample(watcher.listen, "logs_only 0.0")
    wait_healthy(watcher.listen)
