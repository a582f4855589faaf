"""The turning points of a job's life, whether a log or the queue tells of them."""

from dataclasses import replace
from math import inf

from condorwatch.core.faults.classifier import fault_of_run
from condorwatch.core.model.batch import Batch
from condorwatch.core.model.events import JobId
from condorwatch.core.model.faults import Fault
from condorwatch.core.model.findings import Confidence
from condorwatch.core.model.history import INTERRUPTIONS, Cluster, Ending, JobHistory, Progress, Run, Siblings
from condorwatch.core.model.job import Hold, Status, is_our_reason, reason_prefix
from condorwatch.core.model.order import JobOutcome
from condorwatch.core.model.sharing import shared
from condorwatch.core.tracking.batches import Batches
from condorwatch.core.tracking.causes import CauseFinder
from condorwatch.core.tracking.identity import ROUNDING
from condorwatch.core.tracking.state import Attempt, Case, State

KEPT_PER_JOB = 200


class Lifecycle:
    def __init__(self, state: State, kept_per_job: int = KEPT_PER_JOB) -> None:
        self.state = state
        self.causes = CauseFinder(state)
        self.batches = Batches(state)
        self._kept = kept_per_job

    def begin(self, job: JobId, time: float) -> JobHistory:
        """Starts a history. Job ids are reused, so all that is known under this one is dropped."""
        if job in self.state.histories:
            self.forget(job, time)
        job = JobId(shared(job.cluster), shared(job.proc))
        history = self.state.histories[job] = JobHistory(job)
        self.state.touch(job)
        return history

    def begin_cluster(self, number: int) -> Cluster:
        """The number has been used again."""
        earlier = self.state.cluster(number)
        if earlier.part_of == number:
            self.batches.drop(number)
        elif earlier.part_of is not None:
            self.batches.clusters[earlier.part_of].discard(number)
        cluster = self.state.clusters[number] = Cluster(earlier_submit=earlier.submitted or earlier.queued_at)
        self.state.placements.families.pop(("cluster", number), None)
        return cluster

    def disbelieve_logs(self, history: JobHistory) -> JobHistory:
        """Drops all that the logs told of the job. Its cases stay, and so does what people have said."""
        job, state = history.job, self.state
        if not (cluster := state.cluster(job.cluster)).contested:
            cluster.contested = True
            self.batches.disbelieve(job.cluster)
            state.news.contested.append(job.cluster)
        state.unsettled.discard(job)
        state.touch(job)
        kept = ("owner", "global_id", "overruled_at", "undone", "lapsed")
        state.histories[job] = JobHistory(job, **{name: getattr(history, name) for name in kept})
        return state.histories[job]

    def forget(self, job: JobId, time: float) -> None:
        self._drop_cases(job, time, JobOutcome.GONE)
        self.state.histories.pop(job, None)
        self.state.dags.forget(job)
        self.state.unsettled.discard(job)
        if roster := self.state.rosters.get(job.cluster):
            roster.waiting.discard(job)
            roster.running.pop(job, None)
        self.state.news.subjects.add(job)

    def start_run(self, history: JobHistory, run: Run, time: float) -> None:
        history.running = run
        history.progress = Progress(time)
        history.last_error = None
        # Our vacate can overtake the start that it ends.
        if history.expected_ending is not Ending.VACATED_BY_US:
            history.expected_ending = None
        self.causes.started(Attempt(history.job, run))
        self.state.to_check.update(self.state.outages.got_through(history.job, Fault.INPUT, time))
        self.note_outcome(history.job, JobOutcome.RAN, time)
        self.state.placements.started(run, self.state.families(history.job))

    def stop_run(self, history: JobHistory, time: float) -> Run | None:
        """Ends the current run, if there is one. The caller says how it ended, and settles it."""
        run, history.running, history.progress = history.running, None, None
        if run:
            run.end = time
            findings = (case.finding for case in self.state.cases.get(history.job, {}).values() if case.finding)
            if any(one.fault is Fault.HUNG and one.confidence is Confidence.CONFIRMED for one in findings):
                run.fault = Fault.HUNG
        return run

    def leave_unsettled(self, history: JobHistory, run: Run) -> None:
        history.unsettled = run
        self.state.unsettled.add(history.job)

    def settle(self, history: JobHistory, ending: Ending | None = None) -> None:
        """Accepts the unsettled end as what it seemed, or as `ending`."""
        run, history.unsettled = history.unsettled, None
        if run:
            self.state.unsettled.discard(history.job)
            self.record(history, run, ending or run.ending)

    def record(self, history: JobHistory, run: Run, ending: Ending | None) -> None:
        run.ending = ending
        run.fault = self.fault_of(history, run)
        history.lost_core_seconds += run.lost_core_seconds
        attempt = Attempt(history.job, run)
        if ending is Ending.FAILED_START:
            history.failed_starts = (*history.failed_starts[-self._kept + 1 :], run)
        else:
            history.runs = (*history.runs[-self._kept + 1 :], run)
        if ending in INTERRUPTIONS:
            history.interruption_count += 1
            self.causes.interrupted(attempt)
            if ending is Ending.VANISHED:
                self.state.to_look_up[history.job] = False
        else:
            self.state.note_loss(history.job, run)
        if run.exit_code != 0:
            self.state.troubles_seen += 1
        self.batches.ran(history.job, run)
        self.state.recent.append(attempt)
        self.state.placements.ended(history.job, run, self.state.families(history.job))
        self.state.news.ended.append(attempt)
        self.state.touch(history.job)

    def fault_of(self, history: JobHistory, run: Run) -> Fault | None:
        """A run that hung, or that one of our rules stopped, takes the fault that was found in it."""
        fault = fault_of_run(run, history)
        if fault and run.fault is Fault.HUNG and run.ending is not Ending.FINISHED:
            return run.fault
        for rule, case in self.state.cases.get(history.job, {}).items() if is_our_reason(run.reason) else ():
            if case.finding and (run.reason or "").startswith(reason_prefix(rule)):
                return case.finding.fault or Fault.OTHER_HOLD
        return fault

    def add_hold(self, history: JobHistory, hold: Hold) -> None:
        self.state.to_check.update(self.state.outages.held(history.job, hold))
        history.holds = (*history.holds[-self._kept + 1 :], hold)

    def finish(self, history: JobHistory, time: float, last_run: Run | None, outcome: JobOutcome) -> None:
        if outcome is JobOutcome.FINISHED and last_run and last_run.start is not None:
            self._count_sibling(history.job, last_run)
            self.state.to_check.update(self.state.outages.got_through(history.job, Fault.OUTPUT, time))
        self.batches.finished(history, last_run, time)
        self._drop_cases(history.job, time, outcome)
        self.state.news.finished.append(history)
        self.state.departed.append((history.noticed_at, history.job))

    def _count_sibling(self, job: JobId, run: Run) -> None:
        cluster = self.state.cluster(job.cluster)
        cluster.siblings = cluster.siblings or Siblings()
        groups = [cluster.siblings]
        if cluster.sibling_key:
            groups.append(self.state.memory.batches.setdefault(cluster.sibling_key, Siblings()))
        for siblings in groups:
            # A job that failed may have stopped early, so it can raise the bar but is no witness.
            siblings.succeeded += run.exit_code == 0
            siblings.slowest = max(siblings.slowest, run.seconds)
            siblings.updated_at = run.ended_at

    def note_release(self, history: JobHistory, time: float, now: float) -> None:
        """A person released a hold of ours."""
        for rule, case in self.state.cases.get(history.job, {}).items():
            if case.held_at is not None:
                self.note_end_of_hold(rule, case)
                case.rounds, case.acted_at = 0, now
        self.overrule(history, time, now)

    def note_end_of_hold(self, rule: str, case: Case) -> None:
        self._set_outcome(rule, case, JobOutcome.RELEASED)
        case.held_at = None

    def overrule(self, history: JobHistory, time: float, now: float) -> None:
        """A person has said stop. That binds every rule, and starts each ladder anew."""
        excuse(history, time, now)
        if batch := self.batches.of(history.job.cluster):
            self.batches.overrule(batch, min(time, now))
        for case in self.state.cases.get(history.job, {}).values():
            if case.held_at is None:
                self.close_finding(case, now)
                case.step, case.touched_job = 0, False
                case.stepped_at = case.evidence_at = case.true_since = None
        self.state.to_look_up.setdefault(history.job, False)
        self.state.touch(history.job)

    def follow_batch(self, batch: Batch, rule: str, case: Case) -> None:
        """Notes what has become of a rule's action on the batch."""
        if case.in_force and rule in batch.undone:
            self.end_batch_action(batch, rule, case)
        elif case.in_force and case.held_at is None and batch.last_success > (case.acted_at or inf):
            self._set_outcome(rule, case, JobOutcome.FINISHED)

    def end_batch_action(self, batch: Batch, rule: str, case: Case) -> None:
        if case.held_at is not None:
            self.note_end_of_hold(rule, case)
        case.in_force = None
        self.state.news.subjects.add(batch.group)

    def note_outcome(self, job: JobId, outcome: JobOutcome, time: float) -> None:
        if job in self.state.cases:
            for rule, case in self.state.cases[job].items():
                # Logs round times down to the second. A start that our hold overtook is not its outcome.
                if case.acted_at is not None and time >= int(case.acted_at) and case.held_at is None:
                    self._set_outcome(rule, case, outcome)

    def _set_outcome(self, rule: str, case: Case, outcome: JobOutcome) -> None:
        for entry, known in case.outcomes.items():
            if known is not outcome and not (known and outcome is JobOutcome.GONE):
                case.outcomes[entry] = outcome
                self.state.news.outcomes.append((entry, rule, outcome))

    def close_finding(self, case: Case, time: float) -> None:
        if finding := case.finding:
            finding.closed_at = time
            self.state.news.findings[finding.id] = finding
        case.finding = case.opened_at = case.withheld = None

    def _drop_cases(self, job: JobId, time: float, outcome: JobOutcome) -> None:
        for rule, case in self.state.cases.pop(job, {}).items():
            self._set_outcome(rule, case, outcome)
            self.close_finding(case, time)
        self.state.outages.forget(job)
        self.state.backlog.drop(job, self.state.owner(job))
        state = self.state
        for facts in (state.to_look_up, state.ads, state.waiting, state.unjudged, state.free_since):
            facts.pop(job, None)


def excuse(history: JobHistory, time: float, now: float) -> None:
    """All that had happened by `time` is no longer evidence."""

    def is_later(moment: float) -> bool:
        return time + ROUNDING < moment <= now  # what is dated ahead of the clock cannot be told apart

    for run in filter(None, (*history.runs, *history.failed_starts, history.unsettled)):
        run.excused |= not is_later(run.ended_at)
    history.holds = tuple(hold if is_later(hold.time) else replace(hold, excused=True) for hold in history.holds)
    history.overruled_at, history.lapsed = max(min(time, now), history.overruled_at or 0), ()


def set_status(history: JobHistory, status: Status, time: float, now: float) -> None:
    history.status, history.status_since, history.noticed_at = status, time, now
