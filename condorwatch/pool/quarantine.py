"""Which jobs to pass over, because they or others like them have hung or crashed a worker."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from condorwatch.core.model.events import JobId

# Each culprit can cost a sweep its whole deadline, so after a few the rest are taken to be alike.
ENOUGH_OF_A_CLUSTER = 2
ENOUGH_OF_AN_OWNER = 4


class JobCulprit(NamedTuple):
    job: JobId
    owner: str | None

    def __str__(self) -> str:
        return f"{self.job} of {self.owner or 'an unknown owner'}"


Culprit = JobCulprit | str  # or a file's path


class Quarantine:
    def __init__(self, culprits: Collection[Culprit]) -> None:
        self._culprits = sorted(map(str, culprits))
        jobs = [culprit for culprit in culprits if isinstance(culprit, JobCulprit)]
        self._jobs = {job for job, _ in jobs}
        self._clusters = _frequent((job.cluster for job, _ in jobs), ENOUGH_OF_A_CLUSTER)
        self._owners = _frequent((owner for _, owner in jobs), ENOUGH_OF_AN_OWNER)

    def covers(self, job: JobId, owner: str | None) -> bool:
        return job in self._jobs or job.cluster in self._clusters or owner in self._owners

    def warnings(self) -> list[str]:
        groups = [*(f"cluster {number}" for number in self._clusters), *self._owners]
        return [
            *(f"{name} hung or crashed a worker, and is not looked at for an hour" for name in self._culprits),
            *(f"no job of {group} is looked at, since several of them hung or crashed a worker" for group in groups),
        ]


def _frequent(items: Iterable[object], enough: int) -> list[object]:
    return [item for item, times in Counter(items).items() if times >= enough]
