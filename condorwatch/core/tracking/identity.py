"""Whether what a log says can be about the job that has this id in the queue.

Ids repeat after a queue is wiped, and other schedds use the same ones. No event names its schedd, so the job ad must
bear out what the log tells.
"""

from condorwatch.core.model.history import INTERRUPTIONS, Cluster, JobHistory
from condorwatch.core.model.job import ON_A_SLOT, UNMANAGED_UNIVERSES, JobAd

# The log and the job ad date one moment separately.
SAME_MOMENT = 5.0
ROUNDING = 1.0
SHADOW_EXITS_WITHIN = 60.0
SUBMIT_TAKES = 600.0


def is_before(time: float | None, queued_at: float | None) -> bool:
    return bool(time and queued_at and time < queued_at - ROUNDING)


def is_earlier_job(history: JobHistory, ad: JobAd) -> bool:
    if history.global_id is not None:
        return history.global_id != ad.global_id
    return is_before(history.submitted or history.last_second, ad.queued_at)


def is_earlier_cluster(cluster: Cluster, ad: JobAd) -> bool:
    known_at = cluster.queued_at or cluster.submitted or (cluster.siblings.updated_at if cluster.siblings else None)
    return is_before(known_at, ad.queued_at)


def tells_of_another_job(history: JobHistory, cluster: Cluster, ad: JobAd) -> bool:
    """The ad must be newer than the log's last word."""
    if ad.universe in UNMANAGED_UNIVERSES:
        return False  # they have no shadows to count, and are never touched
    return _is_submitted_twice(cluster, ad) or _is_out_of_time(history, ad) or _counts_too_many(history, ad)


def _is_submitted_twice(cluster: Cluster, ad: JobAd) -> bool:
    if ad.queued_at is None or cluster.submitted is None:
        return False
    # A factory can wait for days before it makes its first job.
    is_late = cluster.submitted > ad.queued_at + SUBMIT_TAKES and not ad.from_factory
    return is_late or ad.queued_at <= (cluster.earlier_submit or 0)


def _is_out_of_time(history: JobHistory, ad: JobAd) -> bool:
    """Every run that is lost changes the job's status, once its shadow has exited."""
    lost = [*history.failed_starts, *history.interruptions]
    if (last := history.unsettled) and (
        ad.status not in ON_A_SLOT or ad.observed_at > last.ended_at + SHADOW_EXITS_WITHIN
    ):
        lost.append(last)
    times = [*(run.ended_at for run in (*history.runs, *lost)), *(hold.time for hold in history.holds)]
    return is_before(min(times, default=None), ad.queued_at) or any(
        run.ended_at > ad.entered_status + SAME_MOMENT for run in lost
    )


def _counts_too_many(history: JobHistory, ad: JobAd) -> bool:
    runs = [*history.runs, *filter(None, (history.unsettled, history.running))]
    shadows = sum(run.start is not None or run.ending in INTERRUPTIONS for run in runs)
    holds = sum(not hold.deliberate for hold in history.holds)
    # A shadow writes its hold event before it tells the schedd.
    return max(shadows, len(history.failed_starts)) > ad.shadow_starts or holds > ad.holds + (ad.status in ON_A_SLOT)
