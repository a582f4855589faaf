"""Asks the rules about the jobs that changed or whose deadline has come, and keeps the findings up to date."""

from collections import defaultdict
from dataclasses import replace
from math import inf

from condorwatch.core.deciding.alike_holds import HoldCounter
from condorwatch.core.deciding.batch_detector import BatchDetector
from condorwatch.core.deciding.deadlines import Deadlines
from condorwatch.core.deciding.site_conditions import time_conditions
from condorwatch.core.faults.classifier import is_by_policy
from condorwatch.core.model.cure import Cure
from condorwatch.core.model.events import JobId
from condorwatch.core.model.findings import MOST_JOBS_LISTED, Confidence, Cover, Finding, Sighting
from condorwatch.core.model.history import JobHistory
from condorwatch.core.model.job import Status
from condorwatch.core.model.subject import THE_POOL, Group, Subject, place
from condorwatch.core.model.units import MINUTE
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.policy.settings import RuleSettings, thresholds
from condorwatch.core.rules.batch_evidence import take_evidence
from condorwatch.core.rules.rule import JobRule, PoolRule, Rule
from condorwatch.core.rules.view import JobView, PoolView
from condorwatch.core.tracking.lifecycle import Lifecycle
from condorwatch.core.tracking.state import Case, State

# A pool rule reads all recent runs, so the more there are, the fewer times it is asked in one of its windows.
MOST_POOL_CHECKS = 200
FEWEST_POOL_CHECKS = 20
SMALL_POOL_RUNS = 500
RETRY_FAILED_RULE_AFTER = MINUTE


class Detector:
    def __init__(self, life: Lifecycle, policy: Policy, has_queue: bool) -> None:
        self._life = life
        self._state = life.state
        self._policy = policy
        self._has_queue = has_queue
        rules = [rule for rule in policy.rules.values() if has_queue or not rule.needs_queue]
        self._job_rules = {
            status: [rule for rule in rules if isinstance(rule, JobRule) and status in rule.statuses]
            for status in (None, *Status)
        }
        self._asks_about_any_job = any(
            isinstance(rule, JobRule) and not (rule.needs_trouble or rule.needs_queue) for rule in rules
        )
        self._attributes = {
            rule.name: {name for need in policy.needs(rule.name) for name in need.attributes} for rule in rules
        }
        self.on_idle_jobs = {r.name for r in rules if any(need.idle_for is not None for need in policy.needs(r.name))}
        self._holds = HoldCounter(life.state, policy)
        self._custom_rules = [rule.name for rule in rules if rule.is_custom]
        self._pool_rules = [r for r in rules if isinstance(r, PoolRule) and policy.settings[r.name].enabled]
        self._pool_due = {rule.name: -inf for rule in self._pool_rules}
        self._pool_checked = dict(self._pool_due)
        self._pool_news: object = None
        self._affected: dict[str, dict[JobId, Sighting]] = {}
        self._wakes = Deadlines[JobId]()
        self.sightings: dict[str, dict[Subject, Sighting]] = defaultdict(dict)  # of open cases, by rule
        self.changed: set[tuple[Subject, str]] = set()  # cases that the decider has yet to see
        self.covers: dict[str, list[Cover]] = {}  # by the pool rule whose findings they are
        self.batches = BatchDetector(life, policy, has_queue, self._see, self._close)
        self._close_orphans()

    def _close_orphans(self) -> None:
        """Findings about a machine or the pool whose rule is now off."""
        for subject in sorted(self._state.pool_subjects):
            for name, case in self._state.cases[subject].items():
                if name not in self._pool_due and case.finding:
                    self._close(subject, name, case, case.finding.time)

    def next_deadline(self) -> float:
        of_jobs = min(self._wakes.earliest, self._state.backlog.next_wake)
        return min(of_jobs, self.batches.next_deadline(), min(self._pool_due.values(), default=inf))

    def flush_pool_rules(self) -> None:
        self._pool_due = dict.fromkeys(self._pool_due, -inf)

    def detect(self, now: float) -> None:
        self._check_pool(now)
        to_check = self._state.to_check
        if self._wakes.earliest <= now:
            to_check.update(self._wakes.take_due(now))
        if to_check:
            later = set(filter(self._state.is_unread, to_check)) if self._state.unread_owners else set()
            self._state.to_check = later
            to_check -= later
            jobs = sorted(to_check)
            to_check.clear()  # after a start it has every job, and takes several times the room of the list
            for job in jobs:
                self._check_job(job, now)
        if self._state.backlog.groups or self._state.backlog.recounted or self._state.backlog.next_wake <= now:
            self._state.backlog.wake(now)
            for job in sorted(self._holds.speakers_with_news()):
                self._check_job(job, now)
        self.batches.detect(now)

    def check_if_due(self, job: JobId, now: float) -> None:
        if job in self._state.to_check:
            self._state.to_check.remove(job)
            self._check_job(job, now)

    def _check_job(self, job: JobId, now: float) -> None:
        state = self._state
        history = state.histories.get(job)
        if history and self.batches.is_on:
            take_evidence(self._life.batches, state, history, now)
            if self._has_queue and history.submitted == history.status_since and state.status(history) is Status.IDLE:
                self.batches.note_arrival(history)
        if history is None or (history.finished and not (history.removal and is_by_policy(history.removal))):
            self._wakes.cancel(job)
            for sightings in self.sightings.values():
                sightings.pop(job, None)
            return
        is_troubled = history.runs or history.failed_starts or history.holds or job in state.cases or job in state.ads
        if history.finished:
            for name, sightings in self.sightings.items():
                if name not in state.cases.get(job, ()):
                    sightings.pop(job, None)
        elif not (is_troubled or self._asks_about_any_job or self._affected) or self._waits_in_backlog(history):
            return
        elif self._has_queue and history.global_id and job in state.cases and job not in state.ads:
            # After a restart only its ad can tell which settings its cases are under.
            state.to_look_up.setdefault(job, False)
            return
        view = JobView(state, history, now)
        if self._custom_rules:
            time_conditions(state, history, self._custom_rules)
        policy = self._policy.for_job(state.owner(job), state.ads.get(job))
        settings, view.profile_trouble = policy.settings, policy.profile_trouble
        cases = state.cases.get(job, {})
        found: dict[str, Sighting] = {}
        failed = []
        unjudged = self.on_idle_jobs if job in state.unjudged and view.status is Status.IDLE else ()
        for rule in self._job_rules[view.status]:
            if settings[rule.name].enabled and rule.name not in unjudged:
                view.case, view.declared = cases.get(rule.name), self._attributes[rule.name]
                try:
                    if sighting := rule.check(view, settings[rule.name]):
                        found[rule.name] = sighting
                except Exception as error:
                    failed.append(rule.name)
                    state.news.rule_errors.append((rule.name, job, repr(error)))
        for name, affected in self._affected.items():
            if job in affected and settings[name].enabled and not history.finished:
                found[name] = affected[job]
        if view.status is Status.HELD and (owed := self.batches.take_back(view)):
            faults = {sighting.fault for name, sighting in owed.items() if policy.lets_act(self._policy.rules[name])}
            found = {name: one for name, one in found.items() if one.fault not in faults} | (owed if faults else {})
        if view.ad and view.status is Status.HELD and self._holds.counts(history.job, view.ad, found, policy):
            state.backlog.wake_at(history.job, view.wake_at)
            self._wakes.cancel(job)
            return
        if others := state.backlog.counted_in(job):
            found = {name: replace(one, stands_for=one.stands_for + others) for name, one in found.items()}
        for name, sighting in found.items():
            self._see(job, self._policy.rules[name], sighting, now)
        for name, case in list(cases.items()):
            if name in found or name in unjudged or case.opened_at is None:
                continue
            if name in failed:
                self._doubt(name, job)
            elif case.held_at is not None and name in settings:
                self._keep_held(view, self._policy.rules[name], settings[name], case)
            else:
                self._close(job, name, case, now)
        self._wakes.book(job, view.wake_at)

    def _waits_in_backlog(self, history: JobHistory) -> bool:
        """A held job whose ad is not kept has it read again before it is judged."""
        state, backlog, job = self._state, self._state.backlog, history.job
        if self._has_queue and state.pool is None and history.status is Status.HELD and job not in state.cases:
            return history.global_id is not None and job not in state.ads  # it may have been counted before a restart
        if not (backlog.is_kept or backlog.groups):
            return False
        if state.status(history) is not Status.HELD:
            backlog.drop(job, state.owner(job))
        elif not ((ad := state.ads.get(job)) and ad.current):
            if not backlog.is_counted(job):
                backlog.leave_group(job)
            if job in backlog.groups or backlog.has(job, state.owner(job)):
                backlog.unread[job] = None
        return job in backlog.unread and job not in state.cases

    def _doubt(self, rule: str, subject: Subject) -> None:
        """A rule that raises has not said that the fault is gone, nor that it is still there."""
        if sighting := self.sightings[rule].get(subject):
            self.sightings[rule][subject] = replace(sighting, confirmed=False)

    def _keep_held(self, view: JobView, rule: Rule, settings: RuleSettings, case: Case) -> None:
        """A job under our hold still needs a person, so its finding stays."""
        job, finding = view.history.job, case.finding
        sighting = self.sightings[rule.name].get(job)
        if finding:
            sighting = Sighting(
                summary=finding.summary,
                cause=finding.cause,
                circumstance=case.circumstance,
                fault=finding.fault,
                evidence_at=case.evidence_at or 0,
            )
        if sighting is None:
            return
        cured = rule.is_cured(view) if isinstance(rule, JobRule) and rule.is_cured else False
        # The rule cannot be asked about a held job, so its later steps rest on the settings that it was held under.
        stands = cured is False and case.held_under in (None, thresholds(settings))
        summary = "The reason for its hold has passed." if cured else sighting.summary
        self.sightings[rule.name][job] = replace(sighting, confirmed=stands, cured=bool(cured), summary=summary)
        self.changed.add((job, rule.name))

    def _check_pool(self, now: float) -> None:
        state = self._state
        news = (state.troubles_seen, state.pool)
        has_news, self._pool_news = news != self._pool_news, news
        if not has_news and min(self._pool_due.values(), default=inf) > now:
            return
        checks = MOST_POOL_CHECKS / min(
            max(len(state.recent) / SMALL_POOL_RUNS, 1), MOST_POOL_CHECKS / FEWEST_POOL_CHECKS
        )
        for rule in self._pool_rules:
            settings = self._policy.settings[rule.name]
            rest = getattr(settings, "window", 0) / checks
            if has_news:
                earliest = min(self._pool_checked[rule.name], now) + rest
                self._pool_due[rule.name] = min(self._pool_due[rule.name], max(now, earliest))
            if self._pool_due[rule.name] > now:
                continue
            view, self._pool_checked[rule.name] = PoolView(state, now), now
            try:
                found = {sighting.group or place(sighting.machine): sighting for sighting in rule.check(view, settings)}
            except Exception as error:
                state.news.rule_errors.append((rule.name, THE_POOL, repr(error)))
                self._pool_due[rule.name] = now + RETRY_FAILED_RULE_AFTER
                self._doubt_pool_rule(rule)
            else:
                self._pool_due[rule.name] = max(view.wake_at, now + rest)
                self._take_pool_sightings(rule, found, now)

    def _doubt_pool_rule(self, rule: PoolRule) -> None:
        """Its findings stay, and what it could have shielded is shielded."""
        for subject in self.sightings[rule.name]:
            self._doubt(rule.name, subject)
        affected = self._affected.get(rule.name, {})
        affected |= {job: replace(sighting, confirmed=False) for job, sighting in affected.items()}
        if rule.may_cover:
            self.covers[rule.name] = [rule.may_cover]

    def _take_pool_sightings(self, rule: PoolRule, found: dict[Group, Sighting], now: float) -> None:
        for subject, sighting in found.items():
            self._see(subject, rule, sighting, now)
        for subject, case in self._state.pool_cases(rule.name):
            if subject not in found:
                self._close(subject, rule.name, case, now)
        self.covers[rule.name] = [sighting.covers for sighting in found.values() if sighting.covers]
        if any(variant.touches_jobs for variant in self._policy.variants(rule.name)):
            affected = {job: sighting for sighting in found.values() for job in sighting.affects}
            self._state.to_check.update(affected, self._affected.get(rule.name, ()))
            self._affected[rule.name] = affected

    def _see(self, subject: Subject, rule: Rule, sighting: Sighting, now: float) -> None:
        state, case = self._state, self._state.case(subject, rule.name)
        self.sightings[rule.name][subject] = sighting
        self.changed.add((subject, rule.name))
        if case.opened_at is None:
            case.opened_at = now
            state.news.subjects.add(subject)
        job = subject if isinstance(subject, JobId) else None
        if job and isinstance(rule, PoolRule):
            return  # the machine's finding speaks for the jobs that it affects
        waiting = state.waiting.get(job) if job and rule.name in self.on_idle_jobs else None
        leader = waiting.leader if waiting else None
        if case.circumstance != sighting.circumstance or case.leader != leader:
            case.circumstance, case.leader = sighting.circumstance, leader
            state.news.subjects.add(subject)
        if case.finding is None:
            state.memory.findings_raised += 1
            case.finding = Finding(id=state.memory.findings_raised, rule=rule.name, job=job, time=now)
            state.news.opened.append(case.finding)
        if _update(case.finding, sighting, state):
            state.news.findings[case.finding.id] = case.finding
            state.news.subjects.add(subject)

    def _close(self, subject: Subject, rule: str, case: Case, now: float) -> None:
        self._life.close_finding(case, now)
        self.sightings[rule].pop(subject, None)
        if not case.touched_job:
            # A warning given for an earlier fault is no warning for the next.
            case.step, case.stepped_at = 0, None
        self._state.news.subjects.add(subject)


def _names(job: JobId, state: State) -> dict[str, object]:
    cluster, ad = state.clusters.get(job.cluster), state.ads.get(job)
    node = state.histories[job].dag_node or (ad and ad.dag_node)
    return {"owner": state.owner(job), "cluster": job.cluster, "batch": cluster and cluster.batch, "node": node}


def _update(finding: Finding, sighting: Sighting, state: State) -> bool:
    """Returns whether anything changed."""
    latest = {
        "owner": sighting.owner,
        "cluster": sighting.cluster,
        "batch": sighting.batch,
        "node": sighting.node,
        "jobs": sighting.jobs[:MOST_JOBS_LISTED],
        "fault": sighting.fault,
        "cure": sighting.cure or (Cure.of_edits(sighting.repair) if sighting.repair else None),
        "machine": sighting.machine,
        "group": sighting.group,
        "confidence": Confidence.CONFIRMED if sighting.confirmed else Confidence.SUSPECTED,
        "summary": sighting.summary,
        "cause": sighting.cause,
        "evidence": dict(sighting.evidence),
        "stands_for": sighting.stands_for,
    } | (_names(finding.job, state) if finding.job else {})
    changed = {name: value for name, value in latest.items() if getattr(finding, name) != value}
    for name, value in changed.items():
        setattr(finding, name, value)
    return bool(changed)
