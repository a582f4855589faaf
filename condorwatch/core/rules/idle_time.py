"""Since when a job has really been idle."""

from condorwatch.core.rules.view import JobView


def idle_since(job: JobView) -> float:
    """A late-materialized job is born with its cluster's submit time as that of its status."""
    assert job.ad
    appeared = job.ad.materialized
    if appeared is None and job.waiting and job.waiting.first_seen is not None:
        appeared = min(job.waiting.first_seen, job.history.submitted or job.waiting.first_seen)
    return max(job.ad.entered_status, appeared or 0)
