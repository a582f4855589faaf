"""Asks the pool, the daemon's state and the logs about a job. Each source may be missing."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from condorwatch.core.faults.classifier import fault_of_removal
from condorwatch.core.model.events import JobId
from condorwatch.core.model.history import Ending, JobHistory, Removal
from condorwatch.core.model.job import ON_A_SLOT, JobAd, Status
from condorwatch.core.text.formatting import counted, listed
from condorwatch.operations.explain import past
from condorwatch.operations.explain.explanation import NO_PATH, NO_STDERR, SEE_STDERR, Explanation
from condorwatch.operations.explain.holds import mending, without_explain
from condorwatch.operations.explain.past import Past
from condorwatch.operations.explain.site import Site
from condorwatch.operations.explain.user_files import is_empty, stderr_at
from condorwatch.pool.client import CALL_DEADLINE, SWEEP_DEADLINE
from condorwatch.pool.one_job.details import JobDetails
from condorwatch.pool.queue.asking import needs_of
from condorwatch.store.database import NoState, StateError, default_state_dir
from condorwatch.worker import Problem, Worker

DAEMON_IS_CURRENT = 120


class ExplanationBuilder:
    def __init__(self, job: JobId, site: Site, play: past.Play) -> None:
        self._job = job
        self._site = site
        self._policy = site.config.policy
        self._play = play
        self._notes = list(site.notes)

    def _begun(self, now: float, owner: str | None, ad: JobAd | None = None) -> Explanation:
        policy, site = self._policy.for_job(owner, ad), self._site
        return Explanation(
            job=self._job,
            now=now,
            policy=policy,
            zone=site.zone,
            owner=owner,
            is_watched=site.is_watched,
            mode_in_words=site.mode_in_words,
            acks=site.acks,
        )

    def from_logs(self, logs: Sequence[str], owner: str | None) -> Explanation:
        told = past.from_logs(self._play, logs, self._job, self._policy, self._site.zone, owner)
        if told.history is None:
            raise Problem(f"job {self._job} is not in {', '.join(logs)}; check the id, which is CLUSTER.PROC")
        explanation = self._begun(told.until, told.history.owner or owner)
        explanation.from_log_alone, explanation.batch = True, told.batch
        _add_history(explanation, told.history)
        self._notes += [NO_PATH] if _has_crashed(self._completed(explanation, told)) else []
        return explanation

    def from_pool(self, worker: Worker, state_dir: Path | None) -> Explanation:
        try:
            if not worker.call("find", self._job, True, deadline=CALL_DEADLINE):
                raise Problem(f"job {self._job} is neither in the queue nor in the schedd's history")
        except Problem as problem:
            return self.from_state_alone(state_dir, str(problem).removesuffix("."))
        details: JobDetails = worker.call("details", needs_of(self._policy), deadline=CALL_DEADLINE)
        # The worker matches while this process reads the logs.
        worker.send("match", state_dir or default_state_dir(), deadline=SWEEP_DEADLINE)
        ad = details.ad
        explanation = self._begun(ad.observed_at, ad.owner, ad)
        told = self._past_of(details, self._stored(state_dir))
        if told.history:
            _add_history(explanation, told.history)
        self._add_details(explanation, details)
        try:
            explanation.match, explanation.waits = worker.receive()
            ad = replace(ad, match=worker.call("ceilings", deadline=SWEEP_DEADLINE)) if ad.hold else ad
        except Problem as problem:
            self._notes.append(f"The job could not be matched against the slots: {problem}")
        if _has_crashed(self._completed(explanation, told, ad)):
            explanation.stderr = stderr_at(details.stderr) if details.stderr else None
            self._notes += [] if details.stderr else [NO_STDERR]
        elif ad.status is Status.COMPLETED and details.stdout and details.stderr and is_empty(details.stdout):
            explanation.stderr = stderr_at(details.stderr)
            self._notes.append(f"It printed nothing to its standard output, {details.stdout}.")
        return explanation

    def _stored(self, state_dir: Path | None) -> Past | None:
        try:
            return past.from_state(state_dir or default_state_dir(), self._job)
        except NoState:
            self._notes += [f"No daemon has left its state in {state_dir}."] if state_dir else []
        except StateError as error:
            self._notes.append(f"What condorwatch did is not shown: {error}")
        return None

    def from_state_alone(self, state_dir: Path | None, missing: str) -> Explanation:
        stored = self._stored(state_dir)
        if not (stored and stored.history):
            raise Problem(f"{missing}; to explain the job from its log alone, add --log FILE")
        self._notes.append(f"This is only what the daemon last saw: {missing}.")
        explanation = self._begun(stored.until or time.time(), stored.history.owner)
        _add_history(explanation, stored.history)
        return self._completed(explanation, stored)

    def _past_of(self, details: JobDetails, stored: Past | None) -> Past:
        """The daemon's record where it is whole and current, else the logs', with the daemon's findings and actions."""
        told = stored or Past()
        if told.history and not past.is_same_job(told.history, details):
            told.history, told.findings = None, [finding for finding in told.findings if finding.job is None]
        told.actions = [e for e in told.actions if not e.order.guard or e.order.guard.global_id == details.ad.global_id]
        is_current = details.ad.observed_at - told.until < DAEMON_IS_CURRENT
        known = told.history
        if not details.starts or (known and is_current and _is_whole(known, details)):
            return told
        try:
            logs = past.logs_to_read(details)
            if not logs:
                return told
            logged = past.from_logs(
                self._play, logs, self._job, self._policy, self._site.zone, details.ad.owner, details.ad.observed_at
            )
        except Problem as problem:
            self._notes.append(f"Its log cannot be read: {problem}")
            return told
        if logged.history and past.is_same_job(logged.history, details):
            told.history = logged.history
            if not is_current:
                told.findings = [finding for finding in logged.findings if finding.closed_at is None]
        return told

    def _add_details(self, explanation: Explanation, details: JobDetails) -> None:
        """The queue has the last word on what is."""
        ad = details.ad
        explanation.status, explanation.status_since, explanation.hold = ad.status, ad.entered_status, ad.hold
        explanation.submitted = details.submitted or explanation.submitted
        explanation.remove_reason = details.remove_reason
        explanation.exit_code = details.exit_code if ad.status is Status.COMPLETED else None
        explanation.signal = details.signal if ad.status is Status.COMPLETED else None
        explanation.batch, explanation.node = ad.batch, ad.dag_node
        starts = details.executions if explanation.runs else details.starts
        if ad.status not in ON_A_SLOT and explanation.runs and explanation.runs[-1].end is None:
            explanation.runs[-1:] = ended = past.last_run_in(details)
            explanation.lost_core_seconds += sum(run.lost_core_seconds for run in ended)
        if not explanation.runs:
            explanation.runs = past.last_run_in(details)
            explanation.interruptions = len(explanation.interrupted)
            explanation.lost_core_seconds = sum(run.lost_core_seconds for run in explanation.runs)
        if starts > len(explanation.runs) + (ad.status in ON_A_SLOT and not ad.executing_since):
            count = counted(starts, "start")
            self._notes.append(f"The job ad counts {count}; no readable log tells of those that are not shown.")

    def _completed(self, explanation: Explanation, told: Past, ad: JobAd | None = None) -> Explanation:
        history = told.history or JobHistory(self._job)
        if explanation.hold:
            held = mending(self._job, explanation.hold, told.history, ad, self._policy)
            advice = "Mend what the reason names, then release it." if explanation.hold.is_ours else held.advice
            explanation.trouble = replace(held, advice=advice, cure=without_explain(held.cure))
        if explanation.status is Status.REMOVED and explanation.remove_reason:
            explanation.removed_for = fault_of_removal(
                history.removal or Removal(0, explanation.remove_reason), history
            )
        relevant = (
            finding
            for finding in told.findings
            if past.concerns(finding, self._job, explanation.runs, explanation.status)
        )
        since = explanation.submitted if explanation.from_log_alone and explanation.submitted else 0
        explanation.findings = [
            replace(one, cure=without_explain(one.cure)) for one in relevant if one.job is None or one.time >= since
        ]
        trouble = explanation.policy.profile_trouble
        is_told = any(finding.summary == trouble and finding.closed_at is None for finding in explanation.findings)
        self._notes += [trouble] if trouble and not is_told else []
        if told.speakers and explanation.hold:
            rules, example = listed(sorted({one.rule for one in told.speakers})), told.speakers[0].job
            self._notes.append(
                f"So many jobs are held that it has no finding of its own. Those of {rules}, such as that on job "
                f"{example}, count the jobs that are like theirs."
            )
        explanation.actions, explanation.notes = told.actions, self._notes
        return explanation


def _has_crashed(explanation: Explanation) -> bool:
    """Or has not written its output."""
    last = next((run for run in reversed(explanation.runs) if run.end is not None), None)
    return bool(
        explanation.exit_code or (last and last.exit_code) or (explanation.hold and explanation.fault in SEE_STDERR)
    )


def _is_whole(history: JobHistory, details: JobDetails) -> bool:
    runs = past.runs_of(history)
    is_concluded = history.unsettled is None and all(run.cause for run in history.interruptions)
    return len(runs) >= details.starts and is_concluded and history.status is details.ad.status


def _add_history(explanation: Explanation, history: JobHistory) -> None:
    explanation.status, explanation.status_since, explanation.submitted = (
        history.status,
        history.status_since,
        history.submitted,
    )
    explanation.runs = past.runs_of(history)
    explanation.interruptions, explanation.lost_core_seconds = history.interruption_count, history.lost_core_seconds
    explanation.hold = history.holds[-1] if history.status is Status.HELD and history.holds else None
    if explanation.runs and (last := explanation.runs[-1]).ending in (Ending.FINISHED, Ending.REMOVED):
        explanation.exit_code, explanation.signal = last.exit_code, last.signal
    explanation.remove_reason, explanation.node = history.removal.reason if history.removal else None, history.dag_node
