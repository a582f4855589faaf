"""A job as the queue has it. A fact that is not known is None."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum

from condorwatch.core.model.events import JobId
from condorwatch.core.model.faults import Fault
from condorwatch.core.model.match import Match


class Status(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7


Scalar = bool | int | float | str
ON_A_SLOT = (Status.RUNNING, Status.TRANSFERRING_OUTPUT, Status.SUSPENDED)
ACTIVE = (Status.IDLE, *ON_A_SLOT)
IN_QUEUE = (*ACTIVE, Status.HELD)

# Scheduler (which DAGMan runs in), grid and local: these take no slot, and acting on them reaches other jobs.
SCHEDULER_UNIVERSE = 7
UNMANAGED_UNIVERSES = (SCHEDULER_UNIVERSE, 9, 12)
HELD_BY_COMMAND = 1
# condor_hold, `hold = true` in the submit file, and input still being spooled.
DELIBERATE_HOLD_CODES = (HELD_BY_COMMAND, 15, 16)
# HTCondor keeps nothing but the reason and the subcode to tell who held or released a job.
REASON_PREFIX = "condorwatch: "
PERSONAL_MARK = "(owner's rule)"  # follows the rule's name, and tells a personal daemon's reasons from the site's
NUDGE_SUBCODE = 19600
NO_RERUN = "no-rerun"  # a CondorwatchProfile
# Attributes that condorwatch adds to the job's own for a site rule's `when`.
OWN_FACTS = ("CondorwatchInterruptions", "CondorwatchLostSeconds", "CondorwatchSiblings", "CondorwatchSiblingSeconds")


def reason_prefix(rule: str) -> str:
    return f"{REASON_PREFIX}{rule}:"


def is_our_reason(reason: str | None) -> bool:
    return reason is not None and reason.startswith(REASON_PREFIX)


def is_personal_reason(reason: str | None) -> bool:
    return is_our_reason(reason) and (reason or "").split(": ", 2)[-1].startswith(PERSONAL_MARK)


def is_policys_release(reason: str | None) -> bool:
    return "periodicrelease" in (reason or "").lower().replace("_", "")


@dataclass(frozen=True, slots=True)
class Hold:
    time: float
    code: int | None = None
    subcode: int | None = None
    reason: str | None = None
    excused: bool = False  # see Run

    @property
    def deliberate(self) -> bool:
        """Whether a person, or condorwatch, asked for this hold."""
        return self.code in DELIBERATE_HOLD_CODES

    @property
    def is_ours(self) -> bool:
        """Whether some condorwatch meant the job to stay held."""
        return is_our_reason(self.reason) and self.subcode != NUDGE_SUBCODE


class WaitsFor(StrEnum):
    """What keeps a job idle by design."""

    COOL_DOWN = "cool-down"
    DEFERRAL = "deferral"
    CONCURRENCY_LIMIT = "concurrency limit"
    ANOTHER_SCHEDULER = "another scheduler"
    JOB_ROUTER = "job router"


class Visibility(StrEnum):
    NO_FILES = "no output files"
    HIDDEN = "not visible"
    VISIBLE = "visible"


@dataclass(frozen=True, slots=True)
class Output:
    """A running job's standard output and error, as the access point sees them."""

    visibility: Visibility
    size: int = 0  # or any number that changes with the output
    modified: float | None = 0.0  # None: only a later look can tell that it is still


@dataclass(frozen=True, slots=True)
class DiskUse:
    """In KiB."""

    peak: int | None = None
    rounded: int | None = None  # DiskUsage
    slot: int | None = None  # of its last run
    next_request: int | None = None  # what RequestDisk gives after a release, if it is an expression


@dataclass(frozen=True, slots=True, kw_only=True)
class JobAd:
    job: JobId
    global_id: str
    observed_at: float  # when the query began
    current: bool = True  # False once sweeps no longer fetch the job: then it only tells which settings apply
    thorough: bool = False  # whether slots and output files were consulted too
    owner: str
    user: str | None = None  # owner@domain
    status: Status
    entered_status: float
    submitted: float | None = None
    materialized: float | None = None  # when it appeared, if later; 23.x does not say
    universe: int = 5
    groups: tuple[str, ...] = ()  # its accounting group, with and without the user
    batch: str | None = None
    dag_node: str | None = None
    dag: int | None = None
    logs: tuple[str, ...] = ()
    from_factory: bool = False  # its cluster is late-materialized
    unmaterialized: int = 0  # jobs of its cluster that are still to come

    shadow_starts: int = 0
    has_executed: bool = False
    executing_since: float | None = None  # of the current or last run; None if that has not reached its program
    previous_start: float | None = None
    last_vacate: float | None = None
    vacates: int | None = None  # of runs that reached their program; 23.x does not count them
    slot: str | None = None
    last_slot: str | None = None
    cpus: float | None = None
    suspended: bool = False
    transferring: bool = False
    checkpointed: bool = False

    cpu_seconds: float | None = None
    cpu_sample_age: float | None = None  # how far into a run cpu_seconds was measured, maybe the previous run
    slot_cpu_usage: float | None = None
    gpu_usage: float | None = None
    output: Output | None = None  # None: not looked at this time
    scratch_mark: int | None = None  # changes when the job grows or makes a file in its scratch folder, or prints

    image_kb: int | None = None
    rss_kb: int | None = None
    memory_mb: int | None = None
    request_memory_mb: int | None = None
    slot_memory_mb: int | None = None  # of its last run
    next_request_mb: int | None = None  # what RequestMemory gives after a release, if it is an expression
    request_disk_kb: int | None = None
    disk: DiskUse | None = None  # of a held job, as are the next four
    exit_code: int | None = None  # 128 + the signal, if one ended it
    signal: int | None = None
    executable: str | None = None
    stderr: str | None = None  # on the access point
    match: Match | None = None
    pool_is_empty: bool = False  # it has no `match`, as the collector answered and lists no slots

    holds: int = 0
    hold: Hold | None = None
    removed_if_held: bool = False
    most_releases: int | None = None  # SYSTEM_MAX_RELEASES
    released_at: float | None = None  # while it is idle straight from a hold
    overruled: bool = False  # its last release was a person's, of a hold of ours
    will_be_released: bool = False  # its own release policy, or the site's, covers this hold
    has_release_policy: bool = False  # that, or one has released it before and may have run out of tries
    retries: frozenset[Fault] = frozenset()  # for which it has retry_request_memory or retry_request_disk
    ran_elsewhere: bool = False  # it flocks, or its last slot was a glidein's
    released_early: bool = False  # from a hold, before its last run had ended
    waits_for: WaitsFor | None = None
    attributes: Mapping[str, Scalar | None] | None = None  # those that rules name in their `Needs`

    ignore: bool = False
    wants_mail: bool = False
    profile: str | None = None
    profile_is_unquoted: bool = False
    satisfied: frozenset[str] = frozenset()  # names of the site's conditions that are true of it
    undecided: frozenset[str] = frozenset()  # those that evaluate to an error
    lapsed: frozenset[str] = frozenset()  # of a running job that is `overruled`: those that were false while it waited

    @property
    def queued_at(self) -> float | None:
        """Its submit time, unless that lies ahead: the owner can edit it, and a clock can be wrong."""
        return self.submitted if self.submitted and self.submitted <= self.observed_at + 1 else None
