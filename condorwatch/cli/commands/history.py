"""`condorwatch history`."""

from collections import Counter, defaultdict
from contextlib import closing
from typing import Annotated, Any

import typer

from condorwatch.cli import options
from condorwatch.cli.render.as_json import action_json, print_json
from condorwatch.cli.render.tables import actions_table, console, new_table, plain, say
from condorwatch.core.model.action import Action
from condorwatch.core.model.order import ActionResult, JobOutcome
from condorwatch.store.database import Database
from condorwatch.store.ledger import Entry, Ledger


def history(
    owner: options.Owner = None,
    rule: options.RuleName = None,
    since: options.Since = None,
    job: Annotated[str | None, typer.Option("--job", metavar="JOB", help="Only this job.")] = None,
    every: options.Every = False,
    config: options.ConfigFile = None,
    state_dir: options.StateDir = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the ledger of actions, what came of each, and how often each remedy worked."""
    filters = (owner, rule, options.parse_since(since), options.parse_job(job) if job else None)
    with closing(Database(options.state_dir_of(state_dir))) as database:
        entries = Ledger(database).entries(*filters)
    remedies = _remedies(entries)
    if as_json:
        print_json({"actions": [action_json(entry) for entry in entries], "remedies": remedies})
    elif not entries:
        say("No actions.")
    else:
        console().print(actions_table(entries, every))
        if remedies:
            table = new_table("Rule", "Remedy", "Done", "Worked", "What the jobs did next")
            for remedy in remedies:
                outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in remedy["outcomes"].items())
                worked = f"{remedy['worked']:,} ({remedy['worked'] / remedy['done']:.0%})"
                table.add_row(*map(plain, (remedy["rule"], remedy["action"], remedy["done"], worked, outcomes)))
            console().print("", table, sep="\n")


def _remedies(entries: list[Entry]) -> list[dict[str, Any]]:
    done: dict[tuple[str, Action], list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.receipt.result is ActionResult.DONE and entry.order.action.touches_job and not entry.undoes:
            done[entry.order.rule, entry.order.action].append(entry)
    return [
        {
            "rule": rule,
            "action": action,
            "done": len(group),
            "worked": sum(map(_worked, group)),
            "outcomes": dict(Counter(entry.outcome or "nothing yet" for entry in group)),
        }
        for (rule, action), group in sorted(done.items())
    ]


def _worked(entry: Entry) -> bool:
    if entry.undone_by:
        return False
    if entry.order.action.stops_job:
        return entry.outcome not in (JobOutcome.RELEASED, JobOutcome.RAN, JobOutcome.FINISHED)
    return entry.outcome in (JobOutcome.RAN, JobOutcome.FINISHED)


COMMANDS = [history]
