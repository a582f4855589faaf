"""Ten million events through the engine, the state file and the metrics, on a virtual clock."""

import os
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import structlog

from benchmarks.measure import report, resident_mb
from benchmarks.workload import events
from condorwatch.config.tables import Config, Retention
from condorwatch.core.deciding.decider import Plan
from condorwatch.core.deciding.gate import Conditions
from condorwatch.core.engine import Engine
from condorwatch.core.model.events import JobId
from condorwatch.core.model.order import ActionResult, Receipt
from condorwatch.core.model.units import DAY
from condorwatch.service.metrics import Metrics
from condorwatch.service.recorder import Recorder
from condorwatch.store.database import Database

EVENTS = 10_000_000
PER_CYCLE = 2000
OWNERS = 500
# The soak covers 17 virtual days, so the ledger's retention is cut to fit well inside it.
CONFIG = Config(retention=Retention(actions=3 * DAY))


@dataclass
class _Observer:
    """In place of the queue. It only writes down what would be done."""

    engine: Engine
    recorder: Recorder
    now: float

    def conditions(self) -> Conditions:
        return Conditions(self.now)

    def look_up(self, wanted: dict[JobId, bool]) -> bool:
        return False

    def carry_out(self, plan: Plan) -> bool:
        for order, receipt in plan.withheld:
            self.recorder.add(order, receipt)
        for order in plan.rehearsals:
            self.recorder.add(order, Receipt(ActionResult.WOULD))
            self.engine.conclude(order, Receipt(ActionResult.WOULD), self.now)
        return True


def mb_without_totals(database: Database) -> float:
    """Those grow for 400 days."""
    path = database.path.with_name("copy.db")
    with closing(sqlite3.connect(path)) as copy:
        database.connection.backup(copy)
        copy.executescript("PRAGMA journal_mode = DELETE; DROP TABLE totals; VACUUM")
    return path.stat().st_size / 1e6


def main() -> None:
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    engine, metrics, stream = Engine(CONFIG.policy), Metrics(), events()
    metrics.configure(CONFIG)
    samples = []
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder), create=True)) as database:
        recorder = Recorder(database, engine, metrics)
        for cycle in range(1, EVENTS // PER_CYCLE + 1):
            batch = list(islice(stream, PER_CYCLE))
            now = batch[-1].time
            metrics.count_events(engine.fold_all(batch, now))
            for number in engine.state.news.clusters:
                engine.state.clusters[number].owner = f"user{number % OWNERS}"
            engine.step(_Observer(engine, recorder, now))
            if cycle % 10 == 0:
                engine.prune(now)
                recorder.tidy(CONFIG.retention, now)
            recorder.commit()
            recorder.announce_actions()
            if cycle * PER_CYCLE % (EVENTS // 4) == 0:
                series = sum(len(family.samples) for family in metrics.registry.collect())
                samples.append((resident_mb([os.getpid()]), mb_without_totals(database), series))
    for column, what in enumerate(("memory, MB", "state without the daily totals, MB", "metric series")):
        values = [sample[column] for sample in samples]
        shown = ", ".join(f"{value:.1f}".removesuffix(".0") for value in values)
        report(f"{what} after each quarter", shown, "none", "levels off", values[-1] <= 1.1 * max(values[:2]))
