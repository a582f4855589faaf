"""Lays a job's story out in the terminal."""

import json
from collections.abc import Iterable, Iterator

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from condorwatch.cli.render.explanation.mismatch import mismatch
from condorwatch.cli.render.explanation.timeline import timeline
from condorwatch.cli.render.tables import actions_table, console, local_time, plain
from condorwatch.core.model.findings import Confidence
from condorwatch.core.model.job import Status
from condorwatch.core.text.advice import advice_for
from condorwatch.core.text.formatting import capitalized, counted
from condorwatch.operations.explain.explanation import Explanation
from condorwatch.operations.explain.headline import headline
from condorwatch.operations.explain.settings import DEFAULT, settings_of

INDENT = 2


def show(explanation: Explanation, every: bool) -> None:
    out = console()
    _print(out, plain(headline(explanation), "bold"))
    submitted = explanation.submitted and f"submitted {local_time(explanation.submitted, explanation.zone)}"
    if about := ", ".join(filter(None, [explanation.owner and f"owner {explanation.owner}", submitted or None])):
        _print(out, plain(capitalized(about), "dim"))
    if explanation.runs:
        _section(out, "Runs", timeline(explanation, out.width - INDENT, out.options.ascii_only, every))
    _section(out, "Advice", _bullets(advice_for(explanation.runs)))
    _section(out, "What it waits for", _bullets([wait.summary for wait in explanation.waits]))
    if explanation.match and explanation.match.slots and (every or not explanation.waits_by_design):
        once_released = ", were it released" if explanation.status is Status.HELD else ""
        _section(
            out,
            f"Match against {counted(explanation.match.slots, 'slot')}{once_released}",
            mismatch(explanation.match, every),
        )
    _suggestions(out, explanation)
    _section(out, "Findings", _findings(explanation))
    if explanation.actions:
        _section(out, "What condorwatch did", [actions_table(explanation.actions, every, explanation.zone)])
    if not explanation.from_saved_ads:  # this machine's settings say nothing about a job in another pool
        _section(out, "Settings", _settings(explanation, every))
    _section(out, "Notes", _bullets(explanation.notes))


def _print(out: Console, part: RenderableType) -> None:
    """Tables and indents pad each line to the full width, which spoils a paste into a mail."""
    for line in out.render_lines(part, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        out.print(text, soft_wrap=True)


def _section(out: Console, heading: str, parts: Iterable[RenderableType]) -> None:
    if shown := list(parts):
        _print(out, Group("", plain(heading, "bold blue"), Padding(Group(*shown), (0, 0, 0, INDENT))))


def _bullets(sentences: list[str]) -> Iterator[RenderableType]:
    for sentence in sentences:
        line = Table.grid(padding=(0, 1))
        line.add_column()
        line.add_column(overflow="fold")
        line.add_row("-", plain(sentence))
        yield line if len(sentences) > 1 else plain(sentence)


def _suggestions(out: Console, explanation: Explanation) -> None:
    if explanation.suggestions:
        _print(out, Group("", plain("What would make it match", "bold blue")))
    for number, suggestion in enumerate(explanation.suggestions, 1):
        gain = f"Gains {counted(suggestion.slots_gained, 'slot')}, {suggestion.slots_free:,} free now."
        line = Table.grid(padding=(0, 1))
        line.add_column()
        line.add_column(overflow="fold")
        words = [plain(suggestion.summary), plain(gain, "green"), plain(suggestion.caution, "yellow")]
        line.add_row(f"{' ' * INDENT}{number}.", Text(" ").join(filter(None, words)))
        _print(out, line)
        # A command is never wrapped, so that it can be copied.
        out.print(plain(f"{' ' * (INDENT + 3)}{suggestion.command}", "cyan"), soft_wrap=True)


def _findings(explanation: Explanation) -> Iterator[RenderableType]:
    for finding in explanation.findings[-10:]:
        span = f"since {local_time(finding.time, explanation.zone)}"
        if finding.closed_at is not None:
            span = f"{local_time(finding.time, explanation.zone)} to {local_time(finding.closed_at, explanation.zone)}"
        style = "red" if finding.confidence is Confidence.CONFIRMED else "yellow"
        yield Text("  ").join([plain(finding.rule, "bold"), plain(finding.confidence.value, style), plain(span, "dim")])
        yield Padding(plain(finding.summary), (0, 0, 0, INDENT))


def _settings(explanation: Explanation, every: bool) -> Iterator[RenderableType]:
    table = Table.grid(padding=(0, 2))
    table.add_column(overflow="fold")
    table.add_column(overflow="fold")
    for key, value, origin in settings_of(explanation.policy):
        if every or origin != DEFAULT or key == "mode":
            table.add_row(plain(f"{key} = {json.dumps(value, ensure_ascii=False)}"), plain(origin, "dim"))
    yield table
    if not every:
        yield plain("The rest are defaults; --all lists them.", "dim")
