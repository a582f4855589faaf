"""Which held jobs get findings of their own. In a large backlog a few speak for all that are like them."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from itertools import islice

from condorwatch.core.model.events import JobId
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import JobAd, Status
from condorwatch.core.model.limits import MOST_HELD
from condorwatch.core.model.order import Withheld
from condorwatch.core.policy.overrides import JobPolicy, Policy
from condorwatch.core.tracking.backlog import AlikeHolds, Told
from condorwatch.core.tracking.state import State

SPEAKERS = 5
GROUPS_PER_OWNER = 100  # past these an owner's clusters are not told apart, and past twice as many nor are batches
CALLED_UP = 100
# The next alike job would only wait for the same thing.
WAITS = (Withheld.PAUSED, Withheld.STALE, Withheld.COVERED, Withheld.BREAKER, Withheld.BUDGET, Withheld.TRIAL)


class HoldCounter:
    def __init__(self, state: State, policy: Policy) -> None:
        self._state, self._backlog, self._policy = state, state.backlog, policy
        self._groups: dict[Hashable, AlikeHolds] = {group.key: group for group in self._backlog.groups.values()}
        self._groups_of = Counter(group.owner for group in self._groups.values())
        self._is_full: dict[AlikeHolds, bool] = {}
        self._acknowledged: set[JobId] = set()
        self._promoted: list[tuple[JobId, AlikeHolds, Mapping[str, Sighting], JobPolicy]] = []

    def counts(self, job: JobId, ad: JobAd, found: Mapping[str, Sighting], policy: JobPolicy) -> bool:
        """Whether the held job is only counted. If so its ad is dropped, and asked for again when it is needed."""
        state, group = self._state, self._group(ad, found, policy)
        is_own = job in group.own or any(case.is_active for case in state.cases.get(job, {}).values())
        is_own = is_own or self._backlog.own < MOST_HELD or job in self._acknowledged or not self._has_speakers(group)
        self._note_told(group, job)
        if is_own and found and self._was_counted(job, group):
            self._promoted.append((job, group, found, policy))
        self._backlog.join_group(job, group, is_own)
        if not is_own:
            del state.ads[job]
            if (history := state.histories[job]).status is Status.IDLE:  # no log tells of a hold at submit
                history.status, history.status_since = Status.HELD, ad.entered_status
                state.news.subjects.add(job)
            history.shrink()
        return not is_own

    def speakers_with_news(self) -> Iterator[JobId]:
        """Call it after each round of `counts`. It also has counted jobs read again where their group needs them."""
        backlog, self._is_full = self._backlog, {}
        while self._promoted:
            self._inherit(*self._promoted.pop())
        yield from self._single_out_acknowledged()
        recounted, backlog.recounted = backlog.recounted, set()
        for group in recounted:
            if group.speaker:
                yield group.speaker
            elif not group.counted and self._groups.get(group.key) is group:
                del self._groups[group.key]
                self._groups_of[group.owner] -= 1
        for group in self._groups.values():
            if group.counted and group.speaker:
                self._note_told(group, group.speaker)
            if group.counted and (group.may_be_acted_on or group in recounted) and not self._has_speakers(group):
                called = islice(reversed(group.counted), CALLED_UP if group.may_be_acted_on else SPEAKERS)
                backlog.unread |= dict.fromkeys(called)

    def _note_told(self, group: AlikeHolds, speaker: JobId) -> None:
        for name, case in self._state.cases.get(speaker, {}).items():
            if case.finding and case.finding.stands_for > 1:
                group.told[name] = Told(case.finding.id, case.ladder, case.step, case.stepped_at, case.rehearsed)

    def _was_counted(self, job: JobId, group: AlikeHolds) -> bool:
        state = self._state
        if job in self._backlog.groups:
            return job in group.counted
        return job not in state.cases and state.histories[job].noticed_at < state.started_at  # before a restart

    def _inherit(self, job: JobId, group: AlikeHolds, found: Mapping[str, Sighting], policy: JobPolicy) -> None:
        """Its owner has heard of it through the group's speaker, and is not told again."""
        for name, told in group.told.items():
            if name in found and (case := self._state.cases.get(job, {}).get(name)) and case.finding:
                self._backlog.heirs[case.finding.id] = told.finding
                # A warning of an action must name the job.
                if found[name].evidence_at <= (told.stepped_at or 0) and not policy.settings[name].touches_jobs:
                    _, case.ladder, case.step, case.stepped_at, case.rehearsed = told

    def _single_out_acknowledged(self) -> Iterator[JobId]:
        """An acknowledgement of one job silences that job, and no other. Yields those that stop speaking."""
        backlog, self._acknowledged = self._backlog, {ack.job for ack in self._state.acks if ack.job}
        for job in self._acknowledged & backlog.groups.keys():
            group = backlog.groups[job]
            if job in group.counted:
                backlog.unread[job] = None
            elif job == group.speaker and (others := [one for one in group.own if one not in self._acknowledged]):
                group.own = dict.fromkeys(others) | group.own
                backlog.recounted.add(group)
                yield job

    def _has_speakers(self, group: AlikeHolds) -> bool:
        """A job that may be acted on is only left waiting behind others that wait too."""
        if not group.may_be_acted_on:
            return len(group.own) >= SPEAKERS
        if group not in self._is_full:
            cases = (self._state.cases.get(job, {}).values() for job in reversed(group.own))
            waiting = (True for some in cases if any(case.withheld in WAITS for case in some))
            self._is_full[group] = len(list(islice(waiting, SPEAKERS))) == SPEAKERS
        return self._is_full[group]

    def _group(self, ad: JobAd, found: Mapping[str, Sighting], policy: JobPolicy) -> AlikeHolds:
        acting = frozenset(name for name, sighting in found.items() if self._may_act(name, sighting, ad, policy))
        said = frozenset((name, one.cause, one.circumstance, one.confirmed) for name, one in found.items())
        of_any_batch = (ad.owner, said, acting, ad.groups, ad.satisfied, ad.ignore, ad.profile, ad.wants_mail)
        keys = [(ad.job.cluster, *of_any_batch), (ad.batch or ad.job.cluster, *of_any_batch), of_any_batch]
        too_fine = min(self._groups_of[ad.owner] // GROUPS_PER_OWNER, 2)
        key = next((key for key in keys[:too_fine] if key in self._groups), keys[too_fine])
        if key not in self._groups:
            self._groups[key] = AlikeHolds(key, ad.owner, bool(found), bool(acting))
            self._groups_of[ad.owner] += 1
        return self._groups[key]

    def _may_act(self, name: str, sighting: Sighting, ad: JobAd, policy: JobPolicy) -> bool:
        if not (sighting.confirmed and policy.lets_act(self._policy.rules[name])):
            return False
        settings, enforced_at = policy.settings[name], self._state.memory.in_force.get(name, ("", 0))[1]
        is_old = ad.entered_status < int(enforced_at) and not settings.old_holds
        actions = (step.action for step in settings.steps if step.action.touches_job and step.action in policy.allow)
        return any(action.can_help(sighting) and not (is_old and action.ends_hold) for action in actions)
