"""`condorwatch check`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from condorwatch.cli import options
from condorwatch.cli.render.as_json import print_json
from condorwatch.cli.render.tables import say
from condorwatch.config.loading import load_config
from condorwatch.config.mistakes import ConfigError
from condorwatch.core.text.formatting import counted
from condorwatch.operations.check import compared_with_queue


def check(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="The same as --config.")] = None,
    config: options.ConfigFile = None,
    state_dir: options.StateDir = None,
    offline: Annotated[bool, typer.Option("--offline", help="Do not compare expressions with the queue.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Validate the configuration, and list every mistake."""
    try:
        loaded = load_config(file or config)
    except ConfigError as error:
        if as_json:
            print_json({"valid": False, "mistakes": [asdict(mistake) for mistake in error.mistakes], "warnings": []})
        raise
    policy = loaded.policy
    warnings, matches, queue = ([], {}, 0) if offline else compared_with_queue(policy)
    warnings = [*loaded.warnings, *warnings]
    if as_json:
        print_json({"valid": True, "mistakes": [], "warnings": warnings, "files": loaded.files, "matches": matches})
        return
    for warning in warnings:
        say(f"warning: {warning}", "yellow", stderr=True)
    for rule, jobs in matches.items():
        say(f"The site's rule {rule} matches {jobs:,} of {counted(queue, 'job')} now.")
    enabled = counted(sum(bool(policy.variants(rule)) for rule in policy.rules), "rule")
    others = [f"{rule} in mode {mode}" for rule, mode in policy.base.modes.items() if mode is not policy.mode]
    about = ", ".join(
        [f"mode {policy.mode}", *others, f"{enabled} enabled", counted(len(policy.overrides), "override")]
    )
    say(f"Valid: {', '.join(loaded.files) or 'no file, so the defaults'} ({about}).")


COMMANDS = [check]
