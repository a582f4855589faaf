"""Which output transfers are checkpoints."""

import pytest

from condorwatch.core.model.events import JobId, Kind, Transfer
from tests.story import Story


def send(story):
    for transfer in (Transfer.OUTPUT_STARTED, Transfer.OUTPUT_FINISHED):
        story.event(Kind.FILE_TRANSFER, transfer=transfer)
    return story


@pytest.mark.parametrize(
    ("then", "is_checkpoint"),
    [
        pytest.param(lambda story: story.wait("1s").evict(), False, id="eviction"),
        pytest.param(lambda story: story.event(Kind.IMAGE_SIZE).wait("1s").finish(), False, id="exit"),
        pytest.param(lambda story: story.hold(code=12), False, id="hold"),
        pytest.param(
            lambda story: story.event(Kind.DISCONNECTED).wait("40m").event(Kind.RECONNECT_FAILED), False, id="cut off"
        ),
        pytest.param(lambda story: story.wait("1h").execute(), False, id="end not logged"),
        pytest.param(lambda story: story.wait("1m").evict(), True, id="runs on"),
        pytest.param(lambda story: send(story.wait("3s")).evict(), True, id="sends again"),
        pytest.param(
            lambda story: story.wait("1m").event(Kind.DISCONNECTED).wait("40m").event(Kind.RECONNECT_FAILED),
            True,
            id="cut off later",
        ),
    ],
)
def test_sent_output_is_a_checkpoint_only_if_the_run_goes_on(then, is_checkpoint):
    story = send(Story().submit().execute().wait("1h"))
    history = story.engine.state.histories[JobId(1, 0)]
    then(story).wait("15s")
    assert [run.checkpointed for run in history.runs] == [is_checkpoint]


def test_an_eviction_that_sends_output_back_counts_for_never_rerun():
    story = send(Story({"repeated_evictions": {"count": 1}}).submit().execute().wait("1h")).evict().wait("15s")
    (finding,) = story.open("repeated_evictions")
    assert finding.evidence["lost_core_seconds"] == 3600
