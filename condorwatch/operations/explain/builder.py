"""Asks the pool, the daemon's state and the logs about a job. Each source may be missing."""

import time
from collections.abc import Sequence
from contextlib import closing
from datetime import tzinfo
from pathlib import Path

from condorwatch.config.loading import load_config
from condorwatch.config.mistakes import ConfigError
from condorwatch.config.tables import Config
from condorwatch.core.model.events import JobId
from condorwatch.core.model.history import Ending, JobHistory
from condorwatch.core.model.job import ON_A_SLOT, Status
from condorwatch.core.text.formatting import counted
from condorwatch.operations.explain import past
from condorwatch.operations.explain.explanation import Explanation
from condorwatch.operations.explain.past import Past
from condorwatch.pool.client import CALL_DEADLINE, SWEEP_DEADLINE
from condorwatch.pool.one_job.details import JOB_LOOKUP, JobDetails
from condorwatch.pool.queue.query import RuleNeeds
from condorwatch.store.database import NoState, StateError, default_state_dir
from condorwatch.worker import Problem, Worker

DAEMON_IS_CURRENT = 120


class ExplanationBuilder:
    def __init__(self, job: JobId, config_file: Path | None, zone: tzinfo | None, play: past.Play) -> None:
        self._job = job
        self._config_file = config_file
        self._zone = zone
        self._play = play
        self._notes: list[str] = []

    def from_logs(self, logs: Sequence[str], owner: str | None) -> Explanation:
        config, zone = self._config()
        told = past.from_logs(self._play, logs, self._job, config.policy, zone, owner)
        if told.history is None:
            raise Problem(f"job {self._job} is not in {', '.join(logs)}; check the id, which is CLUSTER.PROC")
        owner = told.history.owner or owner
        policy = config.policy.for_job(owner, None)
        explanation = Explanation(
            job=self._job, now=told.until, policy=policy, zone=zone, owner=owner, from_log_alone=True
        )
        _add_history(explanation, told.history)
        return self._completed(explanation, told)

    def from_pool(self, state_dir: Path | None) -> Explanation:
        with closing(Worker(JOB_LOOKUP)) as worker:
            # The worker starts, and later matches, while this process does its own reading.
            worker.send("find", self._job, True, deadline=CALL_DEADLINE)
            config, zone = self._config()
            stored = self._stored(state_dir)
            try:
                is_found, trouble = worker.receive(), None
            except Problem as problem:
                is_found, trouble = False, str(problem).removesuffix(".")
            if not is_found:
                return self._from_state_alone(stored, config, zone, trouble)
            details: JobDetails = worker.call("details", RuleNeeds.of(config.policy), deadline=CALL_DEADLINE)
            worker.send("match", state_dir or default_state_dir(), deadline=SWEEP_DEADLINE)
            ad = details.ad
            policy = config.policy.for_job(ad.owner, ad)
            explanation = Explanation(job=self._job, now=ad.observed_at, policy=policy, zone=zone, owner=ad.owner)
            told = self._past_of(details, stored, config, zone)
            if told.history:
                _add_history(explanation, told.history)
            self._add_details(explanation, details)
            try:
                explanation.match, explanation.waits = worker.receive()
            except Problem as problem:
                self._notes.append(f"The job could not be matched against the slots: {problem}")
        return self._completed(explanation, told)

    def _config(self) -> tuple[Config, tzinfo | None]:
        try:
            config = load_config(self._config_file)
        except ConfigError as error:
            if self._config_file:
                raise
            config = Config()
            self._notes.append(f"The default settings are shown, as the site's cannot be used: {error.mistakes[0]}")
        return config, self._zone or config.source.zone

    def _stored(self, state_dir: Path | None) -> Past | None:
        try:
            return past.from_state(state_dir or default_state_dir(), self._job)
        except NoState:
            self._notes += [f"No daemon has left its state in {state_dir}."] if state_dir else []
        except StateError as error:
            self._notes.append(f"What condorwatch did is not shown: {error}")
        return None

    def _from_state_alone(
        self, stored: Past | None, config: Config, zone: tzinfo | None, trouble: str | None
    ) -> Explanation:
        missing = trouble or f"job {self._job} is neither in the queue nor in the schedd's history"
        if not (stored and stored.history):
            raise Problem(f"{missing}; to explain the job from its log alone, add --log FILE")
        self._notes.append(f"This is only what the daemon last saw: {missing}.")
        owner = stored.history.owner
        policy = config.policy.for_job(owner, None)
        explanation = Explanation(job=self._job, now=stored.until or time.time(), policy=policy, zone=zone, owner=owner)
        _add_history(explanation, stored.history)
        return self._completed(explanation, stored)

    def _past_of(self, details: JobDetails, stored: Past | None, config: Config, zone: tzinfo | None) -> Past:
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
                self._play, logs, self._job, config.policy, zone, details.ad.owner, details.ad.observed_at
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
        starts = details.executions if explanation.runs else details.starts
        if ad.status not in ON_A_SLOT and explanation.runs and explanation.runs[-1].end is None:
            explanation.runs[-1:] = past.last_run_in(details)
        if not explanation.runs:
            explanation.runs = past.last_run_in(details)
            explanation.interruptions = len(explanation.interrupted)
            explanation.lost_core_seconds = sum(run.core_seconds for run in explanation.interrupted)
        if starts > len(explanation.runs) + (ad.status in ON_A_SLOT and not ad.executing_since):
            count = counted(starts, "start")
            self._notes.append(f"The job ad counts {count}; no readable log tells of those that are not shown.")

    def _completed(self, explanation: Explanation, told: Past) -> Explanation:
        relevant = (
            finding for finding in told.findings if past.concerns(finding, explanation.runs, explanation.status)
        )
        since = explanation.submitted if explanation.from_log_alone and explanation.submitted else 0
        explanation.findings = [finding for finding in relevant if finding.job is None or finding.time >= since]
        trouble = explanation.policy.profile_trouble
        is_told = any(finding.summary == trouble and finding.closed_at is None for finding in explanation.findings)
        self._notes += [trouble] if trouble and not is_told else []
        explanation.actions, explanation.notes = told.actions, self._notes
        return explanation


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
        explanation.exit_code = last.exit_code
        explanation.remove_reason = last.reason if last.ending is Ending.REMOVED else None
