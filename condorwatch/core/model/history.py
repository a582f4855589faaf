"""What has happened to one job."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple, Self

from condorwatch.core.model.events import JobId, Usage
from condorwatch.core.model.faults import Fault
from condorwatch.core.model.job import Hold, Status, Visibility
from condorwatch.core.model.sharing import shared


class Ending(StrEnum):
    EVICTED = "evicted"
    RECONNECT_FAILED = "reconnect_failed"
    SHADOW_EXCEPTION = "shadow_exception"
    VANISHED = "vanished"  # the next run began with no event for this one's end
    FAILED_START = "failed_start"
    HELD = "held"
    REMOVED = "removed"
    REQUEUED = "requeued"  # it exited, and on_exit_remove asked for another run
    RESUMABLE = "resumable"  # stopped with its work saved: just after a checkpoint, or DAGMan by its schedd
    VACATED_BY_US = "vacated_by_condorwatch"
    FINISHED = "finished"
    UNKNOWN = "unknown"


INTERRUPTIONS = frozenset({Ending.EVICTED, Ending.RECONNECT_FAILED, Ending.SHADOW_EXCEPTION, Ending.VANISHED})
OUTGROWN = frozenset({Fault.MEMORY, Fault.DISK})
_LEFT_QUEUE = frozenset({Status.COMPLETED, Status.REMOVED})


@dataclass(slots=True)
class Run:
    """One attempt to run a job, whether or not its program started."""

    start: float | None
    machine: str | None = None
    slot: str | None = None
    cpus: float | None = None
    end: float | None = None
    ending: Ending | None = None
    code: int | None = None
    subcode: int | None = None
    reason: str | None = None
    exit_code: int | None = None  # 128 + the signal, if one ended it
    signal: int | None = None
    cpu_seconds: float | None = None
    usage: Usage | None = None
    fault: Fault | None = None  # None while it runs, and if it lost nothing
    was_suspended: bool = False
    checkpointed: bool = False
    output_sent_at: float | None = None  # a transfer that may yet turn out to be a checkpoint
    on_schedd: bool = False
    excused: bool = False  # a person has overruled condorwatch since, so it is no evidence
    # Set by causes.py, a little after an interruption.
    cause: str | None = None
    cause_inferred: bool = False
    successor: JobId | None = None

    @property
    def seconds(self) -> float:
        start, end = self.start, self.end
        return end - start if start is not None and end is not None and end > start else 0.0

    @property
    def core_seconds(self) -> float:
        return self.seconds * (self.cpus or 1)

    @property
    def lost_core_seconds(self) -> float:
        return self.core_seconds if self.fault and not (self.checkpointed or self.on_schedd) else 0.0

    @property
    def has_outgrown_request(self) -> bool:
        """Then no machine is to blame."""
        return self.start is not None and self.fault in OUTGROWN

    @property
    def ended_at(self) -> float:
        assert self.end is not None
        return self.end


END: Callable[[Run], float] = attrgetter("end")  # of runs that have ended


def longest(runs: Iterable[Run]) -> float:
    return max([0.0, *[run.end - run.start for run in runs if run.start is not None and run.end is not None]])


class Loss(NamedTuple):
    """A run or a start that ended badly, so that its `fault` is set. Later evidence can still correct that."""

    job: JobId
    owner: str | None
    run: Run


@dataclass(frozen=True, slots=True)
class Removal:
    time: float
    reason: str | None = None
    while_held: bool = False


@dataclass(slots=True)
class Progress:
    """Signs of life in the current run."""

    seen_at: float  # the latest, of any kind
    paused: bool = False  # suspended or disconnected
    transferring: bool = False
    first_sample_age: float | None = None  # the CPU sample first seen, which may be the previous run's
    cpu_seconds: float | None = None  # from a sample known to be this run's
    cpu_flat_from: float | None = None  # seconds into the run
    cpu_flat_to: float | None = None
    output: Visibility | None = None
    output_size: int | None = None
    output_looked_at: float | None = None
    scratch_mark: int | None = None


@dataclass(slots=True)
class JobHistory:
    """Empty tuples are shared, which keeps a job that only waits small."""

    job: JobId
    status: Status | None = None
    status_since: float | None = None
    submitted: float | None = None
    owner: str | None = None
    global_id: str | None = None
    dag_node: str | None = None

    running: Run | None = None
    progress: Progress | None = None
    unsettled: Run | None = None  # ended, but a hold or a removal may yet turn out to be why
    runs: tuple[Run, ...] = ()  # ended and settled, oldest first
    failed_starts: tuple[Run, ...] = ()
    holds: tuple[Hold, ...] = ()
    removal: Removal | None = None
    released_by_policy: bool = False  # its own or the site's, at least once
    interruption_count: int = 0  # unlike `runs`, these two are never trimmed
    lost_core_seconds: float = 0.0
    peak_rss_kb: int | None = None
    peak_memory_mb: int | None = None
    image_kb: int | None = None
    request_memory_mb: int | None = None

    overruled_at: float | None = None  # when a person last released our hold or undid an action
    undone: tuple[str, ...] = ()  # rules whose action on it was undone
    lapsed: tuple[str, ...] = ()  # a site's rules that have been false of it since `overruled_at`

    last_error: Run | None = None  # a remote error, which explains the end that follows it
    awaits_evict: bool = False  # the shadow that lost the run may still log an evict event
    expected_ending: Ending | None = None  # known before its evict event arrives
    noticed_at: float = 0.0  # when an event last changed `status`, on the reader's clock

    source: int | None = None  # the log of its latest event; None while no log covers the job
    in_several_logs: bool = False
    last_second: int = 0
    last_seen: tuple[tuple[int, int], ...] = ()  # (kind, source) of the events in that second
    has_gap: bool = False
    rebuilt_until: float | None = None  # the last vacate that the queue told of in place of a log
    queue_holds: int = 0
    queue_vacate: float | None = None
    queue_vacates: int = 0
    failed_as: str | None = None  # the failures of its batch that its hold is counted among
    kill_counted: float | None = None  # the end of the last run that outgrew its request, once its batch knows

    @property
    def interruptions(self) -> list[Run]:
        return [run for run in self.runs if run.ending in INTERRUPTIONS]

    @property
    def last_loss(self) -> Run | None:
        latest = None
        for runs in (self.runs, self.failed_starts):
            for run in reversed(runs):
                if run.fault:
                    latest = run if latest is None or run.ended_at > latest.ended_at else latest
                    break
        return latest

    @property
    def finished(self) -> bool:
        return self.status in _LEFT_QUEUE

    def shrink(self) -> Self:
        """Changes no value. Each number that comes from a worker or a file is an object of its own."""
        self.status_since, self.submitted, self.noticed_at = map(
            shared, (self.status_since, self.submitted, self.noticed_at)
        )
        self.owner, self.source, self.last_second, self.last_seen = map(
            shared, (self.owner, self.source, self.last_second, self.last_seen)
        )
        return self


def shared_id(job: JobId, histories: Mapping[JobId, JobHistory]) -> JobId:
    """The equal id that the job's history has, so that a long list of jobs keeps no second copy."""
    return histories[job].job if job in histories else job


@dataclass(slots=True)
class Siblings:
    """The finished jobs of a cluster or a batch."""

    succeeded: int = 0
    slowest: float = 0.0
    updated_at: float = 0.0


@dataclass(slots=True)
class Cluster:
    owner: str | None = None
    batch: str | None = None
    program: str | None = None
    siblings: Siblings | None = None
    queued_at: float | None = None  # its submit time, as the queue gives it
    submitted: float | None = None  # and as the log does
    earlier_submit: float | None = None  # of the cluster that had this number before
    contested: bool = False  # its logs tell of other jobs with the same ids too, and are not believed
    wants_mail: bool = False  # one of its jobs has CondorwatchNotify
    seen_at: float = 0.0
    part_of: int | None = None  # the `Batch`, by its first cluster

    @property
    def batch_key(self) -> str | None:
        """Batch names are only unique within one owner's jobs."""
        return f"{self.owner or ''}/{self.batch}" if self.batch else None

    @property
    def sibling_key(self) -> str | None:
        """A DAG's nodes share a batch name, whatever they run."""
        return f"{self.batch_key}/{self.program}" if self.batch_key and self.program else None
