from contextlib import closing
from unittest import mock

from condorwatch.pool.queue.query import Question
from condorwatch.service.metrics import Metrics
from condorwatch.service.queue_poller import SWEEP_IS_LOST_AFTER, Scout


def test_a_sweep_that_never_returns_is_a_failure():
    with (
        mock.patch("condorwatch.service.queue_poller.time") as clock,
        closing(Scout(Metrics(), {}, [].append)) as scout,
    ):
        clock.monotonic.return_value = 0
        scout.start_sweep(Question())
        scout.sweep_soon()

        clock.monotonic.return_value = SWEEP_IS_LOST_AFTER
        scout.take_sweep()
        assert not scout.has_failed

        clock.monotonic.return_value += 1
        scout.take_sweep()
        assert scout.has_failed
        assert "a sweep has not finished" in scout.trouble
