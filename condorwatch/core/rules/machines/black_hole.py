"""A machine or a slot fails job after job, while such jobs do better elsewhere."""

from collections.abc import Collection, Iterator
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice, takewhile, tee
from math import inf
from operator import sub
from statistics import fmean

from condorwatch.core.actions import AVOID_MACHINE
from condorwatch.core.faults.exits import exit_words
from condorwatch.core.faults.wording import quoted
from condorwatch.core.model.events import JobId
from condorwatch.core.model.faults import Fault
from condorwatch.core.model.findings import Confidence, Finding, Sighting
from condorwatch.core.model.history import END, JobHistory, Run
from condorwatch.core.model.job import Status
from condorwatch.core.model.units import MINUTE, Interval, PerJobCount
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.cures import keep_off
from condorwatch.core.rules.rule import PoolRule
from condorwatch.core.rules.view import PoolView
from condorwatch.core.text.formatting import counted, iso_time
from condorwatch.core.tracking.digest import digest
from condorwatch.core.tracking.placements import Family, Place, has_failed
from condorwatch.core.tracking.places import parent_slot

NAME = "black_hole"
# A machine that gets no more jobs is no better for it, so its finding outlives the window by this factor.
REMEMBERED_WINDOWS = 12
# The likelihood of so many failures in a row, were the place as good as the others.
BY_CHANCE = 1e-4
BY_CHANCE_ONCE_FOUND = 0.1  # so that a finding does not come and go
_OF_RUNS = (Fault.EXIT_CODE, Fault.SIGNAL, None)
LOOKS_PER_WINDOW = 30  # at a suspect whose jobs have yet to show how they do elsewhere
SUSPECTS_PER_LOOK = 4
PLACES_COMPARED = 20
NEXT_IN_LINE = 200
# A broken script takes longer to fail on a slow machine, so a run counts as good after this many `short_run`.
OUTLASTS = 10


@dataclass(frozen=True)
class Settings(RuleSettings):
    count: PerJobCount = 10
    window: Interval = 30 * MINUTE
    min_jobs: PerJobCount = 3
    short_run: Interval = MINUTE


@dataclass(frozen=True)
class _Hole:
    failures: list[Run]
    jobs: list[JobId]
    good_elsewhere: int
    confirmed: bool


_Record = tuple[str, str, int, int, bool]  # a slot, its machine, good runs, bad runs, and whether one succeeded


def check(pool: PoolView, settings: Settings) -> list[Sighting]:
    placements = pool.state.placements
    opened = {machine.name: case.finding for machine, case in pool.state.pool_cases(NAME) if case.finding}
    machines = sorted({*opened, *_suspects(pool, settings)})
    if not machines:
        return []
    judges = [_Judge(pool, settings, starts_only) for starts_only in (False, True)]

    def hole(name: str) -> _Hole | None:
        by_chance = BY_CHANCE_ONCE_FOUND if name.rpartition("@")[2] in opened else BY_CHANCE
        return next(filter(None, (judge.hole(name, by_chance) for judge in judges)), None)

    found = []
    for machine in machines:
        whole, place, finding = hole(machine), placements.places.get(machine), opened.get(machine)
        holes = [whole] if whole else list(filter(None, map(hole, place.failing_slots if place else ())))
        if holes:
            found.append(_sighting(pool, machine, holes, finding, settings))
        elif finding and (remembered := _remembered(pool, finding, judges[finding.fault not in _OF_RUNS], settings)):
            found.append(remembered)
    # No job is steered past a machine that an admin has acknowledged, not even along with the others.
    known = [one for one in found if one.machine in opened and pool.state.acks.silencing(opened[one.machine])]
    return [*(replace(one, affects=frozenset()) for one in known), *_together([s for s in found if s not in known])]


def _suspects(pool: PoolView, settings: Settings) -> list[str]:
    """When a broken cluster makes every machine a suspect, they take turns."""
    placements, since = pool.state.placements, pool.now - settings.window
    lately = list(takewhile(lambda machine: placements.failed_at[machine] > since, reversed(placements.failed_at)))
    if not lately:
        return []
    # The first is scattered, so that no rhythm of looks always misses the same machine.
    first = hash((pool.now, len(lately))) % len(lately)
    in_turn = (machine for machine in lately[first:] + lately[:first] if placements.worst_at(machine) >= settings.count)
    suspects = list(islice(in_turn, SUSPECTS_PER_LOOK))
    if len(suspects) == SUSPECTS_PER_LOOK:
        pool.waited(pool.now, settings.window / LOOKS_PER_WINDOW)
    return suspects


class _Judge:
    """With `starts_only` every run that starts went well, so that a job's own errors do not hide a machine's."""

    def __init__(self, pool: PoolView, settings: Settings, starts_only: bool) -> None:
        self._starts_only = starts_only
        self._pool = pool
        self._state = pool.state
        self._settings = settings
        self._read: dict[Family, Iterator[_Record]] = {}

    def hole(self, name: str, by_chance: float) -> _Hole | None:
        """`name` is a machine's or a slot's."""
        settings, place = self._settings, self._state.placements.places.get(name)
        fewest_jobs = min(settings.min_jobs, settings.count)
        if place is None or len(place.failures or ()) < settings.count or len(place.last_failure_of) < fewest_jobs:
            return None
        # Jobs that fail at once get through many starts on one slot. It is a fair slot if it then runs a good job.
        memory = REMEMBERED_WINDOWS * settings.window
        since = max(self.last_good(name), self._pool.now - memory)
        failures = self._failures(place.failures or (), since)
        ends = list(map(END, failures))
        if min(map(sub, ends[settings.count - 1 :], ends), default=inf) > settings.window:
            return None
        jobs = self._victims(place, since)
        if len(jobs) < fewest_jobs:
            return None
        self._pool.waited(self._pool.now, settings.window / LOOKS_PER_WINDOW)

        latest = {job.cluster: job for job in jobs[: -PLACES_COMPARED - 1 : -1]}.values()
        families = dict.fromkeys(chain.from_iterable(map(self._state.families, latest)))
        owners = [family for family in families if family[0] == "owner"]
        shares, good, succeeded = self._elsewhere([family for family in families if family not in owners], name)
        confirmed = bool(shares) or len(owners) > 1
        if not shares and len({job.cluster for job in jobs}) >= settings.min_jobs:
            # Jobs submitted one by one have no siblings. Their owner's other jobs may or may not be like them.
            shares, good, succeeded = self._elsewhere(owners, name)
        if not good or fmean(shares) ** len(failures) > by_chance:
            return None
        return _Hole(failures, jobs, good, confirmed and succeeded)

    def last_good(self, name: str) -> float:
        place = self._state.placements.places.get(name)
        runs = reversed(place.starts) if place else ()
        return next((run.start or 0 for run in runs if self._went_well(run, self._settings.short_run)), 0)

    def _elsewhere(self, families: list[Family], name: str) -> tuple[list[float], int, bool]:
        """The share of these jobs' runs that fail at each other place, how many went well, and whether one succeeded.

        Each place counts once, or a second black hole would outweigh the rest by its sheer appetite.
        """
        counts: dict[str, tuple[int, int]] = {}
        home, succeeded = name.rpartition("@")[2], self._starts_only
        for slot, machine, good, bad, has_succeeded in chain.from_iterable(map(self._records, families)):
            if name != slot and name != machine:
                place, succeeded = slot if machine == home else machine, succeeded or has_succeeded
                known = counts.get(place)
                counts[place] = (known[0] + good, known[1] + bad) if known else (good, bad)
                if not known and len(counts) == PLACES_COMPARED:
                    break
        return (
            [bad / (good + bad) for good, bad in counts.values()],
            sum(good for good, _ in counts.values()),
            succeeded,
        )

    def _records(self, family: Family) -> Iterator[_Record]:
        """The latest first. Every suspect is compared with them, so they are read once, and only as far as needed."""
        if family not in self._read:
            (self._read[family],) = tee(self._read_records(family), 1)
        return copy(self._read[family])

    def _read_records(self, family: Family) -> Iterator[_Record]:
        placements, long_enough = self._state.placements, OUTLASTS * self._settings.short_run
        for slot, latest in reversed(placements.families.get(family, {}).items()):
            machine, good, bad, failed, others, has_succeeded = latest.fared(placements.revision)
            if not self._starts_only:
                good, bad = 0, failed
                for run in others:
                    good += self._went_well(run, long_enough)
            if good or bad:
                yield slot, machine or slot, good, bad, has_succeeded

    def _failures(self, every: Collection[Run], since: float) -> list[Run]:
        """Those that came in a row after `since`, and that count."""
        if min(map(END, every)) <= since:
            every = list(takewhile(lambda run: run.ended_at > since, reversed(list(every))))[::-1]
        if self._starts_only:
            return [run for run in every if run.start is None]
        short = self._settings.short_run
        return [run for run in every if run.start is None or (run.end or 0) - run.start < short]

    def _victims(self, place: Place, since: float) -> list[JobId]:
        short = -inf if self._starts_only else self._settings.short_run
        return [
            job
            for job, run in place.last_failure_of.items()
            if (end := run.end or 0) > since and (run.start is None or end - run.start < short)
        ]

    def _went_well(self, run: Run, long_enough: float) -> bool:
        if self._starts_only:
            return run.start is not None
        if run.start is not None and run.end is None:
            return self._pool.now - self._state.steady(run.start) >= long_enough
        return run.exit_code == 0 or (run.start is not None and (run.end or 0) - run.start >= long_enough)


def _remembered(pool: PoolView, finding: Finding, judge: _Judge, settings: Settings) -> Sighting | None:
    """A restart forgets the failures of jobs that have left the queue, but not the finding that they led to."""
    places, last_at = finding.evidence["places"], datetime.fromisoformat(str(finding.evidence["last_at"])).timestamp()
    assert isinstance(places, list)
    if finding.time >= pool.state.started_at or any(judge.last_good(place) >= last_at for place in places):
        return None
    if pool.waited(last_at, REMEMBERED_WINDOWS * settings.window):
        return None
    pool.waited(pool.now, settings.window / LOOKS_PER_WINDOW)
    return Sighting(
        summary=finding.summary,
        cause=finding.cause,
        confirmed=finding.confidence is Confidence.CONFIRMED,
        fault=finding.fault,
        cure=finding.cure,
        machine=finding.machine,
        jobs=finding.jobs,
        evidence_at=finding.time,
        evidence=finding.evidence,
        avoid=(tuple(places),),
        affects=frozenset(_affected(pool, set(finding.jobs), tuple(places), settings)),
    )


def _sighting(
    pool: PoolView, machine: str, holes: list[_Hole], earlier: Finding | None, settings: Settings
) -> Sighting:
    failures = sorted(chain.from_iterable(hole.failures for hole in holes), key=END)
    jobs = {job for hole in holes for job in hole.jobs}
    victims, opened_at = sorted({*jobs, *(earlier.jobs if earlier else ())}), earlier.time if earlier else pool.now
    confirmed, last = all(hole.confirmed for hole in holes), failures[-1]
    avoid = _places(holes) or ((machine,),)
    # One more failure there is a reason to edit the jobs again only when their exclusions have expired.
    renewal = min((step.expires for step in settings.steps), default=settings.window)
    error = quoted(last.reason or (last.exit_code and f"the last {exit_words(last.exit_code, last.signal)}") or None)
    return Sighting(
        summary=f"{', '.join(avoid[0][:3])} has failed {counted(len(victims), 'job')}, at least {len(failures)} times "
        f"in a row, while {'such' if confirmed else 'other'} jobs run elsewhere{error}",
        cause="a machine fails job after job",
        confirmed=confirmed,
        fault=digest(failures).toll.fault,
        cure=keep_off(machine),
        machine=machine,
        jobs=tuple(victims),
        evidence_at=opened_at + max(last.ended_at - opened_at, 0) // renewal * renewal,
        evidence={
            "places": list(avoid[0]),
            "failures": len(failures),
            "jobs": len(victims),
            "good_runs_elsewhere": max(hole.good_elsewhere for hole in holes),
            "last_at": iso_time(last.ended_at),
            "last_reason": last.reason,
            "last_exit_code": last.exit_code,
        },
        avoid=avoid,
        affects=frozenset(_affected(pool, jobs, avoid[0], settings)),
    )


def _places(holes: list[_Hole]) -> tuple[tuple[str, ...], ...]:
    if len(holes) == 1:
        return digest(holes[0].failures).to_avoid
    # The machine's other slots are good.
    return (tuple(sorted(slot for hole in holes for slot in digest(hole.failures).to_avoid[-1])),)


def _affected(pool: PoolView, victims: set[JobId], places: tuple[str, ...], settings: Settings) -> Iterator[JobId]:
    """The jobs that failed there and have no better place yet, and their next siblings, which are only steered."""
    histories = pool.state.histories
    # Another job may have a victim's id by now.
    victims = {job for job in victims if job not in histories or _has_failed_before(histories[job])}
    for job in victims & histories.keys():
        run = histories[job].running
        is_back = run is not None and (run.machine in places or parent_slot(run.slot or "") in places)
        if is_back or histories[job].status is Status.IDLE:
            yield job
    actions = {step.action for step in settings.steps if step.action.touches_job}
    # The search reads every job. A replay asks too often to do that for the sake of an override.
    if actions == {AVOID_MACHINE} or (not actions and pool.pool):
        clusters = {job.cluster for job in victims}
        siblings = (job for job, one in histories.items() if job.cluster in clusters and one.status is Status.IDLE)
        yield from islice(siblings, NEXT_IN_LINE)


def _has_failed_before(history: JobHistory) -> bool:
    return any(has_failed(run) and not run.excused for run in (*history.failed_starts, *history.runs))


def _together(found: list[Sighting]) -> list[Sighting]:
    """A job follows only the last finding that affects it, so each one steers it past all the black holes."""
    confirmed = [sighting for sighting in found if sighting.confirmed]
    if len(confirmed) > 1:
        everywhere = tuple(place for sighting in confirmed for place in sighting.avoid[0])
        newest = max(sighting.evidence_at for sighting in confirmed)
        confirmed = [replace(one, avoid=(everywhere, *one.avoid), evidence_at=newest) for one in confirmed]
    return [*(sighting for sighting in found if not sighting.confirmed), *confirmed]


RULE = PoolRule(
    name=NAME,
    settings=Settings,
    check=check,
    statuses=(Status.IDLE,),
    offers=(AVOID_MACHINE,),
    subcode=19612,
    advice="Nothing need be wrong with the job; ask the pool's admin to look at the machine.",
)
