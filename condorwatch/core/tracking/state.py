"""Everything that the core knows, and what has changed since its driver last asked."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from condorwatch.core.model.acks import Acks
from condorwatch.core.model.batch import Batch, Roster
from condorwatch.core.model.events import JobId
from condorwatch.core.model.findings import Finding
from condorwatch.core.model.history import Cluster, JobHistory, Loss, Run, Siblings
from condorwatch.core.model.job import JobAd, Status
from condorwatch.core.model.limits import Limit
from condorwatch.core.model.members import InForce
from condorwatch.core.model.order import JobOutcome, Order, Withheld
from condorwatch.core.model.snapshot import PoolFacts, Waiting
from condorwatch.core.model.subject import Group, Scope, Subject
from condorwatch.core.model.survey import Roll
from condorwatch.core.tracking.backlog import Backlog
from condorwatch.core.tracking.dags import Dags
from condorwatch.core.tracking.outages import Outages
from condorwatch.core.tracking.placements import Family, Placements

RECENT_RUNS = 50_000


@dataclass(slots=True)
class Case:
    """One rule's dealings with one subject. It outlives the finding, so that a relapse climbs on up the ladder."""

    finding: Finding | None = None
    opened_at: float | None = None  # None while the fault is absent
    ladder: tuple[str, ...] = ()  # the steps that `step` counts
    step: int = 0
    stepped_at: float | None = None
    skip_wait: bool = False
    rounds: int = 0
    evidence_at: float | None = None  # of the sighting behind the last step
    touched_job: bool = False  # some step in this round was more than words
    rehearsed: bool = False  # some step was only a `would`
    withheld: Withheld | None = None
    pending: int | None = None  # the ledger entry whose result is unknown
    failures: int = 0
    retry_at: float | None = None
    held_at: float | None = None  # while the job is under our hold
    held_under: str | None = None  # the rule's thresholds at that time
    fresh_hold: float | None = None  # the time of a hold that began while the rule was enforced
    forgiven_at: float | None = None  # only in stored cases; it becomes the history's `overruled_at`
    true_since: float | None = None  # for a site's own rule
    circumstance: str = ""  # of its last sighting
    leader: JobId | None = None  # the job that its autocluster was judged by
    acted_at: float | None = None
    outcomes: dict[int, JobOutcome | None] = field(default_factory=dict)  # by ledger entry
    in_force: InForce | None = None  # on a batch
    last_made: InForce | None = None  # the same once it has really been made; it stays after the action has ended

    @property
    def is_active(self) -> bool:
        """Whether something about the job is waited for, which only a fresh ad may show."""
        awaited = (self.opened_at, self.pending, self.held_at, self.true_since)
        return any(value is not None for value in awaited) or None in self.outcomes.values()


class Attempt(NamedTuple):
    job: JobId
    run: Run


@dataclass
class Memory:
    """The part of the state that belongs to no job or cluster."""

    first_start: float = 0.0
    findings_raised: int = 0
    batches: dict[str, Siblings] = field(default_factory=dict)
    node_rounds: dict[str, tuple[int, float]] = field(default_factory=dict)  # rule and DAG node -> rounds, when
    breakers: dict[str, float] = field(default_factory=dict)  # rule -> open until
    broad_rules: dict[str, str] = field(default_factory=dict)  # a site's rule that is stopped -> its thresholds
    in_force: dict[str, tuple[str, float]] = field(default_factory=dict)  # rule -> its reach, and since when
    last_undo: int = 0  # the latest such ledger entry that has been taken in
    clock_steps: list[tuple[float, float]] = field(default_factory=list)  # forward steps: from when, by how much

    @property
    def open_breakers(self) -> list[str]:
        return sorted({*self.breakers, *self.broad_rules})


@dataclass
class News:
    findings: dict[int, Finding] = field(default_factory=dict)  # opened, changed or closed
    opened: list[Finding] = field(default_factory=list)
    ended: list[Attempt] = field(default_factory=list)
    interruptions: list[Attempt] = field(default_factory=list)  # once their cause is concluded
    losses: list[Loss] = field(default_factory=list)
    finished: list[JobHistory] = field(default_factory=list)
    outcomes: list[tuple[int, str, JobOutcome]] = field(default_factory=list)  # ledger entry, rule, outcome
    rule_errors: list[tuple[str, Subject, str]] = field(default_factory=list)
    subjects: set[Subject] = field(default_factory=set)  # whose history or cases changed
    clusters: set[int] = field(default_factory=set)
    contested: list[int] = field(default_factory=list)


@dataclass
class State:
    histories: dict[JobId, JobHistory] = field(default_factory=dict)
    cases: dict[Subject, dict[str, Case]] = field(default_factory=dict)
    clusters: dict[int, Cluster] = field(default_factory=dict)
    batches: dict[int, Batch] = field(default_factory=dict)  # by their first cluster
    memory: Memory = field(default_factory=Memory)

    # The rest is not stored: it is asked for again, or rebuilt from the histories.
    ads: dict[JobId, JobAd] = field(default_factory=dict)
    waiting: dict[JobId, Waiting] = field(default_factory=dict)
    unjudged: dict[JobId, JobId] = field(default_factory=dict)  # idle jobs whose turn is to come, and their leaders
    backlog: Backlog = field(default_factory=Backlog)
    past_limits: dict[Limit, int] = field(default_factory=dict)  # jobs, as of the last sweep that tested each
    free_since: dict[JobId, dict[str, float]] = field(default_factory=dict)  # slots that would take a waiting job
    pool: PoolFacts | None = None
    acks: Acks = field(default_factory=Acks)
    started_at: float = 0.0
    is_wound_up: bool = False  # a replay has run out of events
    default_owner: str | None = None  # for a replay, whose logs name no owner
    is_personal: bool = False  # one person's daemon, which may run beside the site's
    gives_way_for: float = 0.0  # and lets that one go first, by so many seconds
    recent: deque[Attempt] = field(default_factory=lambda: deque(maxlen=RECENT_RUNS))  # ended, oldest first
    placements: Placements = field(default_factory=Placements)
    outages: Outages = field(default_factory=Outages)
    dags: Dags = field(default_factory=Dags)
    troubles_seen: int = 0  # counts ends other than success, so that pool rules run only when there is news
    pool_subjects: set[Group] = field(default_factory=set)  # the keys of `cases` that are not jobs or batches
    unsettled: set[JobId] = field(default_factory=set)
    to_look_up: dict[JobId, bool] = field(default_factory=dict)  # in the queue, after an event; True: thoroughly
    rumoured: dict[JobId, float] = field(default_factory=dict)  # by a log that is not believed: looked up until then
    shared_sources: frozenset[int] = frozenset()  # logs that several schedds write
    cluster_sizes: dict[int, int] = field(default_factory=dict)  # at the last census
    unread_owners: frozenset[str] = frozenset()  # whose own logs have not been read to their end
    departed: deque[tuple[float, JobId]] = field(default_factory=deque)  # finished jobs, oldest first
    to_check: set[JobId] = field(default_factory=set)
    rosters: dict[int, Roster] = field(default_factory=dict)  # by cluster
    rolls: dict[int, Roll] = field(default_factory=dict)  # by batch, as are the next three
    arrived_at: dict[int, float] = field(default_factory=dict)  # when a job last joined it, if a rule is watching
    batches_to_check: set[int] = field(default_factory=set)
    dropped_batches: set[int] = field(default_factory=set)
    news: News = field(default_factory=News)

    @property
    def open_breakers(self) -> list[str]:
        """Those that have opened, and that no admin has closed."""
        broad = self.memory.broad_rules
        return [rule for rule in self.memory.open_breakers if not self.acks.close_breaker(rule, broad.get(rule))]

    @property
    def queue_size(self) -> int:
        return sum(self.pool.jobs.values()) if self.pool else 0

    def limits(self) -> dict[Limit, int]:
        """Those that are in effect, and the number of jobs past each."""
        backlog = self.backlog
        groups = {backlog.groups[job] for job in self.ads.keys() & backlog.groups.keys()}
        holds = {
            Limit.UNREAD_HOLDS: len(backlog.unread) if backlog.is_kept else 0,
            Limit.ALIKE_HOLDS: sum(len(group.counted) for group in groups if group.has_findings),
        }
        return {limit: jobs for limit, jobs in (holds | self.past_limits).items() if jobs}

    def is_silenced(self, subject: Subject, rule: str) -> bool:
        case = self.cases.get(subject, {}).get(rule) if self.acks else None
        return case is not None and self.acks.silencing(case.finding) is not None

    def touch(self, job: JobId) -> None:
        self.to_check.add(job)
        self.news.subjects.add(job)

    def note_loss(self, job: JobId, run: Run) -> None:
        if run.fault:
            self.news.losses.append(Loss(job, self.owner(job), run))

    def case(self, subject: Subject, rule: str) -> Case:
        """It is begun if there is none."""
        if isinstance(subject, Group) and subject.scope is not Scope.BATCH:
            self.pool_subjects.add(subject)
        cases = self.cases.setdefault(subject, {})
        return cases.get(rule) or cases.setdefault(rule, Case())

    def case_of(self, order: Order) -> Case | None:
        return self.cases.get(order.subject, {}).get(order.rule)

    def batch_named(self, subject: Subject) -> Batch | None:
        is_batch = isinstance(subject, Group) and subject.scope is Scope.BATCH
        return self.batches.get(int(subject[1])) if is_batch else None

    def pool_cases(self, rule: str) -> list[tuple[Group, Case]]:
        """Those that are open."""
        cases = self.cases
        return sorted(
            [(one, case) for one in self.pool_subjects if (case := cases[one].get(rule)) and case.opened_at is not None]
        )

    def cluster(self, number: int) -> Cluster:
        """The cluster's record, for changing."""
        self.news.clusters.add(number)
        return self.clusters.get(number) or self.clusters.setdefault(number, Cluster())

    def status(self, history: JobHistory) -> Status | None:
        """The queue's word or the log's, whichever was heard last."""
        ad = self.ads.get(history.job)
        return ad.status if ad and ad.current and ad.observed_at >= history.noticed_at else history.status

    def owner(self, job: JobId) -> str | None:
        history, cluster = self.histories.get(job), self.clusters.get(job.cluster)
        return (history.owner if history else None) or (cluster.owner if cluster else None) or self.default_owner

    def families(self, job: JobId) -> Iterator[Family]:
        """The groups of alike jobs that it belongs to, the closest first."""
        yield "cluster", job.cluster
        if (cluster := self.clusters.get(job.cluster)) and cluster.batch_key:
            yield "batch", cluster.batch_key
        yield "owner", self.owner(job) or ""

    def is_unread(self, job: JobId) -> bool:
        return bool(self.unread_owners) and self.owner(job) in self.unread_owners

    def steady(self, time: float) -> float:
        """A past time as today's clock would have shown it, so that a step forward makes nothing look old."""
        for stepped_at, seconds in self.memory.clock_steps:
            if time < stepped_at + seconds / 2:
                time += seconds
        return time
