"""The match analysis, for people."""

from collections.abc import Iterator
from dataclasses import asdict

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from condorwatch.cli.render.tables import plain
from condorwatch.core.text.formatting import counted, listed, size
from condorwatch.matching.results import Analysis, RefusingClause

_CLASSES = {
    "free": ("matching and free", "green"),
    "busy": ("matching, but busy", "green"),
    "offline": ("matching, but offline", "yellow"),
    "job_refuses": ("refused by the job", "red"),
    "slot_refuses": ("refusing the job", "red"),
    "both_refuse": ("both refused by the job and refusing it", "red"),
}
_NATURES = {"lasting": "", "passing": "for now only", "unknown": "only the negotiator can tell"}
_SIDES = {"job": "The job refuses slots by", "slot": "Slots refuse the job by"}
_SLOT = "slot"
SHOWN_WHEN_IT_MATCHES = 3


def mismatch(match: Analysis, every: bool) -> Iterator[RenderableType]:
    counts, classes = _counted_lines(), asdict(match.classes)
    for name, (words, style) in _CLASSES.items():
        if classes[name]:
            counts.add_row(plain(f"{classes[name]:,}", f"bold {style}"), plain(words))
    yield counts
    matches = bool(match.classes.free or match.classes.busy)
    for side, heading in _SIDES.items():
        refusals = [refusal for refusal in match.refusals if refusal.side == side]
        if refusals:
            lines = _counted_lines()
            for refusal in refusals[: SHOWN_WHEN_IT_MATCHES if matches and not every else None]:
                lines.add_row(plain(f"{refusal.slots:,}", "bold"), _clause(refusal))
            yield from ("", plain(heading), lines)
    if remarks := list(_remarks(match, matches)):
        yield ""
        yield from map(plain, remarks)


def _counted_lines() -> Table:
    lines = Table.grid(padding=(0, 2))
    lines.add_column(justify="right", min_width=3, no_wrap=True)
    lines.add_column(overflow="fold")
    return lines


def _clause(refusal: RefusingClause) -> Text:
    remarks = [f"in {' > '.join(refusal.path)}" if len(refusal.path) > 1 else "", _NATURES[refusal.nature]]
    text = plain(refusal.clause, "cyan")
    if any(remarks):
        text.append_text(plain(f"  ({'; '.join(filter(None, remarks))})", "not bold dim default"))
    if values := ", ".join(f"{name} = {value}" for name, value in refusal.values.items()):
        return Text("\n").join([text, plain(f"on {refusal.example_slot}: {values}", "dim")])
    return text


def _remarks(match: Analysis, matches: bool) -> Iterator[str]:
    for undefined in match.undefined:
        yield f"No slot defines {undefined.name}." + (
            f" Did you mean {undefined.nearest}?" if undefined.nearest else ""
        )
    for missing in match.missing:
        lacks = f"The job lacks {missing.name}, which is wanted by {counted(missing.slots_refusing, 'slot')}"
        if not missing.makes_difference:
            yield f"{lacks}; that makes no difference, since something else rules them out too."
        else:
            yield f"{lacks}." + (f" Is its {missing.nearest} a misspelling?" if missing.nearest else "")
    for conflict in match.conflicts:
        each = zip(conflict.clauses, conflict.slots_each, strict=True)
        yield f"No slot meets these together: {listed([f'{text} ({counted(n, _SLOT)})' for text, n in each])}."
    for request in match.oversized:
        unit = f" {request.unit}".rstrip()
        yield f"{request.attribute} is {request.requested:,}{unit}, and the largest slot has {request.largest:,}{unit}."
    if machines := match.whole_machines:
        which = machines.example if machines.count == 1 else f"{machines.count:,} machines, such as {machines.example},"
        yield (
            f"The static slots are too small, but {which} would take the job as it is with partitionable slots, which "
            "are cut to each job's size. The admin can put `use FEATURE : PartitionableSlot` in place of the "
            "NUM_SLOTS and SLOT_TYPE settings there, and restart the startd."
        )
    for measured in match.measurements:
        yield f"{measured.attribute} is {size(measured.kb)}. {measured.meaning}"
    if match.slots_come_and_go and not matches:
        yield "Slots come and go in this pool, so one that matches may yet appear."
