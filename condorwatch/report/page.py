"""A replay as one HTML page with no scripts and no links. Every list is capped, so it stays small."""

import os
from collections.abc import Sequence
from datetime import datetime, tzinfo

from condorwatch import __version__
from condorwatch.core.model.findings import Finding
from condorwatch.core.model.units import HOUR
from condorwatch.core.text.formatting import counted, duration
from condorwatch.core.text.grouping import grouped
from condorwatch.report.losses import Usage
from condorwatch.report.notes import notes
from condorwatch.report.scorecard import HEADINGS, hours
from condorwatch.report.timeline import timeline
from condorwatch.report.trial import Trial
from condorwatch.templating import render

CAUSES_SHOWN = 40
FINDINGS_PER_CAUSE = 50
MACHINES_SHOWN = 15

Machine = tuple[str | None, Usage]


def render_page(trials: Sequence[Trial], logs: Sequence[str], skipped: int, zone: tzinfo | None) -> str:
    """The first trial is the page's subject. Any other only adds its backtest."""
    trial, replay, losses = trials[0], trials[0].replay, trials[0].losses

    def clock(time: float) -> str:
        return datetime.fromtimestamp(time, zone).astimezone(zone).strftime("%Y-%m-%d %H:%M:%S %Z")

    causes = grouped(replay.findings, lambda finding: (finding.rule, finding.cause, finding.confidence), singly=0)
    harmed = sorted((row for row in losses.by_machine.items() if any(_harm(row))), key=_harm, reverse=True)
    return render(
        "page.html",
        # Folders are left out: the page is for sending on.
        logs=["standard input" if log == "-" else os.path.basename(os.path.abspath(log)) for log in logs],
        backtests=[(os.path.basename(one.name), one.scorecard) for one in trials],
        replay=replay,
        skipped=skipped,
        notes=notes(replay),
        figures=_figures(trial),
        causes=sorted(causes, key=len, reverse=True),
        rules=trial.scorecard.policy.rules,
        timeline=timeline(losses.worst, replay.now, clock) if losses.worst else None,
        harmed=harmed,
        machines=_machines_to_show(harmed),
        interruptions=losses.interruptions_by_cause.most_common(),
        version=__version__,
        affected=_affected,
        clock=clock,
        core_time=_core_time,
        CAUSES_SHOWN=CAUSES_SHOWN,
        FINDINGS_PER_CAUSE=FINDINGS_PER_CAUSE,
        HEADINGS=HEADINGS,
    )


def _core_time(core_seconds: float) -> str:
    return f"{hours(core_seconds)} h" if core_seconds >= HOUR else duration(core_seconds)


def _figures(trial: Trial) -> Sequence[tuple[str, str, str]]:
    machines, replay = trial.losses.by_machine.values(), trial.replay
    lost, used = sum(one.lost_core_seconds for one in machines), sum(one.core_seconds for one in machines)
    with_findings = len({finding.job for finding in replay.findings if finding.job})
    failed_starts = sum(one.failed_starts for one in machines)
    return (
        ("Jobs", f"{replay.jobs:,}", f"{trial.scorecard.backtest.finished_jobs:,} finished"),
        ("Findings", f"{len(replay.findings):,}", f"in {counted(with_findings, 'job')}"),
        ("Interruptions", f"{sum(one.interruptions for one in machines):,}", counted(failed_starts, "failed start")),
        ("Core time lost", _core_time(lost), f"{lost / used:.0%} of the runs that ended" if used else "no run ended"),
    )


def _affected(findings: Sequence[Finding]) -> str:
    first, subjects = findings[0], {finding.job or finding.machine for finding in findings}
    return counted(len(subjects), "job" if first.job else "machine") if first.job or first.machine else "pool"


def _harm(row: Machine) -> tuple[float, int]:
    return row[1].lost_core_seconds, row[1].interruptions + row[1].failed_starts


def _machines_to_show(harmed: Sequence[Machine]) -> list[Machine]:
    # A machine that fails every start loses no running time, and must not drop off the list for that.
    failing = sorted(harmed, key=lambda row: row[1].failed_starts, reverse=True)[: MACHINES_SHOWN // 3]
    first = {machine for machine, usage in failing if usage.failed_starts}
    return sorted(sorted(harmed, key=lambda row: row[0] not in first)[:MACHINES_SHOWN], key=_harm, reverse=True)
