import pytest

from tests.conftest import program


@pytest.fixture
def servers():
    """The programs of Prometheus and Alertmanager."""
    return program("prometheus"), program("prometheus-alertmanager", "alertmanager")
