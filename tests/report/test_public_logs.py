"""The shipped defaults on logs that HTCondor users published. Each is from another pool, so each is replayed alone."""

import re
from collections import Counter

import pytest

from condorwatch.shipped import shipped
from tests.report.writing import found, replayed

pytestmark = pytest.mark.slow


def test_the_pasted_stuck_rerun_is_suspected_after_hours_and_not_after_minutes(cli, public_logs):
    log = public_logs / "stuck-rerun-pasted.log"
    result = replayed(cli, log, "--until", "+6h")
    assert (result["events"], result["skipped"], result["jobs"]) == (8, 0, 1)
    assert found(result) == [("stuck_rerun", "273.14")]
    assert result["findings"][0]["confidence"] == "suspected"
    assert found(replayed(cli, log, "--until", "+5m")) == []


def jobs_with(kind, log):
    """Read from the text, so that the figures do not rest on the code that they judge."""
    headers = re.findall(rf"^{kind:03} \((\d+)\.(\d+)\.", log.read_text(errors="replace"), re.MULTILINE)
    return Counter(f"{int(cluster)}.{int(proc)}" for cluster, proc in headers)


def test_the_defaults_spare_jobs_that_finish_and_report_those_evicted_often(cli, public_logs):
    often = reported = 0
    for log in sorted(public_logs.glob("*.log")):
        result = replayed(cli, log, "--config", shipped("config/condorwatch.toml"))
        finished = jobs_with(5, log)
        would = [action for action in result["actions"] if action["result"] == "would"]
        stopped = {action["job"] for action in would if action["action"] in ("hold", "remove", "vacate", "nudge")}
        assert len(stopped & finished.keys()) <= 0.01 * len(finished), log.name
        assert result["backtest"]["finished_jobs"] == finished.total(), log.name
        evicted = {job for job, times in jobs_with(4, log).items() if times >= 20}
        often, reported = often + len(evicted), reported + len(evicted & {job for _, job in found(result)})
    assert reported >= 0.95 * often > 0


def test_the_backtest_shows_the_harm_of_holding_after_three_evictions(cli, public_logs, tmp_path):
    (tmp_path / "site.toml").write_text('[rules.repeated_evictions]\ncount = 3\nsteps = [{ action = "hold" }]')
    result = replayed(cli, public_logs / "evicted-often-yet-finishing.log", "--config", "site.toml")
    assert (result["backtest"]["stopped"]["jobs"], result["backtest"]["stopped"]["succeeded"]) == (10, 6)
