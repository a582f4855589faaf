import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from condorwatch.core.actions import HOLD
from condorwatch.core.engine import Engine
from condorwatch.core.model.events import JobId
from condorwatch.core.model.order import ActionResult, Order, Receipt
from condorwatch.core.policy.overrides import Policy
from condorwatch.store.database import FORMAT, Database
from condorwatch.store.ledger import Ledger
from condorwatch.store.pauses import Pauses
from condorwatch.store.records import Records

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def state(tmp_path):
    """A copy of a state file that a real daemon wrote in format 1."""
    shutil.copy(RELEASED / "format-1.db", tmp_path / "state.db")
    (tmp_path / "empty.log").touch()
    return tmp_path


def test_every_format_has_a_fixture():
    assert {path.name for path in RELEASED.glob("*.db")} == {f"format-{n}.db" for n in range(1, FORMAT + 1)}


def test_format_1_opens_whole(state, cli):
    for command, key in (("status", "findings"), ("history", "actions")):
        then = json.loads((RELEASED / f"format-1.{command}.json").read_text())[key]
        now = json.loads(cli(command, "--state-dir", state, "--json").stdout)[key]
        assert then
        assert all(old.items() <= new.items() for old, new in zip(then, now, strict=True))

    with closing(sqlite3.connect(state / "state.db")) as raw:
        before = {(kind, key): json.loads(value) for kind, key, value in raw.execute("SELECT * FROM records")}
    with closing(Database(state, create=True)) as database:
        records = Records(database)
        loaded = Engine(Policy(), records.load_state(), live=True, now=time.time()).state
        assert records.cursors()
        assert Pauses(database).current(0).reason == "maintenance"
    histories = {key: value for (kind, key), value in before.items() if kind == "history"}
    assert set(map(str, loaded.histories)) == set(histories)
    for key, stored in histories.items():
        history = loaded.histories[JobId.parse(key)]
        assert all(hasattr(history, name) for name in stored)
        assert [run.ending for run in history.runs] == [run["ending"] for run in stored.get("runs", [])]
    assert any(case.held_at for cases in loaded.cases.values() for case in cases.values())


def newer(path):
    with closing(sqlite3.connect(path)) as raw:
        raw.execute("PRAGMA user_version = 999")


def bad_record(path):
    with closing(sqlite3.connect(path)) as raw, raw:
        raw.execute("UPDATE records SET value = '{' WHERE kind = 'history'")


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (newer, "from a newer release"),
        (bad_record, "is damaged"),
        (lambda path: path.write_bytes(b"not a database" * 100), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff")), "is damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_explained_and_kept(state, cli, harm, words):
    harm(state / "state.db")
    before = (state / "state.db").read_bytes()
    done = cli("run", "empty.log", "--state-dir", state, "--listen", "127.0.0.1:0")
    assert (done.returncode, words in done.stderr, "state.db" in done.stderr) == (1, True, True)
    assert (state / "state.db").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("order_json = json_set(order_json, '$.action', 'teleport')", "the action 'teleport'"),
        ("withheld = 'moonlight'", "'moonlight'"),
    ],
)
def test_a_name_from_a_later_release_is_explained(state, cli, change, words):
    with closing(sqlite3.connect(state / "state.db")) as raw, raw:
        raw.execute(f"UPDATE actions SET {change}")
    done = cli("history", "--state-dir", state)
    assert (done.returncode, words in done.stderr, "Upgrade condorwatch" in done.stderr) == (1, True, True)


def test_commands_say_when_there_is_no_state(cli, tmp_path):
    for command in ("status", "history", "pause", "resume"):
        done = cli(command, "--state-dir", tmp_path / "none")
        assert (done.returncode, "--state-dir" in done.stderr) == (1, True)
    assert not (tmp_path / "none").exists()


def test_retention_drops_old_entries_then_those_that_changed_nothing_and_never_an_unsettled_one(tmp_path):
    results = [
        ActionResult.UNKNOWN,
        ActionResult.DONE,
        ActionResult.DONE,
        ActionResult.WOULD,
        ActionResult.WITHHELD,
        ActionResult.DONE,
    ]
    with closing(Database(tmp_path, create=True)) as database, database.transaction():
        ledger = Ledger(database)
        for second, result in enumerate(results):
            ledger.add(second, Order(rule="r", action=HOLD, job=JobId(1, 0), summary=""), Receipt(result))
        ledger.drop_old(before=2, keep=4)
        assert [entry.time for entry in ledger.entries()] == [0, 2, 4, 5]
