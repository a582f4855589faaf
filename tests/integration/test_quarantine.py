from condorwatch.core.model.events import JobId
from condorwatch.pool.client import PoolClient
from condorwatch.pool.queue.query import QueueQuery
from tests.integration.scenes import HANGS_THE_EVALUATOR


def test_many_jobs_that_hang_the_evaluator_cost_only_their_owner(start_pool, needs_root, monkeypatch):
    pool = start_pool()
    poisoned = [job for _ in range(12) for job in pool.submit(f"{HANGS_THE_EVALUATOR}\nhold = true", user="bob")]
    (ordinary,) = pool.submit("hold = true")
    for name, value in pool.process_options("root")["env"].items():
        monkeypatch.setenv(name, value)

    with PoolClient() as client:
        client.sweep_deadline = 12
        snapshot = client.sweep(QueueQuery(jobs=tuple(map(JobId.parse, [*poisoned, ordinary]))))

    assert [str(ad.job) for ad in snapshot.ads] == [ordinary]
    assert not snapshot.gone
    assert len(client.quarantine) == 4
    assert any(warning.startswith("no job of bob is looked at") for warning in snapshot.warnings)
