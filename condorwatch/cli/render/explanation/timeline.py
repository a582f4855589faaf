"""A job's runs, drawn and listed."""

from collections.abc import Iterator
from datetime import datetime

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from condorwatch.cli.render.tables import local_time, plain
from condorwatch.core.model.history import INTERRUPTIONS, Ending, Run
from condorwatch.core.model.job import Status
from condorwatch.core.text.advice import ending_words
from condorwatch.core.text.formatting import counted, duration
from condorwatch.operations.explain.explanation import Explanation

FIRST_SHOWN, LAST_SHOWN = 3, 17
WIDEST = 100
# By rising importance: where several fall on one cell, the last is drawn. Each has a stand-in in ASCII.
_MARKS = {
    "waiting": ("·", ".", "dim"),
    "held": ("─", "-", "yellow"),
    "ran": ("█", "#", "green"),
    "lost": ("▒", "=", "red"),
    "failed start": ("!", "!", "red"),
    "interrupted": ("✗", "x", "bold red"),
}
_RANKS = {name: rank for rank, name in enumerate(_MARKS)}


def timeline(explanation: Explanation, width: int, ascii_only: bool, every: bool) -> Iterator[RenderableType]:
    yield from _bar(explanation, min(width, WIDEST), ascii_only)
    yield ""
    yield _table(explanation, every)
    if explanation.interruptions:
        cores = explanation.lost_core_seconds
        in_all = f" ({cores / 3600:,.1f} core-hours)" if cores >= 3600 else ""
        interruptions = counted(explanation.interruptions, "interruption")
        lost = f"Time lost: {duration(explanation.lost_seconds)}{in_all} in {interruptions}."
        yield ""
        yield plain(lost)


def _bar(explanation: Explanation, width: int, ascii_only: bool) -> Iterator[Text]:
    times = [time for run in explanation.runs for time in (run.start, run.end) if time is not None]
    is_over = explanation.status in (Status.COMPLETED, Status.REMOVED)
    first = min([*times, explanation.submitted or times[0]])
    last = max([*times, (explanation.status_since or 0) if is_over else explanation.now])
    cells = ["waiting"] * width

    def draw(name: str, start: float, end: float) -> None:
        left, right = (min(width - 1, int((time - first) / ((last - first) or 1) * width)) for time in (start, end))
        for index in range(max(left, 0), right + 1):
            cells[index] = max(cells[index], name, key=_RANKS.__getitem__)

    if explanation.hold:
        draw("held", explanation.hold.time, last)
    for run in explanation.runs:
        end, is_interrupted = last if run.end is None else run.end, run.ending in INTERRUPTIONS
        if run.start is not None:
            draw("lost" if is_interrupted and not run.checkpointed else "ran", run.start, end)
        if is_interrupted or run.ending is Ending.FAILED_START:
            draw("interrupted" if is_interrupted else "failed start", end, end)

    def mark(name: str) -> Text:
        return Text(_MARKS[name][ascii_only], _MARKS[name][2])

    yield Text().join(map(mark, cells))
    began, ended = local_time(first, explanation.zone), local_time(last, explanation.zone)
    yield plain(f"{began}{duration(last - first):^{max(0, width - 2 * len(began))}}{ended}", "dim")
    yield Text("   ").join(Text.assemble(mark(name), (f" {name}", "dim")) for name in _MARKS if name in cells)


def _table(explanation: Explanation, every: bool) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("#", justify="right", style="dim")
    table.add_column("Start", no_wrap=True)
    table.add_column("Ran", justify="right", no_wrap=True)
    table.add_column("Where", overflow="fold")
    table.add_column("How it ended", overflow="fold")
    hidden = range(0) if every else range(FIRST_SHOWN, len(explanation.runs) - LAST_SHOWN)
    for index, run in enumerate(explanation.runs):
        if index not in hidden or len(hidden) == 1:
            table.add_row(*_row(explanation, index, run))
        elif index == hidden[0]:
            table.add_row("", "...", "", "", plain(f"{len(hidden):,} more; --all lists them", "dim"))
    return table


def _row(explanation: Explanation, index: int, run: Run) -> list[Text]:
    began = datetime.fromtimestamp(run.ended_at if run.start is None else run.start, explanation.zone)
    is_bad = run.ending in INTERRUPTIONS or run.ending is Ending.FAILED_START or run.exit_code
    style = "red" if is_bad else "green" if run.ending in (None, Ending.FINISHED) else "yellow"
    return [
        plain(index + 1),
        plain(began.strftime("%m-%d %H:%M:%S")),
        plain("-" if run.start is None else duration(explanation.seconds_of(run))),
        plain(run.slot or run.machine or "-"),
        plain(ending_words(run), style),
    ]
