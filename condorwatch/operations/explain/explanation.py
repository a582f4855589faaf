"""All that is known about one job, whatever the source."""

from dataclasses import dataclass, field
from datetime import tzinfo

from condorwatch.core.model.events import JobId
from condorwatch.core.model.findings import Finding
from condorwatch.core.model.history import INTERRUPTIONS, Run
from condorwatch.core.model.job import Hold, Status
from condorwatch.core.policy.overrides import JobPolicy
from condorwatch.matching.results import Analysis, Suggestion
from condorwatch.pool.one_job.details import Wait
from condorwatch.store.ledger import Entry


@dataclass(kw_only=True)
class Explanation:
    job: JobId
    now: float  # for a log alone, the time of its last event
    policy: JobPolicy
    zone: tzinfo | None = None
    from_log_alone: bool = False
    from_saved_ads: bool = False
    owner: str | None = None
    status: Status | None = None
    status_since: float | None = None
    submitted: float | None = None
    exit_code: int | None = None
    hold: Hold | None = None
    remove_reason: str | None = None
    runs: list[Run] = field(default_factory=list)  # with failed starts and the current run, oldest first
    interruptions: int = 0
    lost_core_seconds: float = 0.0
    match: Analysis | None = None
    waits: list[Wait] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    actions: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what could not be read, and what is missing for it

    @property
    def interrupted(self) -> list[Run]:
        return [run for run in self.runs if run.ending in INTERRUPTIONS]

    @property
    def lost_seconds(self) -> float:
        return sum(run.seconds for run in self.interrupted if not run.checkpointed)

    @property
    def waits_by_design(self) -> bool:
        """The job's own schedule, or its route elsewhere, keeps it from matching, which needs no cure."""
        is_deferred = any(wait.reason in ("deferral", "cool_down") for wait in self.waits)
        is_routed = any(wait.reason == "job_router" for wait in self.waits)
        return is_routed or (is_deferred and self.match is not None and self.match.fitting > 0)

    @property
    def suggestions(self) -> tuple[Suggestion, ...]:
        return self.match.suggestions if self.match and not self.waits_by_design else ()

    def seconds_of(self, run: Run) -> float:
        return max(0, self.now - run.start) if run.end is None and run.start is not None else run.seconds
