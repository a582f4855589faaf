"""Real pools for the tests: `start_pool` runs a test once on each HTCondor version."""

import getpass
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from devpool import daemons
from devpool.pool import EVENT_LOG, Pool, add_accounts
from devpool.watcher import Watcher

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

VERSIONS = os.environ.get("CONDORWATCH_TEST_VERSIONS", "23 25").split()
# For `parametrize("version", ...)`. "mixed" is a pool of the newest version whose machines run the oldest.
NEWEST = [pytest.param(VERSIONS[-1], marks=pytest.mark.pool)]
MIXED = [pytest.param("mixed", marks=pytest.mark.pool)]
EVERY_POOL = [*(pytest.param(version, marks=pytest.mark.pool) for version in VERSIONS), *MIXED]


def cannot_run(reason):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and in CI a real-pool test may not be skipped")
    pytest.skip(reason)


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        cannot_run(f"no {names[0]}; Debian's prometheus and prometheus-alertmanager packages have it")
    return found


@pytest.fixture
def promtool(tmp_path):
    """Runs promtool in the test's folder, and fails the test with its complaint."""
    path = program("promtool")

    def run(*arguments, stdin=None):
        done = subprocess.run([path, *arguments], input=stdin, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture(params=[pytest.param(version, marks=pytest.mark.pool) for version in VERSIONS])
def version(request):
    return request.param


@pytest.fixture
def needs_root():
    """For tests of several users or of rights. Without root a pool has one user."""
    if os.getuid() != 0:
        cannot_run("a pool with several accounts needs root")


@pytest.fixture
def start_pool(version):
    """`start_pool(config)` gives a running pool, which has an EVENT_LOG unless `event_log=False`."""
    release, machines = (
        daemons.unpacked(one) for one in ((VERSIONS[-1], VERSIONS[0]) if version == "mixed" else (version,) * 2)
    )
    if release is None or machines is None:
        cannot_run(f"no HTCondor {version} daemons; `make daemons` fetches them")
    if os.getuid() == 0:
        add_accounts()
    # Tests drain, stop and reconfigure their pool, which only root may do unless told otherwise.
    levels = () if os.getuid() == 0 else ("ADMINISTRATOR", "DAEMON", "ADVERTISE_STARTD")
    settings = "".join(f"ALLOW_{level} = $(ALLOW_{level}) {getpass.getuser()}@pool.test\n" for level in levels)
    if machines != release:
        settings += f"STARTD = {machines}/sbin/condor_startd\nSTARTER = {machines}/sbin/condor_starter\n"
        settings += "STARTD.USE_SHARED_PORT = False\n"
    with ExitStack() as pools:
        yield lambda config="", event_log=True: pools.enter_context(
            Pool(release, settings + (EVENT_LOG if event_log else "") + config)
        )


@pytest.fixture
def watch(start_pool):
    """`watch(pool, config)` gives a running daemon. Its log is shown if the test fails, and may hold no traceback."""
    watchers = []
    with ExitStack() as running:

        def start(pool, config="", *arguments, started=True, **options):
            watchers.append(watcher := Watcher(pool, config, *arguments, **options))
            running.push(watcher)
            if started:
                watcher.start()
            return watcher

        yield start
    for log in [watcher.log_file.read_text() for watcher in watchers if watcher.log_file.exists()]:
        print(log)
        assert "Traceback" not in log
        assert "please report this" not in log


@pytest.fixture
def cli(tmp_path):
    """Runs the command on a machine with no HTCondor."""

    def run(*arguments, stdin=None):
        env = os.environ | {"CONDOR_CONFIG": os.devnull, "TZ": "UTC", "COLUMNS": "200"}
        command = [sys.executable, "-m", "condorwatch", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=env, cwd=tmp_path)
        assert "Traceback" not in done.stderr, done.stderr
        assert "please report this" not in done.stderr, "a rule raised"
        return done

    return run


@pytest.fixture
def public_logs():
    """Logs that HTCondor users published. They are not the project's to ship, so these tests are extras."""
    folder = Path(os.environ.get("CONDORWATCH_PUBLIC_LOGS", Path(__file__).parents[2] / "shared/logs"))
    if not folder.is_dir():
        pytest.skip("no folder of published logs; CONDORWATCH_PUBLIC_LOGS names one")
    return folder
