"""The daemon's own cycle, on a virtual clock and real files, against `replay` of the same log."""

import os
import tempfile
import threading
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import dropwhile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from condorwatch.config.tables import Config, Source
from condorwatch.core.actions import AVOID_MACHINE, HOLD
from condorwatch.core.deciding.suspicions import Suspicions
from condorwatch.core.model.action import Step
from condorwatch.core.policy.settings import Budget, Safety
from condorwatch.core.replay import Replay
from condorwatch.eventlog.saved.archive import Archive
from condorwatch.pool.client import PoolClient
from condorwatch.service.cycle import Cycle
from condorwatch.service.metrics import Metrics
from condorwatch.service.notify.digests import Digests
from condorwatch.store.database import Database
from tests.story import policy

pytestmark = pytest.mark.slow

START = 1_700_000_000
USAGE = "".join(f"\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run {where} Usage\n" for where in ("Remote", "Local"))
BYTES = "\t0  -  Run Bytes Sent By Job\n\t0  -  Run Bytes Received By Job\n"
TEXTS = {
    "execute": "001 {} Job executing on host: <127.0.0.1:9618>\n\tSlotName: slot1@node1\n",
    "evict": "004 {} Job was evicted.\n\t(0) CPU times\n" + USAGE + BYTES,
    "exception": "007 {} Shadow exception!\n\tError from slot1@node1: boom\n" + BYTES,
    "hold": "012 {} Job was held.\n\tout of quota\n\tCode 3 Subcode 0\n",
    "release": "013 {} Job was released.\n\tvia condor_release\n",
    "abort": "009 {} Job was aborted.\n\tvia condor_rm\n",
}
KINDS = st.sampled_from(["execute", "evict"] * 5 + list(TEXTS))
# Seconds since the event before, the job, the event, where its write is torn, and what else happens then.
HAPPENINGS = st.lists(
    st.tuples(
        st.sampled_from([1, 3, 10, 70]),
        st.integers(0, 2),
        KINDS,
        st.floats(0, 0.95),
        st.sampled_from([""] * 14 + ["rotate", "restart", "restart mid-event"]),
    ),
    min_size=20,
    max_size=40,
)


def config():
    rules = {
        "repeated_evictions": {
            "count": 2,
            "window": 300,
            "steps": (Step(AVOID_MACHINE), Step(HOLD, after=20)),
        },
        "stuck_rerun": {"no_progress_for": 60},
        "start_failures": {"count": 2},
        "hold_loop": {"count": 2},
    }
    return Config(policy(rules, only=rules, safety=Safety(budget=Budget(actions=4))), Source(timezone="UTC"))


class Daemon:
    def __init__(self, folder):
        self.folder, self.parts = folder, ExitStack()
        self.restart()

    def restart(self):
        self.parts.close()
        self.database = self.parts.enter_context(closing(Database(self.folder, create=True)))
        settings, logs = config(), [str(self.folder / "EventLog")]
        notices = Digests(settings.notify, None)
        self.cycle = Cycle(settings, logs, self.database, Metrics(), None, PoolClient(), notices, threading.Event())
        self.parts.callback(self.cycle.sources.close)


def causes(engine):
    queued = [history for history in engine.state.histories.values() if not history.finished]
    return {history.job: [run.cause for run in history.interruptions] for history in queued}


@settings(max_examples=12, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(HAPPENINGS)
def test_any_split_into_appends_rotations_and_restarts_gives_what_replay_gives(happenings):
    now = [START - 1.0]
    clocks = {name: lambda: now[0] for name in ("time", "monotonic")}
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        for module in ("service.cycle", "store.boot", "service.executor", "service.recorder"):
            stack.enter_context(mock.patch(f"condorwatch.{module}.time", mock.Mock(**clocks)))
        # Only replay has the hindsight to drop a suspicion.
        stack.enter_context(mock.patch.object(Suspicions, "sift", lambda _, news, actions, __: (news.opened, actions)))
        log, whole = folder / "EventLog", ""
        log.touch()
        daemon = Daemon(folder)
        stack.callback(lambda: daemon.parts.close())

        def append(text):
            with open(log, "a") as file:
                file.write(text)

        def run_until(end):
            while now[0] < (deadline := daemon.cycle.engine.next_deadline()) < end:
                now[0] = deadline
                daemon.cycle.run()
            now[0] = end

        last_kinds = {}
        for gap, proc, wanted, torn_at, also in happenings:
            # A removed job logs nothing more, until its id is used again.
            kind = last_kinds[proc] = "execute" if last_kinds.get(proc) == "abort" else wanted
            time = now[0] + gap
            text = TEXTS[kind].format(f"(001.{proc:03}.000) {datetime.fromtimestamp(time, UTC):%F %T}") + "...\n"
            whole, cut = whole + text, int(torn_at * (len(text) - 4))
            if also == "rotate":
                for number in range(len(list(folder.glob("EventLog.*"))), 0, -1):
                    os.rename(f"{log}.{number}", f"{log}.{number + 1}")
                os.rename(log, f"{log}.1")
            if also == "restart":
                daemon.restart()
            append(text[:cut])
            daemon.cycle.run()
            if also == "restart mid-event":
                daemon.restart()
                daemon.cycle.run()
            run_until(time)
            append(text[cut:])
            daemon.cycle.run()
        run_until(now[0] + 500)
        findings = daemon.database.rows("SELECT rule, job, time, closed_at FROM findings ORDER BY id")
        actions = [
            (entry.time, entry.order.job, entry.order.action, entry.receipt)
            for entry in daemon.cycle.recorder.ledger.entries()
        ]

        (folder / "whole").write_text(whole)
        replay = Replay(config().policy)
        with Archive([str(folder / "whole")], UTC) as archive:
            for batch in archive.batches():
                replay.feed(batch)
        replay.finish(now[0] - 0.5)

    assert replay.events == len(happenings)
    # A restart forgets the runs of jobs that have left, from which causes are inferred too.
    if not any("restart" in one[4] for one in dropwhile(lambda one: one[2] != "abort", happenings)):
        assert causes(daemon.cycle.engine) == causes(replay.engine)
    assert findings == [(one.rule, str(one.job), one.time, one.closed_at) for one in replay.findings]
    assert actions == [(one.time, one.order.job, one.order.action, one.receipt) for one in replay.actions]
