"""Tells a checkpoint from the transfer of an eviction or an exit. The log words them alike."""

from condorwatch.core.model.events import Event, Kind, Transfer
from condorwatch.core.model.history import Run

# The transfer of an eviction or an exit is followed by the run's end within about a second.
GOES_ON_AFTER = 10.0
# These can come long after the run has ended.
_LATE_NEWS = (Kind.EXECUTE, Kind.RECONNECT_FAILED)


def judge_sent_output(run: Run, event: Event) -> None:
    """Output that the run sent was a checkpoint if this later event shows that the run went on."""
    assert run.output_sent_at is not None
    if event.kind in _LATE_NEWS:
        return
    if event.time - run.output_sent_at > GOES_ON_AFTER or event.transfer == Transfer.OUTPUT_STARTED:
        run.checkpointed, run.output_sent_at = True, None
    elif event.kind == Kind.DISCONNECTED:
        run.output_sent_at = None  # the wait for a reconnection is not the run going on
