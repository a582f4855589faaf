"""A story with a queue that applies actions and logs them, so that a test sees what follows from one."""

import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from condorwatch.core import custom
from condorwatch.core.engine import Engine
from condorwatch.core.events import Kind
from condorwatch.core.order import Result, Verdict, Withheld
from condorwatch.core.policy import Policy
from condorwatch.core.queue import Hold, JobAd, Status
from condorwatch.core.rules import built_in
from condorwatch.core.settings import Action, Mode, Safety
from condorwatch.store.database import Database
from condorwatch.store.records import Records, Unsaved
from tests.story import START, Story, job_id

ANYTHING = Safety(allow=tuple(Action))


def site(rules=None, own=None, mode=Mode.ENFORCE, safety=ANYTHING, **more):
    """Only the named rules are on. `own` are the site's; each is true of the jobs that are `flagged` with its name."""
    settings = {name: rule.settings(enabled=False) for name, rule in built_in().items()}
    settings |= {name: built_in()[name].settings(**values) for name, values in (rules or {}).items()}
    extra = {name: custom.Settings(**{"when": name} | values) for name, values in (own or {}).items()}
    every = built_in() | {name: custom.custom_rule(name, values) for name, values in extra.items()}
    return Policy(mode, safety, every, settings | extra, **more)


def flagged(*names):
    return {"satisfied": frozenset(map(custom.condition_name, names))}


class World(Story):
    def __init__(self, policy, logs=True):
        super().__init__()
        self.engine = Engine(policy, live=True, now=START)
        self.logs = logs
        self.ads = {}

    def change(self, job, kind=None, log=None, **fields):
        job = job_id(job)
        if "status" in fields:
            fields = {"entered_status": self.now, "released_at": None, "hold": None, "slot": None} | fields
        self.ads[job] = replace(self.ads[job], **fields)
        if kind is not None and self.logs:
            self.event(kind, job, **log or {})
        return self

    def add(self, *jobs, owner="alice", **facts):
        for job in map(job_id, jobs or ["1.0"]):
            about = {"global_id": f"ap#{job}#{self.now}", "owner": owner, "submitted": self.now, "thorough": True}
            self.ads[job] = JobAd(job=job, observed_at=0, status=Status.IDLE, entered_status=self.now, **about | facts)
            self.change(job, Kind.SUBMIT)
        return self

    def start(self, job="1.0"):
        ad = self.ads[job_id(job)]
        run = {"shadow_starts": ad.shadow_starts + 1, "executing_since": self.now, "previous_start": ad.executing_since}
        return self.change(job, Kind.EXECUTE, status=Status.RUNNING, slot="slot1@node1", has_executed=True, **run)

    def interrupt(self, job="1.0"):
        self.start(job).run("1m")
        return self.change(job, Kind.EVICTED, status=Status.IDLE, last_vacate=self.now).run("10s")

    def put_on_hold(self, job="1.0", code=1, subcode=0, reason="via condor_hold"):
        log, ad = {"code": code, "subcode": subcode, "reason": reason}, self.ads[job_id(job)]
        return self.change(job, Kind.HELD, log, status=Status.HELD, hold=Hold(self.now, **log), holds=ad.holds + 1)

    def let_go(self, job="1.0", reason="via condor_release"):
        overruled = self.ads[job_id(job)].hold.is_ours and not reason.startswith("condorwatch")
        log = {"reason": reason}
        return self.change(job, Kind.RELEASED, log, status=Status.IDLE, released_at=self.now, overruled=overruled)

    def undo(self, order):
        self.engine.note_undo(replace(order, decided_at=self.now), self.now)
        hold = self.ads[order.job].hold
        return self.let_go(order.job) if order.action is Action.HOLD and hold and hold.is_ours else self

    def run(self, duration, sweeps=2):
        for _ in range(sweeps):
            self.sweep().wait(self.seconds(duration) / sweeps)
        return self.sweep()

    def sweep(self, **more):
        ads = [replace(ad, observed_at=self.now) for ad in self.ads.values()]
        return self.queue(*ads, jobs={Status.IDLE: len(ads)}, **more)

    def reload(self, policy):
        self.engine.set_policy(policy, self.now)
        return self

    def restart(self, policy=None, fresh=False):
        """Through a state file. With `fresh` that is lost."""
        state = self.engine.state
        with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder), create=True)) as database:
            with database.transaction():
                Records(database).save(state, Unsaved({*state.histories, *state.cases}, set(state.clusters)))
            stored = None if fresh else Records(database).load_state()
        self.engine = Engine(policy or self.engine.policy, stored, live=True, now=self.now)
        return self

    def step_clock(self, seconds):
        was, self.now = self.now, self.now + seconds
        self.engine.note_clock_step(was, self.now)
        return self

    def done(self):
        return [(order.rule, order.action.value) for order, verdict in self.actions if verdict.result is Result.DONE]

    def withheld(self):
        return [verdict.withheld.value for _, verdict in self.actions if verdict.withheld]

    def _fresh_ads(self, jobs):
        return tuple(replace(self.ads[job], observed_at=self.now) for job in jobs if job in self.ads)

    def _conclude(self, order, verdict, entry):
        ad, guard = self.ads.get(order.job), order.guard
        if guard and not (ad and ad.status in guard.statuses and ad.holds == guard.holds):
            verdict = Verdict.withhold(Withheld.JOB_STATE)
        super()._conclude(order, verdict, entry)
        if verdict.result is not Result.DONE or order.job is None:
            return
        job, reason = order.job, f"condorwatch: {order.rule}: "
        if order.action is Action.HOLD:
            self.put_on_hold(job, subcode=order.subcode, reason=reason)
        elif order.action is Action.RELEASE or order.then_release:
            self.let_go(job, reason)
        elif order.action is Action.VACATE:
            self.change(job, Kind.EVICTED, status=Status.IDLE, last_vacate=self.now)
        elif order.action is Action.REMOVE:
            del self.ads[job]
            self.event(Kind.ABORTED, job)
