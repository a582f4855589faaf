"""What a replay's reader should know beyond its findings."""

from condorwatch.core.replay import Replay
from condorwatch.core.text.formatting import counted, duration
from condorwatch.core.text.grouping import some_of


def notes(replay: Replay) -> list[str]:
    """A log that ends during a rerun looks the same whether the job computes or hangs."""
    histories = sorted(replay.engine.state.histories.values(), key=lambda history: history.job)
    reruns = [history for history in histories if history.running and history.interruption_count]
    if not reruns:
        return []
    job, run = reruns[0].job, reruns[0].running
    assert run and run.start is not None
    which = f"a rerun of job {job}, {duration(max(0, replay.now - run.start))} after it restarted"
    if len(reruns) > 1:
        which = f"the reruns of {counted(len(reruns), 'job')} ({some_of([history.job for history in reruns])})"
    return [
        f"The log ends during {which}. A log cannot show whether a rerun computes or hangs. On the access point, run "
        f"`condor_q {job} -af CpusUsage RemoteUserCpu DiskUsage_RAW` and `condor_tail {job}` twice, half an hour "
        "apart. If nothing moves, look for a lock or a partial file that the first run left behind."
    ]
