"""What `explain` learns about one job from the pool, as plain data."""

from dataclasses import dataclass

from condorwatch.core.model.job import JobAd

JOB_LOOKUP = "condorwatch.pool.one_job.lookup:JobLookup"


@dataclass(frozen=True, kw_only=True)
class JobDetails:
    ad: JobAd
    in_queue: bool  # else it is from the schedd's history
    submitted: float | None
    started: float | None  # its current or last run
    starts: int
    wall_seconds: float  # of all ended runs
    exit_code: int | None  # 128 + the signal, if one ended it
    remove_reason: str | None
    vacate_code: int | None
    event_log: str | None


@dataclass(frozen=True)
class Wait:
    """Why a job that matches has not started. Field names are public JSON keys."""

    reason: str
    summary: str


@dataclass(frozen=True)
class Negotiation:
    """What shows whether a cycle has run."""

    last_cycle: float | None
    considered_at: float | None  # the job asked about, or one like it
