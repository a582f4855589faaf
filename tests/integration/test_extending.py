import re
import shutil
from pathlib import Path

import pytest

from tests.conftest import VERSIONS

CHECKOUT = Path(__file__).parents[2]
CONFIG = """
mode = "enforce"
[rules.file_flood]
most_files = 30
steps = [{ action = "suspend" }]
"""


def making(files):
    script = f"touch `seq {files}`; sleep 3600"
    return f"executable = /bin/sh\narguments = \"-c '{script}'\"\nshould_transfer_files = YES"


@pytest.mark.pool
@pytest.mark.parametrize("version", VERSIONS[-1:])
def test_the_docs_new_rule_and_new_action_are_one_file_each(start_pool, watch):
    pool = start_pool()
    package = shutil.copytree(CHECKOUT / "condorwatch", pool.dir / "copy/condorwatch")
    rule, action = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/architecture.md").read_text(), re.S)
    (package / "core/rules/jobs/file_flood.py").write_text(rule)
    (package / "core/actions/suspend.py").write_text(action)
    watcher = watch(pool, CONFIG, env={"PYTHONPATH": str(package.parent)})
    (modest,), (flooding,) = pool.submit(making(3)), pool.submit(making(50))

    watcher.wait_action(job=flooding, action="suspend", withheld="not_allowed")
    watcher.reload(CONFIG + '[safety]\nallow = ["suspend"]')

    watcher.wait_action(job=flooding, action="suspend", result="done")
    pool.wait_status(flooding, 7)
    assert (pool.status(modest), watcher.metric("findings_total", rule="file_flood")) == (2, 1)
