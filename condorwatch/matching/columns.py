"""One attribute across all slots, and which slots are alike in a few attributes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from condorwatch.classads.structure import Mentions, mentions
from condorwatch.matching.slotsets import SlotSet, slot_set


class Column:
    """Each slot's expression for the attribute, as text; None where it has none. Columns compare by identity."""

    def __init__(self, name: str, texts: Sequence[str | None]) -> None:
        self.name = name
        self.distinct = frozenset(texts)
        self.uniform = len(self.distinct) == 1
        self.texts = texts

    def __getitem__(self, index: int) -> str | None:
        return self.texts[index]

    @cached_property
    def mentions(self) -> Mentions:
        each = {mentions(text) for text in self.distinct if text and not text.isdigit()}
        return Mentions(
            tuple({reference for found in each for reference in found.references}),
            frozenset(function for found in each for function in found.functions),
            any(found.opaque for found in each),
        )

    @cached_property
    def slots_by_text(self) -> dict[str | None, SlotSet]:
        if self.uniform:
            return {self.texts[0]: (1 << len(self.texts)) - 1}
        indexes = defaultdict(list)
        for index, text in enumerate(self.texts):
            indexes[text].append(index)
        return {text: slot_set(found) for text, found in indexes.items()}

    @cached_property
    def defined(self) -> SlotSet:
        if self.uniform:
            return 0 if self.texts[0] is None else (1 << len(self.texts)) - 1
        return slot_set(index for index, text in enumerate(self.texts) if text is not None)

    @cached_property
    def integers(self) -> list[int] | None:
        """Each slot's value, if all are plain integers and not all the same."""
        if self.uniform or not all(text and text.isdigit() for text in self.distinct):
            return None
        return [int(text or 0) for text in self.texts]

    def where(self, *texts: str) -> SlotSet:
        return sum(self.slots_by_text.get(text, 0) for text in texts)


def first_alike(columns: Sequence[Column]) -> list[int]:
    """For each slot, the first slot that has the same text in every one of these columns, none of them uniform."""
    firsts: dict[tuple[str | None, ...], int] = {}
    rows = zip(*(column.texts for column in columns), strict=True)
    return [firsts.setdefault(row, index) for index, row in enumerate(rows)]


def number(text: str | None) -> float | None:
    try:
        return float(text) if text and (text[0].isdigit() or text[0] == "-") else None
    except ValueError:
        return None
