"""The parent's end of the worker that looks at HTCondor."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, Protocol

from condorwatch.pool.client import CALL_DEADLINE
from condorwatch.worker import Worker


class Ask(Protocol):
    """Calls a method of `pool.inspection.SetupProbe`. Raises Problem when there is no answer."""

    def __call__(self, method: str, *arguments: object) -> Any: ...


@contextmanager
def setup_probe(env: Mapping[str, str] | None = None) -> Iterator[Ask]:
    with closing(Worker("condorwatch.pool.setup_probe:SetupProbe", env=env)) as worker:
        yield lambda method, *arguments: worker.call(method, *arguments, deadline=CALL_DEADLINE)
