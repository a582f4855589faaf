"""Opens the state file, and says clearly why when it cannot."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from condorwatch import personal
from condorwatch.worker import Problem

FILE_NAME = "state.db"
SYSTEM_DIR = Path("/var/lib/condorwatch")
APPLICATION_ID = 0x636F6E77
# MIGRATIONS[n] takes a file from format n to format n + 1. Never change one that has been released.
MIGRATIONS = [
    """
    CREATE TABLE records (kind TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID;
    CREATE TABLE findings (id INTEGER PRIMARY KEY, rule TEXT NOT NULL, job TEXT, owner TEXT, time REAL NOT NULL,
                           closed_at REAL, value TEXT NOT NULL);
    CREATE INDEX findings_by_job ON findings (job);
    CREATE INDEX findings_by_closing ON findings (closed_at);
    CREATE TABLE actions (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, rule TEXT NOT NULL, job TEXT,
                          owner TEXT, action TEXT NOT NULL, result TEXT NOT NULL, withheld TEXT, detail TEXT NOT NULL,
                          outcome TEXT, undoes INTEGER, order_json TEXT NOT NULL);
    CREATE INDEX actions_by_time ON actions (time);
    CREATE INDEX actions_by_job ON actions (job);
    CREATE INDEX actions_unsettled ON actions (result) WHERE result = 'unknown';
    CREATE INDEX actions_undoing ON actions (undoes) WHERE undoes IS NOT NULL;
    CREATE TABLE pauses (id INTEGER PRIMARY KEY, time REAL NOT NULL, until REAL, who TEXT NOT NULL,
                         reason TEXT NOT NULL, ended_at REAL);
    """,
    """
    CREATE TABLE totals (day TEXT, owner TEXT, fault TEXT, machine TEXT, runs INTEGER NOT NULL,
                         core_seconds REAL NOT NULL, PRIMARY KEY (day, owner, fault, machine)) WITHOUT ROWID;
    INSERT INTO records VALUES ('totals', 'began', strftime('%s', 'now'));
    """,
]
FORMAT = len(MIGRATIONS)


class StateError(Problem):
    """The state cannot be read or written."""

    def __init__(self, trouble: str, cure: str | None = None) -> None:
        super().__init__(f"{trouble} {cure}" if cure else trouble)
        self.trouble, self.cure = trouble, cure


class NoState(StateError):
    """No daemon has run with this state folder."""


class ReadOnly(StateError):
    """This account may not change the state."""


def default_state_dir() -> Path:
    """The service's folder where there is one, so that any user's `status` finds it."""
    if personal.is_on():
        return personal.state_dir()
    if named := os.environ.get("STATE_DIRECTORY"):
        return Path(named.split(":")[0])
    if SYSTEM_DIR.exists() or os.getuid() == 0:
        return SYSTEM_DIR
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "condorwatch"


def lock_for_daemon(folder: Path) -> IO[str]:
    """The lock lasts as long as the file stays open, and ends with the process however that ends."""
    try:
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        lock = open(os.open(folder / "daemon.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+")  # noqa: SIM115
    except OSError as error:
        raise StateError(f"cannot write in {folder} ({error.strerror}); name another folder with --state-dir") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with lock:
            holder = lock.read().strip() or "unknown"
        raise StateError(
            f"another condorwatch (process {holder}) is already running with the state in {folder}; "
            "stop it first, or try other rules beside it with --dry-run and another --state-dir"
        ) from None
    with suppress(OSError):
        os.ftruncate(lock.fileno(), 0)
        os.pwrite(lock.fileno(), f"{os.getpid()}\n".encode(), 0)
    return lock


class Database:
    """Only the daemon, which holds the lock and asks to `create`, migrates the file.

    It does so at its first transaction, so that a start which fails, as on a damaged record, leaves the file as it was.
    A command takes it in the `format` that it has, since a daemon of an older release may still be running on it.
    """

    def __init__(self, folder: Path, write: bool = False, create: bool = False) -> None:
        self.path = folder.absolute() / FILE_NAME
        self._may_migrate = create
        try:
            exists = self.path.stat().st_size > 0
        except (FileNotFoundError, NotADirectoryError):
            exists = False
        except OSError as error:
            raise StateError(f"cannot read {self.path} ({error.strerror}); check its permissions") from None
        if exists and (write or create) and not os.access(self.path, os.W_OK):
            raise ReadOnly(f"only the admin can change {self.path}; run this as root or as the service's account")
        with self.explained():
            # The file is looked at read-only first, so that one which must be kept is never written to.
            self.format = self._inspect(thoroughly=create) if exists else 0
            if not (self.format or create):
                raise NoState(
                    f"there is no state in {folder}; start `condorwatch run`, or name its folder with --state-dir"
                )
            self.connection = self._connect_for_writing() if write or create else self._connect_read_only()
            if not self.format:
                self._migrate()

    def _connect_read_only(self) -> sqlite3.Connection:
        # With no daemon there is no write-ahead log, and a reader may not be allowed to create one.
        at_rest = not os.path.exists(f"{self.path}-wal")
        return sqlite3.connect(f"{self.path.as_uri()}?mode=ro{'&immutable=1' * at_rest}", uri=True, timeout=10)

    def _inspect(self, thoroughly: bool) -> int:
        with closing(self._connect_read_only()) as reader:
            (version,) = reader.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise StateError(
                    f"{self.path} has format {version}, from a newer release; this one knows up to {FORMAT}. "
                    "It is untouched.",
                    "Upgrade condorwatch, or name another folder with --state-dir",
                )
            is_blank = not reader.execute("SELECT 1 FROM sqlite_master").fetchone()
            if not is_blank and reader.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise self.damaged("it is another program's database")
            if thoroughly and (verdict := reader.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise self.damaged(" ".join(verdict.split()))
        return int(version)

    def _connect_for_writing(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, timeout=5, check_same_thread=False)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608;"
            "PRAGMA cache_size = -512;"  # in KiB; the kernel caches the file too
        )
        return connection

    def _migrate(self) -> None:
        """Each step is one transaction with its mark, so a kill leaves the file whole in one format or the next."""
        for done, migration in enumerate(MIGRATIONS[self.format :], self.format + 1):
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {done};"
            self.connection.executescript(f"BEGIN IMMEDIATE; {migration} {marks} COMMIT;")
            self.format = done

    def damaged(self, why: str) -> StateError:
        return StateError(
            f"{self.path} is damaged ({why}). It is untouched.",
            "Restore it from a backup, or move it and its -wal file "
            "away to start afresh, which loses the ledger and the budgets spent",
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise self.damaged(str(error)) from None
            raise StateError(f"cannot use {self.path} ({error}); check the disk's space and the permissions") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.explained():
            try:
                if self._may_migrate:
                    self._migrate()
                self.connection.execute("BEGIN IMMEDIATE")
                yield
                self.connection.execute("COMMIT")
            finally:
                if self.connection.in_transaction:
                    self.connection.execute("ROLLBACK")

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self.explained():
            return self.connection.execute(sql, parameters).fetchall()

    def close(self) -> None:
        self.connection.close()
