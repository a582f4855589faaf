"""What the daemon asks its pool workers, as plain data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from condorwatch.core.model.events import JobId
from condorwatch.core.model.history import Siblings
from condorwatch.core.model.job import OWN_FACTS
from condorwatch.core.model.snapshot import Selector
from condorwatch.pool.quarantine import Culprit

_OWN_FACT = re.compile(rf"\b(?:MY\.)?(?:{'|'.join(OWN_FACTS)})\b", re.IGNORECASE)


@dataclass(frozen=True)
class SiteRule:
    when: str
    window: float

    @property
    def constraint(self) -> str:
        """For the schedd, which lacks condorwatch's own facts."""
        return _OWN_FACT.sub("0", self.when)


@dataclass(frozen=True)
class RuleNeeds:
    """What the rules and overrides need to know. It changes only with the configuration."""

    selectors: Mapping[str, str] = field(default_factory=dict)  # overrides' constraints, by condition name
    site_rules: Mapping[str, SiteRule] = field(default_factory=dict)
    fetch: tuple[str, ...] = ()  # constraints for the jobs that each sweep fetches
    fetch_if_run: tuple[str, ...] = ()  # more, which select no idle job that has never run
    match: tuple[str, ...] = ()  # those of them whose jobs are matched against the slots
    progress: tuple[str, ...] = ()  # and those whose slots and output files are looked at
    progress_every: float = 0.0
    attributes: tuple[str, ...] = ()
    preemption_policy: bool = False
    dags: bool = False
    idle_for: float | None = None
    remember_machines: float = 0.0
    named: tuple[Selector, ...] = ()  # overrides' owners and groups, and those overrides that protect as a whole

    @property
    def uses_own_facts(self) -> bool:
        return any(rule.constraint != rule.when for rule in self.site_rules.values())


@dataclass(frozen=True)
class FromLogs:
    """What the logs know of one job and its ad does not."""

    peak_rss_kb: int | None = None
    interruptions: tuple[float, ...] = ()
    lost_seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class QueueQuery:
    needs: RuleNeeds = field(default_factory=RuleNeeds)
    jobs: tuple[JobId, ...] = ()  # fetched by id, and reported as gone if absent
    thorough: bool = False  # consult slots and output files too
    from_logs: Mapping[JobId, FromLogs] = field(default_factory=dict)
    siblings: Mapping[int, Siblings] = field(default_factory=dict)
    skip: frozenset[Culprit] = frozenset()  # jobs and files that have hung or crashed a worker

    # For a sweep.
    vacated_since: float | None = None  # also fetch jobs vacated since, which no log may have told of
    submitted_since: float | None = None  # list clusters with jobs this new
    held_since: float = 0.0  # of a backlog, list the jobs held since
    held_before: Mapping[str, int] = field(default_factory=dict)  # and how many others are known, by owner
    held_total: int | None = None  # all held jobs at the last sweep, wanted or not
    turn: int = 0  # counts sweeps, to take in turns what is past a limit
    idle_turn: int = 0  # and those that judge idle jobs
    judge_idle: bool = True
    census: bool = False  # list all clusters
    with_logs: bool = False  # and the logs of their jobs
    with_preemption_policy: bool = False
    known_programs: frozenset[int] = frozenset()  # clusters
    known_selectors: frozenset[Selector] = frozenset()  # those that have matched something

    @property
    def is_sweep(self) -> bool:
        return self.vacated_since is not None


@dataclass(frozen=True)
class Location:
    """What this machine's HTCondor configuration says."""

    configured: bool  # whether there is a configuration at all
    event_log: str | None
    shared_logs: tuple[str, ...] = ()  # that several schedds write
    schedd: str = ""  # tells it from this machine's others
    super_users: tuple[str, ...] = ()
    email_domain: str | None = None
