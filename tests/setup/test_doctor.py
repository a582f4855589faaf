"""`doctor`, where no pool is needed."""

import json
import socket
from contextlib import closing

import pytest
from prometheus_client import CollectorRegistry

from condorwatch.config.loading import load_config
from condorwatch.service.web import WebServer
from condorwatch.setup.doctor import CHECKS
from condorwatch.setup.host import own_account
from condorwatch.setup.host_checks import check_port_and_daemon, check_state
from condorwatch.setup.pool_checks import check_version
from condorwatch.setup.thresholds import check_thresholds
from condorwatch.store.database import Database
from devpool.ports import free_port


@pytest.fixture
def config(tmp_path):
    def write(text=""):
        (tmp_path / "cw.toml").write_text(f'{text}\n[metrics]\nlisten = "127.0.0.1:{free_port()}"\n')
        return tmp_path / "cw.toml"

    return write


@pytest.fixture
def doctor(cli, tmp_path):
    return lambda file, *more: cli(
        "doctor", "--account", own_account(), "--config", file, "--state-dir", tmp_path, *more
    )


def test_with_no_htcondor_it_fails_with_the_cure_and_claims_nothing_else(doctor, config):
    done = doctor(config(), "--json")

    report = json.loads(done.stdout)
    checks = {check["name"]: check for check in report["checks"]}
    assert (done.returncode, report["healthy"], tuple(checks)) == (1, False, CHECKS)
    assert [checks[name]["status"] for name in ("bindings", "schedd", "rights")] == ["ok", "failed", "skipped"]
    assert "CONDOR_CONFIG" in checks["schedd"]["cure"]


def test_a_bad_file_is_one_failure_among_the_checks(doctor, config):
    done = doctor(config('mode = "enforec"'))
    assert done.returncode == 2
    assert 'did you mean "enforce"?' in done.stdout
    assert "Python bindings" in done.stdout


@pytest.mark.parametrize(
    ("release", "status"),
    [((10, 9, 0), "failed"), ((23, 0, 0), "warning"), ((23, 8, 1), "warning"), ((23, 9, 6), "ok"), ((24, 0, 1), "ok")],
)
def test_a_schedd_older_than_those_tested_is_only_warned_of(release, status):
    check = check_version(release)
    assert (check.status, "untested" in check.detail) == (status, status == "warning")


def test_an_unknown_account_is_wrong_usage(cli):
    done = cli("doctor", "--account", "no-such-account")
    assert done.returncode == 2
    assert "there is no account" in done.stderr


@pytest.mark.parametrize(("mode", "status"), [(0o755, "ok"), (0o700, "warning"), (0o775, "failed"), (0o777, "failed")])
def test_the_state_is_for_all_to_read_and_one_to_write(tmp_path, mode, status):
    Database(tmp_path, create=True).close()
    tmp_path.chmod(mode)
    assert check_state(tmp_path, "me").status == status


def test_a_damaged_state_fails_and_a_missing_one_is_not_created(tmp_path):
    assert check_state(tmp_path / "new", "me").status == "ok"
    assert not (tmp_path / "new").exists()
    (tmp_path / "state.db").write_text("not a database, " * 100)
    assert "backup" in check_state(tmp_path, "me").cure
    assert check_state(tmp_path / "state.db/below", "me").status == "failed"


def test_a_plain_user_is_not_advised_to_take_anothers_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("os.getuid", lambda: tmp_path.stat().st_uid + 1)
    monkeypatch.setattr("os.access", lambda *_: False)
    check = check_state(tmp_path, "alice")
    assert (check.status, "alice" in check.cure, f"belongs to {tmp_path.owner()}" in check.detail) == (
        "failed",
        False,
        True,
    )
    assert "-o condorwatch" in check_state(tmp_path, "condorwatch").cure


def test_the_port_is_free_or_ours_or_taken(monkeypatch):
    def statuses(listen):
        return [check.status for check in check_port_and_daemon(listen)]

    troubles = []
    server = WebServer("127.0.0.1:0", CollectorRegistry(), lambda: troubles)
    assert statuses(server.listen) == ["ok", "ok"]
    troubles.append("no cycle has finished")
    assert statuses(server.listen) == ["ok", "failed"]
    server.stop()
    assert statuses(server.listen) == ["ok", "warning"]
    monkeypatch.setattr("condorwatch.setup.host_checks.HEALTH_DEADLINE", 0.1)
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        assert statuses(f"127.0.0.1:{silent.getsockname()[1]}") == ["failed"]


def test_thresholds_are_measured_against_the_pools_intervals(config):
    def cures(text, **settings):
        return [check.cure for check in check_thresholds(load_config(config(text)), settings) if check.cure]

    hasty = '[[overrides]]\nowners = ["alice"]\nrules.stuck_rerun.no_progress_for = "10m"'
    assert cures("") == []
    assert cures(hasty)[0].startswith('set no_progress_for = "20m" or more')
    assert cures(hasty, SHADOW_QUEUE_UPDATE_INTERVAL="60") == []
    assert cures(f"{hasty}\n[rules.stuck_rerun]\nenabled = false") == []
    assert cures("", NEGOTIATOR_INTERVAL="3600")[0].startswith('set idle_for = "1h" or more')
