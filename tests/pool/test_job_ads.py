import pytest

from condorwatch.pool.queue.job_ads import JobReader, SitePolicy
from condorwatch.pool.queue.query import QueueQuery
from tests.matching.ads import job

YES = ["true", "1", '"true"', '"Yes"', '" on "', '"1"', "yes"]


@pytest.mark.parametrize("value", [*YES, "false", "0", '"no"', '"false"', '""', "no", None])
def test_an_owner_can_opt_out_in_any_plain_word(value):
    assert JobReader(QueueQuery(), SitePolicy()).read(job(CondorwatchIgnore=value), 0).ignore == (value in YES)
