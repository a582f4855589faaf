"""Compares a configuration with the queue, and with the one that the daemon runs."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

from condorwatch import personal
from condorwatch.config.loading import EXPRESSION_CHECKER, load_config
from condorwatch.config.mistakes import ConfigError
from condorwatch.config.summary import summary
from condorwatch.config.tables import Config
from condorwatch.core.deciding.breakers import unconfirmed_rules
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.rules.site_rule import condition_name
from condorwatch.pool.queue.asking import needs_of
from condorwatch.service.presence import daemon_of
from condorwatch.worker import Problem, Worker


def running_daemon(folder: Path) -> dict[str, Any] | None:
    """By its own word, so that the state is not opened. None too while it starts, or if it is frozen."""
    try:
        daemon = daemon_of(folder)
    except OSError:
        return None
    return daemon if daemon and "mode" in daemon else None


def is_in_force(config: Config, daemon: dict[str, Any]) -> bool | None:
    """None if the daemon is of a release that does not tell."""
    return daemon["config_digest"] == summary(config)["config_digest"] if "config_digest" in daemon else None


def difference(config: Config, daemon: dict[str, Any]) -> str:
    """For a configuration that is not in force."""
    ours, theirs = summary(config)["config_file"], daemon["config_file"]
    if ours == theirs or (ours and theirs and os.path.realpath(ours) == os.path.realpath(theirs)):
        reload = "`systemctl reload condorwatch` or " * (not personal.is_on()) + f"`kill -HUP {daemon['pid']}`"
        return f"the configuration has changed since the daemon read it; to put it in force, run {reload}"
    return f"the daemon reads {theirs or 'only the defaults'}, which differs from {ours or 'the defaults'}"


def config_trouble(daemon: dict[str, Any], named: Path | None) -> str | None:
    """How the files on the disk differ from what the daemon runs, as far as this account can read them."""
    own = daemon.get("config_file")
    try:
        config = load_config(named or (Path(own) if own else None))
    except ConfigError as error:
        if not all(os.access(mistake.file, os.R_OK) for mistake in error.mistakes):
            return None
        return "the configuration on the disk has mistakes, so a restart would fail; `condorwatch check` lists them"
    if is_in_force(config, daemon) is not False:
        return None
    mode = summary(config)["mode_in_words"]
    return difference(config, daemon) + (f". On the disk it comes to {mode}" if mode != daemon["mode_in_words"] else "")


def compared_with_queue(policy: Policy) -> tuple[list[str], dict[str, int], int]:
    """Warnings, the jobs that each of the site's rules matches, and the jobs in the queue."""
    needs = needs_of(policy)
    if not (needs.selectors or needs.site_rules or needs.named):
        return [], {}, 0
    with closing(Worker(EXPRESSION_CHECKER)) as worker:
        try:
            selectors, counts, queue = worker.call("compare_with_queue", needs, deadline=30)
        except Problem:
            return [], {}, 0  # no schedd here to compare with
    warnings = [selector.warning for selector, has_matched in selectors.items() if not has_matched]
    tallies = {rule: counts[condition_name(rule)] for rule in policy.rules if condition_name(rule) in counts}
    warnings += [
        f"custom.{rule} matches most of the queue, which stops a rule that acts on them all; narrow its `when`, "
        f"or confirm it with custom.{rule}.may_match_most = true"
        for rule, tally in tallies.items()
        if rule in unconfirmed_rules(policy) and policy.safety.broad_rules.is_passed(tally.jobs, tally.within(queue))
    ]
    return warnings, {rule: tally.jobs for rule, tally in tallies.items()}, queue.jobs
