"""The installer's rights and the doctor's cures, on real pools and for an account that is not root."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from condorwatch.setup import condor
from condorwatch.setup.host import Program
from condorwatch.setup.installation import Installation
from condorwatch.setup.layout import Layout
from condorwatch.setup.plan import Plan
from devpool.pool import frozen, wait_for
from devpool.ports import free_port
from devpool.shared_python import command_for_anyone
from tests.integration.scenes import NEVER_RERUN


@pytest.fixture
def site(start_pool, needs_root, monkeypatch):
    """A stock pool, and an installation for the account `watcher` under a staging root."""
    pool = start_pool(event_log=False)
    command, env = command_for_anyone()
    for name, value in (env | {"CONDOR_CONFIG": pool.env["CONDOR_CONFIG"]}).items():
        monkeypatch.setenv(name, value)
    layout = Layout(pool.dir / "staged", "watcher")
    for folder in (layout.config_file.parent, layout.state_dir.parent):
        folder.mkdir(parents=True)
    layout.config_file.write_text(f'[metrics]\nlisten = "127.0.0.1:{free_port()}"\n')
    return pool, Installation(layout, condor.read_condor(), Program(python=command[0]))


def carry_out(*planners):
    plan = Plan()
    for planner in planners:
        planner(plan)
    plan.carry_out(lambda *_: None)


def examine(installation):
    return {check.name: check for check in installation.doctor.examine("watcher")}


def failures(checks):
    return {name for name, check in checks.items() if check.status == "failed"}


def follow_cure(pool, check):
    """As an admin would: paste each setting into HTCondor's configuration, and each command into a shell."""
    for verb, quoted in re.findall(r"(add|and|run|token:) `([^`]+)`", check.cure):
        if verb in ("add", "and"):
            with open(pool.dir / "config.d/50-cures", "a") as file:
                print(quoted, file=file)
        else:
            pool.run("env", f"PYTHONPATH={os.environ['PYTHONPATH']}", "sh", "-c", quoted)


def test_install_gives_an_account_all_it_needs_and_uninstall_takes_it_back(site, watch, version):
    pool, installation = site
    token = installation.layout.token
    pool.make_folder(installation.layout.state_dir, 0o755, "watcher")

    carry_out(installation.plan_files, installation.plan_rights)

    assert token.exists() == (version == "23")
    watcher = watch(pool, NEVER_RERUN, user="watcher", env={"_CONDOR_SEC_TOKEN_DIRECTORY": str(token.parent)})
    wait_for(lambda: watcher.metric("logs", state="ok"), "the event log to be followed before any job is submitted")
    (job,) = pool.submit()
    pool.wait_running(job)
    pool.run("condor_vacate_job", job)
    pool.wait_status(job, 5)
    assert re.match(r"008 \S+ \d{4}-\d\d-\d\d[ T][\d:]+Z Global JobLog", pool.event_log.read_text())

    upgrade, tokens = replace(installation, condor=condor.read_condor()), token.exists() and token.read_text()
    carry_out(upgrade.plan_files, upgrade.plan_rights)
    assert (token.exists() and token.read_text()) == tokens
    checks = examine(upgrade)
    assert (failures(checks), checks["event_log"].status, checks["rights"].status) == (set(), "ok", "ok")

    carry_out(upgrade.plan_removal)
    upgrade.condor.reconfigure()
    wait_for(lambda: failures(examine(upgrade)) == {"authentication" if version == "23" else "rights"}, "no rights")


def test_the_doctors_cures_work_as_written_and_no_job_is_changed(site, version):
    pool, installation = site
    (job,) = pool.submit("hold = true")
    before = pool.ad(job)

    checks = examine(installation)
    if version == "23":
        assert failures(checks) == {"authentication", "state"}
        follow_cure(pool, checks["authentication"])
        checks = examine(installation)
    assert failures(checks) == {"rights", "state"}
    assert "is not in QUEUE_SUPER_USERS and has no user record" in checks["rights"].detail
    assert checks["reschedule"].status == ("ok" if version == "23" else "warning")
    ailing = [name for name in ("rights", "state", "event_log", "reschedule") if checks[name].cure]
    for name in ailing:
        follow_cure(pool, checks[name])
    wait_for(lambda: "EventLog" in pool.run("condor_config_val", "-schedd", "EVENT_LOG", check=False), "the reconfig")
    pool.submit("hold = true")

    wait_for(lambda: not any(check.cure for name, check in examine(installation).items() if name in ailing), "health")
    assert {name for name, value in pool.ad(job).items() if before.get(name) != value} <= {"ServerTime"}

    pool.event_log.chmod(0o600)
    assert failures(examine(installation)) == {"event_log"}


def test_a_frozen_collector_a_stopped_schedd_and_a_broken_config_are_told_apart(start_pool, tmp_path):
    pool = start_pool()
    (tmp_path / "cw.toml").write_text(f'[metrics]\nlisten = "127.0.0.1:{free_port()}"\n')
    tmp_path.chmod(0o755)

    def failed_checks():
        places = ("--account", pool.user("root"), "--config", tmp_path / "cw.toml", "--state-dir", tmp_path)
        command = [sys.executable, "-m", "condorwatch", "doctor", *places]
        done = subprocess.run(command, capture_output=True, text=True, env=pool.env)
        assert (done.returncode, done.stderr) == (1, "")
        return re.findall(r"^failed +(\w+)", done.stdout, re.MULTILINE)

    with frozen(pool.pid_of("collector")):
        assert failed_checks() == ["collector"]
    pool.run("condor_off", "-fast", "-schedd")
    wait_for(lambda: not pool.run("condor_q", "-totals", check=False), "the schedd to stop")
    assert failed_checks() == ["schedd"]
    (pool.dir / "config.d/30-broken").write_text("if this is no condition\n")
    assert failed_checks() == ["bindings"]
