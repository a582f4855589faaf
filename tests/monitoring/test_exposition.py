import pytest
from prometheus_client import generate_latest

from tests.service.test_metrics import showing

pytestmark = pytest.mark.slow


def test_promtool_has_no_complaint(promtool):
    promtool("check", "metrics", stdin=generate_latest(showing(["alice"]).registry).decode())
