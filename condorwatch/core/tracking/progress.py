"""Reads signs of life out of successive ads of a running job."""

from condorwatch.core.model.history import Progress, Run
from condorwatch.core.model.job import JobAd

BUSY = 0.01  # of a core or a GPU
# A hung job's timers and signal handlers still use a little CPU.
IDLE_CPU_SHARE = 0.001


def note_progress(progress: Progress, ad: JobAd, run: Run) -> None:
    _note_cpu(progress, ad)
    if (ad.slot_cpu_usage or 0) >= BUSY or ad.suspended or ad.transferring:
        progress.seen_at = max(progress.seen_at, ad.observed_at)
    if ad.output:
        progress.output = ad.output.visibility
        grew = progress.output_size not in (None, ad.output.size)
        changed_at = ad.observed_at if grew else min(ad.output.modified, ad.observed_at)
        progress.seen_at, progress.output_size = max(progress.seen_at, changed_at), ad.output.size
    run.cpus = run.cpus or ad.cpus


def _note_cpu(progress: Progress, ad: JobAd) -> None:
    cpu, age = ad.cpu_seconds, ad.cpu_sample_age
    if cpu is None or age is None:
        return
    if progress.first_sample_age is None:
        progress.first_sample_age = age
        if cpu > 0:
            progress.seen_at = max(progress.seen_at, ad.observed_at)
    # The ad keeps the previous run's sample until the first update, so only a changed one is this run's.
    if progress.cpu_seconds is None and age == progress.first_sample_age:
        return
    flat_for = age - (progress.cpu_flat_from or 0)
    if flat_for < 0 or cpu - (progress.cpu_seconds or 0) > IDLE_CPU_SHARE * flat_for:
        progress.cpu_seconds, progress.cpu_flat_from = cpu, age
        progress.seen_at = max(progress.seen_at, ad.observed_at)
    elif progress.cpu_seconds is None:
        progress.cpu_seconds, progress.cpu_flat_from = 0.0, 0.0
    progress.cpu_flat_to = age
