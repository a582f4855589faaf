"""`condorwatch check`."""

from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from condorwatch.cli import options
from condorwatch.cli.render.as_json import print_json
from condorwatch.cli.render.tables import say
from condorwatch.config.loading import EXPRESSION_CHECKER, load_config
from condorwatch.config.mistakes import ConfigError
from condorwatch.core.deciding.breakers import unconfirmed_rules
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.rules.site_rule import condition_name
from condorwatch.core.text.formatting import counted
from condorwatch.pool.queue.query import RuleNeeds
from condorwatch.worker import Problem, Worker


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
    warnings, matches, queue = ([], {}, 0) if offline else _compared_with_queue(policy)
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


def _compared_with_queue(policy: Policy) -> tuple[list[str], dict[str, int], int]:
    """Warnings, the jobs that each of the site's rules matches, and the jobs in the queue."""
    needs = RuleNeeds.of(policy)
    if not (needs.selectors or needs.site_rules or needs.named):
        return [], {}, 0
    with closing(Worker(EXPRESSION_CHECKER)) as worker:
        try:
            selectors, counts, queue = worker.call("compare_with_queue", needs, deadline=30)
        except Problem:
            return [], {}, 0  # no schedd here to compare with
    warnings = [selector.warning for selector, has_matched in selectors.items() if not has_matched]
    matches = {rule: counts[condition_name(rule)] for rule in policy.rules if condition_name(rule) in counts}
    warnings += [
        f"custom.{rule} matches most of the queue, which stops a rule that acts on them all; narrow its `when`, "
        f"or confirm it with custom.{rule}.may_match_most = true"
        for rule, jobs in matches.items()
        if rule in unconfirmed_rules(policy) and policy.safety.broad_rules.is_passed(jobs, queue)
    ]
    return warnings, matches, queue


COMMANDS = [check]
