"""Looks at the queue: a few jobs by id, or a sweep for everything that the rules care about."""

import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from math import ceil
from typing import TypeVar

from classad2 import ClassAd

from condorwatch import heap
from condorwatch.classads.values import flag, job_id, stated_text, whole
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import ON_A_SLOT, UNMANAGED_UNIVERSES, JobAd, Status
from condorwatch.core.model.limits import MOST_AUTOCLUSTERS, MOST_FETCHED, MOST_HELD, MOST_MATCHED, Limit, Share
from condorwatch.core.model.match import Match
from condorwatch.core.model.snapshot import PoolFacts, Snapshot, Submission, Waiting
from condorwatch.pool import daemons
from condorwatch.pool.constraints import any_of, one_of, these_jobs
from condorwatch.pool.errors import CollectorDown
from condorwatch.pool.quarantine import JobCulprit, Quarantine
from condorwatch.pool.queue import arrivals, autoclusters, offers
from condorwatch.pool.queue.autoclusters import Group
from condorwatch.pool.queue.blocked import Blockages
from condorwatch.pool.queue.dags import read_dags
from condorwatch.pool.queue.held_roll import call_held
from condorwatch.pool.queue.job_ads import JobReader, SitePolicy, logs_of, wants_mail
from condorwatch.pool.queue.programs import programs
from condorwatch.pool.queue.progress import claimed_slots, with_progress
from condorwatch.pool.queue.query import QueueQuery, RuleNeeds
from condorwatch.pool.queue.selectors import try_selectors
from condorwatch.pool.queue.standings import standings
from condorwatch.pool.slots.absent import call_roll
from condorwatch.pool.slots.cache import SlotCache
from condorwatch.pool.slots.preemption import preemption_policy
from condorwatch.worker import Problem, working_on

T = TypeVar("T")
READ_AT_ONCE = 250
CONSIDERED_LATELY = 120
MAX_UNBLOCKED = 20  # autoclusters whose further jobs are listed in one sweep, at a query each
_USES_SIBLINGS = re.compile("CondorwatchSibling", re.IGNORECASE)
_VACATED_AT = "(NumVacates ?: 0) > 1 ? EnteredCurrentStatus : LastVacateTime"
_TOTALS = {Status.IDLE: "Idle", Status.RUNNING: "Running", Status.HELD: "Held", Status.SUSPENDED: "Suspended"}


class QueueReader:
    """Answers one question."""

    def __init__(self, query: QueueQuery, settings: daemons.ScheddSettings, slots: SlotCache) -> None:
        self._query = query
        self._settings = settings
        self._slots = slots
        self._flocks = bool(settings.get("FLOCK_TO"))
        self._reader = JobReader(query, SitePolicy.of(settings))
        self._quarantine = Quarantine(query.skip)
        self._started = time.time()
        self._query_seconds_before = daemons.query_seconds
        self._ads: dict[JobId, JobAd] = {}
        self._present: set[JobId] = set()
        self._to_match: list[JobId] = []
        self._running: dict[JobId, ClassAd] = {}
        self._beside_free_slot: dict[JobId, ClassAd] = {}
        self._undated: set[JobId] = set()
        self._share = Share()
        self._unmatched: set[JobId] = set()
        self._unjudged: set[JobId] = set()
        self._limits: dict[Limit, int] = {}
        self._warnings: list[str] = []
        self._collector_failed = False

    def look_up(self) -> Snapshot:
        jobs = self._query.jobs
        self._fetch(these_jobs(jobs), limit=len(jobs))
        if self._query.thorough:
            self._watch_progress()
            self._match([])
        return self._snapshot()

    def sweep(self) -> Snapshot:
        query = self._query
        totals = daemons.totals()
        jobs = {status: whole(totals, name) or 0 for status, name in _TOTALS.items()}
        running = whole(totals, "AllusersRunning") or jobs[Status.RUNNING]  # with --mine, others' jobs too
        wanted, held = any_of(self._wanted()), None
        if jobs[Status.HELD] > MOST_HELD:
            is_steady = jobs[Status.HELD] == query.held_total and not query.census
            held = call_held(wanted, query.held_since, query.held_before, jobs[Status.HELD], is_steady)
            wanted = f"JobStatus != 5 && ({wanted})"
        self._fetch_in_turn(f"{these_jobs(query.jobs)} || {wanted}")
        self._watch_progress()
        self._remember_machines()
        waiting: dict[JobId, Waiting] | None = {} if query.judge_idle else None
        if query.judge_idle:
            self._limits |= {Limit.AUTOCLUSTERS: 0, Limit.UNSORTED_JOBS: 0, Limit.UNMATCHABLE_JOBS: 0}
        if query.judge_idle and jobs[Status.IDLE] and query.needs.idle_for is not None:
            waiting = self._judge_idle_jobs()
        else:
            self._match([])
        pool, clusters = self._pool_facts(jobs, waiting or {}, running), self._submissions()
        selectors = try_selectors(query.needs, query.known_selectors) if query.census else {}
        if held or self._share.parts > 1:
            pool = replace(pool, site_rule_jobs=site_rule_jobs(query.needs))
        return replace(
            self._snapshot(),
            pool=pool,
            held=held,
            share=self._share,
            unmatched=frozenset(self._unmatched),
            unjudged=frozenset(self._unjudged),
            limits=self._limits,
            waiting=waiting,
            submissions=clusters,
            is_census=query.census,
            selectors=selectors,
            dags=read_dags() if query.census and query.needs.dags else None,
        )

    def _fetch_in_turn(self, wanted: str) -> None:
        ads = daemons.query(wanted, self._reader.projection, MOST_FETCHED + 1)
        self._limits[Limit.SELECTED_JOBS] = 0
        if len(ads) > MOST_FETCHED:
            ads.clear()
            selected = whole(daemons.totals(wanted), "Jobs") or 1
            parts = ceil(selected / MOST_FETCHED) | 1  # ids can all be even
            self._share = Share(self._query.turn % parts, parts)
            ads = daemons.query(f"{self._share.constraint} && ({wanted})", self._reader.projection)
            self._limits[Limit.SELECTED_JOBS] = max(0, selected - len(ads))
        self._read_all(ads)

    def _remember_machines(self) -> None:
        if self._slots.state_dir and self._query.needs.remember_machines:
            try:
                call_roll(self._slots.state_dir, self._query.needs.remember_machines)
            except Problem as problem:
                self._warn(problem)

    def _warn(self, problem: Problem) -> None:
        self._warnings.append(str(problem))
        self._collector_failed |= isinstance(problem, CollectorDown)

    def _wanted(self) -> list[str]:
        query = self._query
        wanted = list(query.needs.fetch_if_run)
        if query.vacated_since is not None:
            wanted.append(f"({_VACATED_AT}) >= {query.vacated_since:.0f}")
        # Most of a large queue is idle and has never run. One cheap test spares the schedd the rest for those.
        wanted = [f"(JobStatus != 1 || NumShadowStarts isnt undefined) && ({any_of(wanted)})", *query.needs.fetch]
        for rule in query.needs.site_rules.values():
            wanted.append(rule.constraint)  # jobs with interruptions are asked for by id
            if _USES_SIBLINGS.search(rule.when):
                wanted.append(f"JobStatus == 2 && {one_of('ClusterId', dict.fromkeys(query.siblings, ''))}")
        return wanted

    def _snapshot(self) -> Snapshot:
        return Snapshot(
            observed_at=self._started,
            ads=tuple(ad for job, ad in self._ads.items() if job not in self._unmatched),
            gone=tuple(job for job in self._query.jobs if job not in self._present and self._share.has(job)),
            warnings=tuple(dict.fromkeys(self._warnings)),
            collector_failed=self._collector_failed,
            schedd_seconds=daemons.query_seconds - self._query_seconds_before,
        )

    def _fetch(self, constraint: str, limit: int) -> None:
        self._read_all(daemons.query(constraint, self._reader.projection, limit))

    def _read_all(self, ads: list[ClassAd]) -> None:
        """Frees them as it goes, since they take several times the room of what is kept of them."""
        while ads:
            for ad in ads[:READ_AT_ONCE]:
                self._read(ad)
            del ads[:READ_AT_ONCE]
            heap.trim()

    def _read(self, ad: ClassAd) -> None:
        job, owner = job_id(ad), stated_text(ad, "Owner")
        self._present.add(job)
        if job in self._ads or self._quarantine.covers(job, owner):
            return
        with working_on(JobCulprit(job, owner)):
            try:
                self._ads[job] = read = self._reader.read(ad, self._started)
            except Exception as error:
                self._warnings.append(f"the ad of job {job} cannot be read ({error}), so it is not judged")
                return
            if arrivals.is_undated(ad, read):
                self._undated.add(job)
            if self._reader.wants_match(ad):
                self._to_match.append(job)
            if read.status in ON_A_SLOT and self._reader.wants_progress(ad):
                self._running[job] = ad

    def _watch_progress(self) -> None:
        try:
            slots = claimed_slots([self._ads[job] for job in self._running])
        except Problem as problem:
            self._warn(problem)
            slots = {}
        self._ads |= with_progress({job: (self._ads[job], ad) for job, ad in self._running.items()}, slots, self._query)

    def _match(self, leaders: Collection[JobId]) -> dict[JobId, Match]:
        """Matches the leaders, and the jobs that a rule wants matched. Slots can refer to any attribute of a job."""
        singles = set(_in_turn(sorted(self._to_match), MOST_MATCHED, self._query.turn // self._share.parts))
        self._unmatched = set(self._to_match) - singles - set(leaders)
        self._limits[Limit.MATCHED_JOBS] = len(self._unmatched)
        if not singles and not leaders:
            return {}
        try:
            slots, absent = self._slots.get()
        except Problem as problem:
            self._warn(problem)
            return {}
        matches = {}
        jobs = {*singles, *leaders}
        for ad in daemons.query(these_jobs(jobs), limit=len(jobs)):
            self._read(ad)
            if read := self._ads.get(job := job_id(ad)):
                known = self._query.from_logs.get(job)
                real_kb = read.rss_kb and max(read.rss_kb, (known and known.peak_rss_kb) or 0)
                with working_on(JobCulprit(job, read.owner)):
                    try:
                        match = slots.judge(ad, real_kb if read.status is Status.IDLE else None)
                        match = match and absent.added_to(match, ad)
                    except Exception as error:
                        self._warnings.append(f"job {job} cannot be matched against the slots ({error})")
                        continue
                if match:
                    matches[job] = match = replace(match, slots_come_and_go=True) if self._flocks else match
                    self._ads[job] = replace(read, match=match) if job in singles else read
                    if match.free:
                        self._beside_free_slot[job] = ad
                else:
                    self._ads[job] = replace(read, pool_is_empty=True)
        return matches

    def _judge_idle_jobs(self) -> dict[JobId, Waiting]:
        assert self._query.needs.idle_for is not None
        idle_since = self._started - self._query.needs.idle_for
        every = autoclusters.find_groups(idle_since)
        groups = _in_turn(every, MOST_AUTOCLUSTERS, self._query.idle_turn)
        matches = self._match([group.leader for group in groups])
        self._limits[Limit.AUTOCLUSTERS] = sum(group.size for group in every) - sum(group.size for group in groups)
        self._limits[Limit.UNSORTED_JOBS] = autoclusters.count_ungrouped(every, idle_since)
        self._unjudged = {group.leader for group in every}
        self._unjudged -= set() if self._collector_failed else {group.leader for group in groups}
        judged = [(group, matches[group.leader]) for group in groups if group.leader in matches]
        judged = [pair for pair in judged if self._ads[pair[0].leader].universe not in UNMANAGED_UNIVERSES]
        autoclusters.add_stamps([group for group, match in judged if match.free])
        # Every job that fits nowhere gets a finding of its own; the others need only their leader.
        hopeless = [group for group, match in judged if not match.fitting]
        autoclusters.add_members(hopeless, idle_since)
        self._limits[Limit.UNMATCHABLE_JOBS] = sum(max(0, one.size - 1 - len(one.members)) for one in hopeless)
        if unread := {job for group in hopeless for job in group.members} - self._present:
            self._fetch(these_jobs(unread), limit=len(unread))
        waiting = {job: entry for group, match in judged for job, entry in _waiting(group, match)}
        if beside_free_slot := [group for group, match in judged if match.free]:
            fit_nowhere = {group.autocluster for group in hopeless if group.autocluster is not None}
            self._add_obstacles(waiting, beside_free_slot, fit_nowhere, idle_since)
        arrivals.forget_departed(self._started)
        for job in self._undated & waiting.keys():
            waiting[job] = replace(waiting[job], first_seen=arrivals.first_seen(self._ads[job]))
        return waiting

    def _add_obstacles(
        self, waiting: dict[JobId, Waiting], groups: list[Group], fit_nowhere: set[int], idle_since: float
    ) -> None:
        leaders = [self._beside_free_slot[group.leader] for group in groups]
        try:
            known = standings(leaders, daemons.ask_collector, daemons.query)
        except CollectorDown as problem:
            self._warn(problem)
            waiting |= {group.leader: replace(waiting[group.leader], match=None) for group in groups}
            return
        # Most are considered in every cycle, which spares the schedd listing their owners' queues.
        lately = max(idle_since, self._started - CONSIDERED_LATELY)
        passed_by = {g.leader: ad for g, ad in zip(groups, leaders, strict=True) if (g.considered_at or 0) < lately}
        blockages = Blockages(list(passed_by.values()), offers.most_offered(self._settings), fit_nowhere)
        curable = []
        for group, ad in zip(groups, leaders, strict=True):
            blockage = blockages.of(ad, group.considered_at) if group.leader in passed_by else None
            waiting[group.leader] = replace(waiting[group.leader], standing=known[group.leader], blockage=blockage)
            if blockage and blockage.hopeless and group.size > 1 and group.autocluster is not None:
                curable.append((group, blockage.limit))
        for group, limit in curable[:MAX_UNBLOCKED]:
            self._add_blocked_members(waiting, group, blockages, limit, idle_since)

    def _add_blocked_members(
        self, waiting: dict[JobId, Waiting], group: Group, blockages: Blockages, limit: int, idle_since: float
    ) -> None:
        """Each job needs a cure of its own. Only a few get one at a time, or they would become the next blockage."""
        entry, projection = waiting[group.leader], [*self._reader.projection, *offers.ATTRIBUTES]
        follower = replace(entry, leads=False, leader=group.leader, unlisted=0)
        for ad in daemons.query(autoclusters.others_of(group, idle_since), projection, max(1, limit // 2 - 1)):
            self._read(ad)
            if job_id(ad) in self._ads and (blockage := blockages.of(ad, group.considered_at)):
                waiting[job_id(ad)] = replace(follower, blockage=blockage)
                entry = replace(entry, unlisted=max(0, entry.unlisted - 1))
        waiting[group.leader] = entry

    def _pool_facts(self, jobs: dict[Status, int], waiting: dict[JobId, Waiting], running: int) -> PoolFacts:
        facts = PoolFacts(observed_at=self._started, jobs=jobs)
        if self._query.with_preemption_policy:
            with suppress(Problem):
                facts = replace(facts, preemption_policy=preemption_policy())
        if not any(entry.match and entry.match.free for entry in waiting.values()):
            return facts
        try:
            schedd = daemons.own_schedd_ad()
        except Problem:
            schedd = None
        limit = whole(schedd, "MaxJobsRunning") if schedd else None
        is_full = schedd is None or flag(schedd, "CurbMatchmaking") or (limit is not None and running >= limit)
        return replace(
            facts, schedd_is_full=is_full, negotiator_asked=True, last_negotiation=daemons.last_negotiation()
        )

    def _submissions(self) -> tuple[Submission, ...]:
        query = self._query
        if query.census:
            return submissions("true", query.with_logs, query.known_programs)
        if query.submitted_since is not None:
            is_new = f"(JobMaterializeDate ?: QDate) >= {query.submitted_since:.0f}"
            return submissions(is_new, query.with_logs, query.known_programs)
        return ()


def site_rule_jobs(needs: RuleNeeds) -> dict[str, int]:
    """How many jobs each of the site's rules matches, as the schedd counts them."""
    rules = needs.site_rules.items()
    return {name: whole(daemons.totals(any_of([rule.constraint])), "Jobs") or 0 for name, rule in rules}


def submissions(constraint: str, with_logs: bool, known_programs: Collection[int] = ()) -> tuple[Submission, ...]:
    attributes = ["ClusterId", "Owner", "JobBatchName", *(["UserLog", "DAGManNodesLog"] if with_logs else [])]
    rows = daemons.query(constraint, [*attributes, "CondorwatchNotify", "CondorwatchProfile"], grouped=True)
    unknown = (row for row in rows if stated_text(row, "JobBatchName") and row["ClusterId"] not in known_programs)
    found = programs([JobId.parse(row["JobIds"].split()[0]) for row in unknown])
    return tuple(
        Submission(
            int(row["ClusterId"]),
            stated_text(row, "Owner") or "",
            stated_text(row, "JobBatchName"),
            logs_of(row),
            int(row["JobCount"]),
            found.get(int(row["ClusterId"])),
            wants_mail=wants_mail(row),
            has_profile="CondorwatchProfile" in row and repr(row.lookup("CondorwatchProfile")) != "undefined",
        )
        for row in rows
    )


def _waiting(group: Group, match: Match) -> Iterable[tuple[JobId, Waiting]]:
    members = [] if match.fitting else group.members
    entry = Waiting(
        match=match,
        considered_at=group.considered_at,
        rejection=group.rejection,
        matched_at=group.matched_at,
        alike=group.size,
    )
    yield group.leader, replace(entry, unlisted=max(0, group.size - 1 - len(members)))
    follower = replace(entry, leads=False, leader=group.leader)
    for job in members:
        yield job, follower


def _in_turn(items: list[T], most: int, turn: int) -> list[T]:
    """Past the limit, each turn serves another stretch."""
    start = turn % max(1, ceil(len(items) / most)) * most
    return items[start : start + most]
