"""Findings and actions as tables for people. Text from logs and ads is never read as markup or as escape codes."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from condorwatch.core.model.findings import Confidence, Finding
from condorwatch.core.model.order import ActionResult, Order
from condorwatch.core.text.formatting import capitalized, counted, printable
from condorwatch.core.text.grouping import LISTED_SINGLY, grouped, some_of
from condorwatch.store.ledger import Entry

_RESULT_STYLES = {ActionResult.DONE: "green", ActionResult.WOULD: "cyan", ActionResult.WITHHELD: "dim"}


def console(stderr: bool = False) -> Console:
    on_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if on_terminal else shutil.get_terminal_size((120, 24)).columns
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)) if text is not None else "", style)


def say(text: str, style: str = "", stderr: bool = False) -> None:
    console(stderr).print(plain(text, style), soft_wrap=True)


def new_table(*headings: str) -> Table:
    """The last column takes the room that is left, and wraps."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading in headings[:-1]:
        table.add_column(heading, no_wrap=True, overflow="fold")
    table.add_column(headings[-1], overflow="fold")
    return table


def local_time(time: float, zone: tzinfo | None = None) -> str:
    return datetime.fromtimestamp(time, zone).strftime("%Y-%m-%d %H:%M:%S")


def _stacked(*parts: Text) -> Text:
    return Text("\n").join(part for part in parts if part)


def findings_table(findings: Iterable[Finding], every: bool = False, zone: tzinfo | None = None) -> Table:
    table = new_table("Job", "Rule", "Finding")
    for line in grouped(findings, lambda f: (f.rule, f.cause, f.confidence), sys.maxsize if every else LISTED_SINGLY):
        first, subjects = line[0], [str(finding.subject) for finding in line]
        jobs = sum({finding.job: finding.stands_for for finding in line}.values())
        who, what = subjects[0], first.summary
        if len(line) > 1 and len(set(subjects)) == 1:
            what = f"{what} (raised {len(line):,} times)"
        elif len(line) > 1:
            who = counted(jobs, "job") if first.job else counted(len(set(subjects)), "machine")
            what = f"{capitalized(first.cause.removesuffix('.'))}: {some_of(subjects)}. The first: {what}"
        elif jobs > 1:
            who = f"{who} and {jobs - 1:,} alike"
        style = "yellow" if first.confidence is Confidence.SUSPECTED else "red"
        table.add_row(
            _stacked(plain(who, "bold"), plain(some_of([finding.owner for finding in line], 1), "dim")),
            _stacked(plain(first.rule), plain(first.confidence.value, style)),
            _stacked(plain(what), plain(f"since {local_time(first.time, zone)}", "dim")),
        )
    return table


def change_of(order: Order) -> str:
    if order.avoid:
        return f"Avoids {', '.join(order.avoid[0])}."
    return " ".join(f"{edit.attribute} = {_short(edit.value)}." for edit in order.edits)


def _short(value: str) -> str:
    return value if len(value) <= 80 else f"{value[:77]}..."


def actions_table(entries: Sequence[Entry], every: bool = False, zone: tzinfo | None = None) -> Table:
    table = new_table("ID", "Job", "Action", "Result", "Why")

    def alike(entry: Entry) -> object:
        order, receipt = entry.order, entry.receipt
        return (
            order.rule,
            order.cause,
            order.action,
            receipt.result,
            receipt.withheld,
            entry.outcome,
            not entry.undone_by,
        )

    for line in grouped(entries, alike, sys.maxsize if every else LISTED_SINGLY):
        first = line[0]
        order, receipt, jobs = first.order, first.receipt, [entry.order.job for entry in line]
        who, why = str(order.subject), f"{order.summary} {change_of(order)}"
        if len(set(jobs)) > 1:
            who, why = counted(len(set(jobs)), "job"), f"{capitalized(order.cause)}: {some_of(jobs)}"
        after = (
            f"undone by {first.undone_by}"
            if first.undone_by
            else f"then {first.outcome.value}"
            if first.outcome
            else ""
        )
        table.add_row(
            plain(first.id if len(line) == 1 else f"{first.id}+{len(line) - 1}"),
            _stacked(plain(who, "bold"), plain(some_of([entry.order.owner for entry in line], 1), "dim")),
            _stacked(plain(order.action), plain(f"undoes {first.undoes}" if first.undoes else "", "dim")),
            _stacked(plain(receipt.result.value, _RESULT_STYLES.get(receipt.result, "red")), plain(after, "dim")),
            _stacked(
                plain(f"{local_time(first.time, zone)}  {order.rule}", "dim"),
                plain(why.strip()),
                plain(capitalized(receipt.detail), "italic"),
            ),
        )
    return table
