import pytest

from condorwatch.core.model.events import Event, JobId, Kind
from condorwatch.core.model.units import HOUR
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.replay import Replay
from condorwatch.report.notes import notes

RERUN = [(0, Kind.SUBMIT, {}), (60, Kind.EXECUTE, {}), (300, Kind.EVICTED, {}), (360, Kind.EXECUTE, {})]
LATER = 9 * HOUR


def replayed(*more, in_one_batch=True, until=None):
    replay = Replay(Policy())
    events = [Event(kind, JobId(1, 0), 1e9 + time, **fields) for time, kind, fields in (*RERUN, *more)]
    for batch in [events] if in_one_batch else [[event] for event in events]:
        replay.feed(batch)
    replay.finish(until and 1e9 + until)
    return replay


@pytest.mark.parametrize("in_one_batch", [True, False])
@pytest.mark.parametrize(
    ("rest", "stands"),
    [
        ([(LATER, Kind.TERMINATED, {"exit_code": 0})], False),
        ([(LATER, Kind.TERMINATED, {"exit_code": 1, "cpu_seconds": 8 * HOUR})], False),
        ([(LATER, Kind.EVICTED, {"cpu_seconds": 8 * HOUR})], False),
        ([(3 * HOUR, Kind.IMAGE_SIZE, {}), (4 * HOUR, Kind.ABORTED, {})], False),
        ([(LATER, Kind.IMAGE_SIZE, {}), (LATER, Kind.EVICTED, {"cpu_seconds": 2})], True),
        ([(HOUR, Kind.IMAGE_SIZE, {}), (LATER, Kind.TERMINATED, {"signal": 9, "cpu_seconds": 3000})], True),
        ([(LATER, Kind.ABORTED, {})], True),
    ],
)
def test_a_suspicion_that_the_log_refutes_is_dropped(rest, stands, in_one_batch):
    replay = replayed(*rest, in_one_batch=in_one_batch)
    assert ([finding.rule for finding in replay.findings], len(replay.actions)) == (["stuck_rerun"] * stands, stands)
    assert not notes(replay)


@pytest.mark.parametrize(("until", "findings"), [(None, 0), (6 * HOUR, 1)])
def test_a_log_that_ends_during_a_rerun_gets_a_note(until, findings):
    replay = replayed(until=until)
    (note,) = notes(replay)
    assert (len(replay.findings), "rerun of job 1.0" in note, "condor_tail 1.0" in note) == (findings, True, True)
