"""Reads signs of life out of successive ads of a running job."""

from condorwatch.core.model.history import Progress, Run
from condorwatch.core.model.job import JobAd, Visibility

BUSY = 0.01  # of a core or a GPU
# A hung job's timers and signal handlers still use a little CPU.
IDLE_CPU_SHARE = 0.001


def note_progress(progress: Progress, ad: JobAd, run: Run) -> None:
    _note_cpu(progress, ad)
    if (ad.slot_cpu_usage or 0) >= BUSY or ad.suspended or ad.transferring:
        progress.seen_at = max(progress.seen_at, ad.observed_at)
    if ad.scratch_mark != progress.scratch_mark:
        progress.seen_at, progress.scratch_mark = max(progress.seen_at, ad.observed_at), ad.scratch_mark
        # The mark comes with the CPU sample, so only later samples can show that it stands still.
        if progress.cpu_seconds is not None and ad.cpu_seconds is not None:
            progress.cpu_seconds, progress.cpu_flat_from = ad.cpu_seconds, progress.cpu_flat_to
    if output := ad.output:
        progress.output, progress.output_looked_at = output.visibility, ad.observed_at
        # A look that failed says nothing, and must not make the next one seem like growth.
        if output.size or output.visibility is not Visibility.HIDDEN:
            is_new = progress.output_size != output.size and (
                progress.output_size is not None or output.modified is None
            )
            changed_at = ad.observed_at if is_new else min(output.modified or 0, ad.observed_at)
            progress.seen_at, progress.output_size = max(progress.seen_at, changed_at), output.size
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
