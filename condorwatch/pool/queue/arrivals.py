"""When late-materialized jobs were first seen, for a schedd that does not say when they appeared."""

from classad2 import ClassAd

from condorwatch.core.model.job import JobAd
from condorwatch.core.model.units import DAY

# The worker's own memory. If that is lost, such jobs only look younger than they are.
_first_and_last: dict[str, tuple[float, float]] = {}


def is_undated(ad: ClassAd, read: JobAd) -> bool:
    has_changed_status = read.entered_status > (read.submitted or 0) + 1
    return "JobMaterializeNextProcId" in ad and read.materialized is None and not has_changed_status


def first_seen(job: JobAd) -> float:
    first, _ = _first_and_last.get(job.global_id, (job.observed_at, 0))
    _first_and_last[job.global_id] = min(first, job.observed_at), job.observed_at
    return first


def forget_departed(now: float) -> None:
    for job in [job for job, (_, last) in _first_and_last.items() if now - last > DAY]:
        del _first_and_last[job]
