"""An installed copy, far from the checkout. It borrows the tests' own dependencies, which keeps it quick."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from devpool.demo.recording import RECORDED
from devpool.demo.stage import CONFIG
from devpool.pool import wait_for
from devpool.ports import free_port
from tests.report.writing import stuck_rerun

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENV | {"CONDOR_CONFIG": os.devnull}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ".", cwd=source)
    return next((source / "dist").glob("*.whl"))


def as_git_url(source):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], [*identity, "commit", "--no-verify", "--message", "test"]):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module", params=[as_wheel, as_git_url])
def venv(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    source, venv = folder / "source", folder / "venv"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "dist"))
    shutil.copy(CHECKOUT / ".gitignore", source)
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=folder)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    run(*pip, "install", "--no-deps", request.param(source), cwd=folder)
    shutil.rmtree(source)
    # Python does not read the .pth files of a folder added this way, so the editable checkout stays out of sight.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return venv


def test_it_has_its_shipped_files_and_replays_and_runs(venv, tmp_path):
    """One test, so that each copy is built once however the tests are shared out."""
    command = venv / "bin/condorwatch"
    assert "replay" in run(command, "--help", cwd=tmp_path)

    where = "from condorwatch.shipped import shipped; print(shipped(''))"
    shipped = Path(run(venv / "bin/python", "-c", where, cwd=tmp_path).strip())
    assert shipped.is_relative_to(venv)
    files = [file for name in ("config", "systemd") for file in (CHECKOUT / name).rglob("*") if file.is_file()]
    for file in (file for file in files if "__pycache__" not in file.parts):
        assert (shipped / file.relative_to(CHECKOUT)).read_bytes() == file.read_bytes()
    for file in (CHECKOUT / "condorwatch/templates").iterdir():
        assert (shipped.parent / "templates" / file.name).read_bytes() == file.read_bytes()
    assert "Valid" in run(command, "check", "--offline", shipped / "config/condorwatch.toml", cwd=tmp_path)

    replayed = run(command, "replay", RECORDED, "--config", CONFIG, "--json", "--html", "page.html", cwd=tmp_path)
    assert ("stuck_rerun", "1.0") in {(one["rule"], one["job"]) for one in json.loads(replayed)["findings"]}
    assert ".track" in (tmp_path / "page.html").read_text()

    stuck_rerun("9.0").save(tmp_path / "job.log")
    arguments = ("run", "job.log", "--state-dir", "state", "--listen", f"127.0.0.1:{free_port()}")
    with open(tmp_path / "stderr", "w") as log:
        daemon = subprocess.Popen(
            [command, *arguments], cwd=tmp_path, env=ENV | {"CONDOR_CONFIG": os.devnull}, stderr=log
        )
    try:
        wait_for(lambda: daemon.poll() is not None or '"finding"' in (tmp_path / "stderr").read_text(), "a finding")
    finally:
        daemon.terminate()
    assert daemon.wait() == 0, (tmp_path / "stderr").read_text()
    status = json.loads(run(command, "status", "--state-dir", "state", "--json", cwd=tmp_path))
    assert ("stuck_rerun", "9.0") in {(one["rule"], one["job"]) for one in status["findings"]}


def test_the_package_and_the_demo_import_only_declared_dependencies():
    """The borrowed dependencies include the developers' own, which would hide a missing one."""
    modules = set()
    for file in (*CHECKOUT.glob("condorwatch/**/*.py"), *CHECKOUT.glob("devpool/demo/*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    outside = modules - sys.stdlib_module_names - {"condorwatch", "devpool", "pydantic_core"}  # pydantic pins its core
    needed = {providers[module][0].lower().replace("_", "-") for module in outside}
    assert needed <= {re.match(r"[\w-]+", requirement)[0] for requirement in PROJECT["project"]["dependencies"]}
