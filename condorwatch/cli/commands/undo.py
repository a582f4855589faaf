"""`condorwatch undo`."""

from contextlib import closing
from typing import Annotated

import typer

from condorwatch.cli import options
from condorwatch.cli.options import who_is_asking
from condorwatch.cli.render.as_json import action_json, print_json
from condorwatch.cli.render.tables import actions_table, console, say
from condorwatch.core.model.order import ActionResult
from condorwatch.operations.undo import Undoer, why_not_reversible
from condorwatch.pool.client import PoolClient
from condorwatch.store.database import Database
from condorwatch.store.ledger import Entry, Ledger
from condorwatch.worker import Problem


def undo(
    number: Annotated[int | None, typer.Argument(metavar="[ID]", min=1, max=2**62, help="From `history`.")] = None,
    rule: options.RuleName = None,
    since: options.Since = None,
    owner: options.Owner = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be undone.")] = False,
    config: options.ConfigFile = None,
    state_dir: options.StateDir = None,
    as_json: options.AsJson = False,
) -> None:
    """Reverse one action, or all of a rule's since a time: release its holds and restore what it edited."""
    if (number is None and not (rule and since)) or (number is not None and (rule or since or owner)):
        raise typer.BadParameter("give either an action's ID, or both --rule and --since")
    start = options.parse_since(since)
    with closing(Database(options.state_dir_of(state_dir), write=not dry_run)) as database, PoolClient() as pool:
        ledger, undoer = Ledger(database), Undoer(database, pool, who_is_asking())
        if not dry_run:
            undoer.settle_earlier()
        chosen = [_reversible(ledger, number)] if number else ledger.entries(owner, rule, start)
        # The newest first, since a later edit may have been made on top of an earlier one.
        undone = [undoer.undo(entry, dry_run) for entry in reversed(chosen) if not why_not_reversible(entry)]
    if as_json:
        print_json({"actions": [action_json(entry) for entry in undone]})
    elif undone:
        console().print(actions_table(undone))
    else:
        say("Nothing to undo.")
    if failed := [entry for entry in undone if entry.receipt.result not in (ActionResult.DONE, ActionResult.WOULD)]:
        more = f" (and {len(failed) - 1:,} more)" if len(failed) > 1 else ""
        raise Problem(f"action {failed[0].undoes}{more} was not undone: {failed[0].receipt.detail}")


def _reversible(ledger: Ledger, number: int) -> Entry:
    entry = ledger.entry(number)
    if entry is None:
        raise Problem(f"the ledger has no action {number}; `condorwatch history --all` lists the IDs")
    if why := why_not_reversible(entry):
        raise Problem(f"action {number} cannot be undone: {why}")
    return entry


COMMANDS = [undo]
