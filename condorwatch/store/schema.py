"""The JSON records of the state file, written out: each key, its type, and what its absence means.

These declarations are released. Add a key with a default, but never rename, retype or drop one, nor change a default.
When a field of the core gets another name, say so here: `host: Annotated[str, Field(alias="machine")]`.
"""

from dataclasses import field
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from condorwatch.core.actions import known_actions
from condorwatch.core.model import acks, action, batch, cure, findings, history, job, match, members, order, untold
from condorwatch.core.model.events import JobId, Usage
from condorwatch.core.model.faults import Fault
from condorwatch.core.model.job import Status, Visibility
from condorwatch.core.model.subject import Group
from condorwatch.core.tracking import state
from condorwatch.store.codec import stores


def _action_named(name: object) -> action.Action:
    if not isinstance(name, str) or name not in known_actions():
        raise ValueError
    return known_actions()[name]


Action = Annotated[action.Action, PlainValidator(_action_named), PlainSerializer(str)]


@stores(history.Run)
class Run:
    start: float | None
    machine: str | None = None
    slot: str | None = None
    cpus: float | None = None
    end: float | None = None
    ending: history.Ending | None = None
    code: int | None = None
    reason: str | None = None
    exit_code: int | None = None
    cpu_seconds: float | None = None
    was_suspended: bool = False
    checkpointed: bool = False
    output_sent_at: float | None = None
    on_schedd: bool = False
    excused: bool = False
    cause: str | None = None
    cause_inferred: bool = False
    successor: JobId | None = None
    subcode: int | None = None
    signal: int | None = None
    usage: Usage | None = None  # a list, so its fields keep their order and new ones go last
    fault: Fault | None = None


@stores(history.Progress)
class Progress:
    seen_at: float
    paused: bool = False
    transferring: bool = False
    first_sample_age: float | None = None
    cpu_seconds: float | None = None
    cpu_flat_from: float | None = None
    cpu_flat_to: float | None = None
    output: Visibility | None = None
    output_size: int | None = None
    output_looked_at: float | None = None
    scratch_mark: int | None = None


@stores(job.Hold)
class Hold:
    time: float
    code: int | None = None
    subcode: int | None = None
    reason: str | None = None
    excused: bool = False


@stores(history.Removal)
class Removal:
    time: float
    reason: str | None = None
    while_held: bool = False


@stores(history.JobHistory)
class JobHistory:
    job: JobId
    status: Status | None = None
    status_since: float | None = None
    submitted: float | None = None
    owner: str | None = None
    global_id: str | None = None
    dag_node: str | None = None
    running: Run | None = None
    progress: Progress | None = None
    unsettled: Run | None = None
    runs: tuple[Run, ...] = ()
    failed_starts: tuple[Run, ...] = ()
    holds: tuple[Hold, ...] = ()
    interruption_count: int = 0
    lost_core_seconds: float = 0.0
    peak_rss_kb: int | None = None
    peak_memory_mb: int | None = None
    image_kb: int | None = None
    request_memory_mb: int | None = None
    overruled_at: float | None = None
    undone: tuple[str, ...] = ()
    lapsed: tuple[str, ...] = ()
    last_error: Run | None = None
    awaits_evict: bool = False
    expected_ending: history.Ending | None = None
    noticed_at: float = 0.0
    source: int | None = None
    in_several_logs: bool = False
    last_second: int = 0
    last_seen: tuple[tuple[int, int], ...] = ()
    has_gap: bool = False
    rebuilt_until: float | None = None
    queue_holds: int = 0
    queue_vacate: float | None = None
    queue_vacates: int = 0
    removal: Removal | None = None
    released_by_policy: bool = False
    failed_as: str | None = None
    kill_counted: float | None = None


@stores(history.Siblings)
class Siblings:
    succeeded: int = 0
    slowest: float = 0.0
    updated_at: float = 0.0


@stores(history.Cluster)
class Cluster:
    owner: str | None = None
    batch: str | None = None
    program: str | None = None
    siblings: Siblings | None = None
    queued_at: float | None = None
    submitted: float | None = None
    earlier_submit: float | None = None
    contested: bool = False
    wants_mail: bool = False
    seen_at: float = 0.0
    part_of: int | None = None


@stores(cure.Cure)
class Cure:
    commands: tuple[tuple[str | None, ...], ...] = ()
    submit_line: str = ""


@stores(findings.Finding)
class Finding:
    id: int
    rule: str
    job: JobId | None
    time: float
    owner: str | None = None
    machine: str | None = None
    group: Group | None = None
    confidence: findings.Confidence = findings.Confidence.CONFIRMED
    summary: str = ""
    cause: str = ""
    evidence: dict[str, Any] = field(default_factory=dict)
    stands_for: int = 1
    closed_at: float | None = None
    fault: Fault | None = None
    cure: Cure | None = None
    cluster: int | None = None
    batch: str | None = None
    node: str | None = None
    jobs: tuple[JobId, ...] = ()


@stores(batch.Failures)
class Failures:
    fault: Fault
    exit_code: int | None = None
    signal: int | None = None
    count: int = 0
    jobs: list[JobId] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    last_at: float = 0.0
    longest: float = 0.0
    advice: str = ""
    cure: Cure | None = None


@stores(batch.Kill)
class Kill:
    job: JobId
    time: float
    fault: Fault
    seconds: float
    request: int
    too_little: int
    rounded: int = 0
    largest_slot: int | None = None
    is_expression: bool = False
    is_the_sites: bool = False
    grows_itself: bool = False
    fits_elsewhere: bool = False


@stores(batch.Use)
class Use:
    jobs: list[JobId] = field(default_factory=list)
    request_mb: int | None = None
    peaks_mb: list[int] = field(default_factory=list)
    largest_mb: int = 0
    seconds: float = 0.0
    timed: int = 0
    cores: float | None = None
    cores_used: float = 0.0
    gpu_runs: int = 0
    gpu_usage: float = 0.0


@stores(batch.Batch)
class Batch:
    cluster: int
    first_end: float
    last_end: float = 0.0
    owner: str | None = None
    name: str | None = None
    is_placed: bool = False
    key: str | None = None
    dag: int | None = None
    queued_at: float | None = None
    is_whole: bool = False
    finished: int = 0
    succeeded: int = 0
    removed: int = 0
    last_success: float = 0.0
    longest_run: float = 0.0
    failures: dict[str, Failures] = field(default_factory=dict)
    kills: list[Kill] = field(default_factory=list)
    killed: int = 0
    use: Use
    overruled_at: float | None = None
    undone: tuple[str, ...] = ()


@stores(match.Edit)
class Edit:
    attribute: str
    value: str
    old: str | None = None


@stores(members.Members)
class Members:
    spans: tuple[tuple[int, int, int], ...] = ()
    factories: tuple[int, ...] = ()
    queued_by: float = 0.0
    dag: int | None = None


@stores(members.InForce)
class InForce:
    entry: int | None
    step: int
    edit: Edit | None = None
    jobs: int = 0
    factories: tuple[int, ...] = ()


@stores(state.Case)
class Case:
    finding: Finding | None = None
    opened_at: float | None = None
    ladder: tuple[str, ...] = ()
    step: int = 0
    stepped_at: float | None = None
    skip_wait: bool = False
    rounds: int = 0
    evidence_at: float | None = None
    touched_job: bool = False
    rehearsed: bool = False
    withheld: order.Withheld | None = None
    pending: int | None = None
    failures: int = 0
    retry_at: float | None = None
    held_at: float | None = None
    held_under: str | None = None
    fresh_hold: float | None = None
    forgiven_at: float | None = None
    true_since: float | None = None
    acted_at: float | None = None
    outcomes: dict[int, order.JobOutcome | None] = field(default_factory=dict)
    in_force: InForce | None = None
    last_made: InForce | None = None
    circumstance: str = ""
    leader: JobId | None = None


@stores(state.Memory)
class Memory:
    first_start: float = 0.0
    findings_raised: int = 0
    batches: dict[str, Siblings] = field(default_factory=dict)
    node_rounds: dict[str, tuple[int, float]] = field(default_factory=dict)
    breakers: dict[str, float] = field(default_factory=dict)
    broad_rules: dict[str, str] = field(default_factory=dict)
    in_force: dict[str, tuple[str, float]] = field(default_factory=dict)
    last_undo: int = 0
    clock_steps: list[tuple[float, float]] = field(default_factory=list)


@stores(acks.Ack)
class Ack:
    id: int = 0
    time: float
    until: float
    who: str
    reason: str
    rules: tuple[str, ...] = ()
    job: JobId | None = None
    cluster: int | None = None
    machine: str | None = None
    owner: str | None = None
    breaker: str | None = None
    thresholds: str | None = None


@stores(untold.Untold)
class Untold:
    read_to: int = 0
    actions: dict[int, str] = field(default_factory=dict)
    told_findings: set[int] = field(default_factory=set)
    sent_at: dict[str, float] = field(default_factory=dict)


@stores(order.Guard)
class Guard:
    global_id: str
    statuses: tuple[Status, ...]
    holds: int
    shadow_starts: int | None = None
    entered_status: float | None = None
    submitted: float | None = None


@stores(order.Order)
class Order:
    rule: str
    action: Action
    job: JobId | None
    owner: str | None = None
    step: int = 0
    decided_at: float = 0.0
    summary: str
    cause: str = ""
    advice: str = ""
    subcode: int = 0
    evidence_at: float = 0.0
    guard: Guard | None = None
    edits: tuple[Edit, ...] = ()
    then_release: bool = False
    ends_case: bool = False
    avoid: tuple[tuple[str, ...], ...] = ()
    avoid_until: float | None = None
    machine: str | None = None
    group: Group | None = None
    next_action: Action | None = None
    next_after: float = 0.0
    owner_asked: bool = False
    urgent: bool = False
    by_person: bool = False
    confirmed: bool = True
    enforced: bool = True
    fits_elsewhere: bool = False
    fault: Fault | None = None
    cure: Cure | None = None
    batch: str | None = None
    node: str | None = None
    members: Members | None = None
    follows: int | None = None
    takes_back: bool = False
    is_partial: bool = False
