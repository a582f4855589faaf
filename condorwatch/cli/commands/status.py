"""`condorwatch status`."""

import time
from contextlib import closing
from typing import Any

from condorwatch.cli import options
from condorwatch.cli.render.as_json import finding_json, pause_json, print_json
from condorwatch.cli.render.tables import console, findings_table, local_time, say
from condorwatch.core.text.formatting import counted, iso_time
from condorwatch.operations.status import daemon_status
from condorwatch.store.database import Database
from condorwatch.store.pauses import Pause, Pauses
from condorwatch.store.records import Records


def status(
    owner: options.Owner = None,
    rule: options.RuleName = None,
    since: options.Since = None,
    every: options.Every = False,
    config: options.ConfigFile = None,
    state_dir: options.StateDir = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the open findings, and how the daemon is doing."""
    start = options.parse_since(since)
    with closing(Database(options.state_dir_of(state_dir))) as database:
        records = Records(database)
        findings = records.open_findings(owner, rule, start)
        daemon = daemon_status(database)
        pause = Pauses(database).current(time.time())
    if as_json:
        print_json(
            {
                "findings": [finding_json(finding) for finding in findings],
                "daemon": daemon and daemon | {"time": iso_time(daemon["time"])},
                "pause": pause and pause_json(pause),
            }
        )
        return
    _describe(daemon, pause)
    if findings:
        console().print(findings_table(findings, every))
    else:
        say("No open findings.")


def _describe(daemon: dict[str, Any] | None, pause: Pause | None) -> None:
    if daemon is None or not daemon["running"]:
        as_of = f"; this is how things stood at {local_time(daemon['time'])}" if daemon else ""
        say(f"The daemon is not running{as_of}.", "red")
    else:
        logs = counted(daemon["logs"].get("ok", 0), "log")
        without = daemon["jobs_without_log"]
        alone = f"; {counted(without, 'job')} with no readable log watched from the queue alone" if without else ""
        say(f"Running in {daemon['mode']} mode, following {logs}{alone}.")
        for trouble in daemon["troubles"]:
            say(f"Trouble: {trouble}", "red")
        for rule in daemon["breakers_open"]:
            say(f"The breaker of {rule} is open: the rule finds so many jobs that it touches none of them.", "yellow")
        for warning in daemon["warnings"]:
            say(f"Warning: {warning}", "yellow")
    if pause:
        until = f"until {local_time(pause.until)}" if pause.until else "until `condorwatch resume`"
        say(f"Acting is paused {until}, by {pause.who}: {pause.reason}", "yellow")


COMMANDS = [status]
