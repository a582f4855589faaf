"""Evaluates an expression with HTCondor's own evaluator, once for each group of slots that it cannot tell apart."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

# Until this is imported, a bare name does not fall through to the other ad and countMatches() does not exist.
import htcondor2  # noqa: F401
from classad2 import ClassAd, ClassAdException, ExprTree, Value

from condorwatch.classads.structure import MIRRORED, Comparison, Reference, shape
from condorwatch.matching.columns import Column
from condorwatch.matching.edited_job import Job
from condorwatch.matching.reach import Reach, Side, View, reach_of
from condorwatch.matching.slot_table import SlotTable
from condorwatch.matching.slotsets import SlotSet, first, members, slot_set

_MAX_REMEMBERED = 20_000
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(slots=True)
class Truth:
    """Where a clause is true and where false. On the other known slots it is undefined or an error."""

    known: SlotSet = 0
    true: SlotSet = 0
    false: SlotSet = 0


Memory = dict[Hashable, Truth]  # shared by all jobs, so that a clause which they have in common is evaluated once


class Evaluator:
    def __init__(self, table: SlotTable, view: View, job: Job, memory: Memory) -> None:
        self.table = table
        self.view = view
        self.job = job
        self._memory = memory
        self._reaches: dict[tuple[str, Side], Reach] = {}

    def reach(self, text: str, side: Side) -> Reach:
        if (text, side) not in self._reaches:
            self._reaches[text, side] = reach_of(text, side, self.job, self.view)
        return self._reaches[text, side]

    def truth(self, text: str, side: Side, among: SlotSet) -> Truth:
        """Covers at least the slots in `among`."""
        reach = self.reach(text, side)
        if len(self._memory) > _MAX_REMEMBERED:
            self._memory.clear()
        job_values = tuple((name, self.job.text(name)) for name in sorted(reach.job))
        key = (text, side, job_values, self._columns(reach), self if reach.opaque else None)
        truth = self._memory.setdefault(key, Truth())
        if unknown := among & ~truth.known:
            true, false = self._against_threshold(text, side, unknown) or self._by_groups(text, side, unknown)
            truth.true |= true
            truth.false |= false
            truth.known |= unknown
        return truth

    def _by_groups(self, text: str, side: Side, among: SlotSet) -> tuple[SlotSet, SlotSet]:
        groups = self._groups(self.reach(text, side), among)
        answers = {index: _as_bool(value) for index, value in self._each(ExprTree.eval, text, side, groups)}
        if len(groups) == 1:
            (answer,) = answers.values()
            return among if answer else 0, among if answer is False else 0
        true = slot_set(index for leader, group in groups.items() if answers[leader] for index in group)
        neither = slot_set(index for leader, group in groups.items() if answers[leader] is None for index in group)
        return true, among & ~true & ~neither

    def _against_threshold(self, text: str, side: Side, among: SlotSet) -> tuple[SlotSet, SlotSet] | None:
        """`Disk >= RequestDisk` and the like, where no two slots are alike: only the threshold is evaluated."""
        found = shape(text)
        if not isinstance(found, Comparison) or found.operator not in _ORDERINGS:
            return None
        for size, threshold, compare in (
            (found.left, found.right, _ORDERINGS[found.operator]),
            (found.right, found.left, _ORDERINGS[MIRRORED[found.operator]]),
        ):
            if (sizes := self._slot_integers(size, side)) is not None:
                groups = self._groups(self.reach(threshold, side), among)
                limits = dict(self._each(ExprTree.eval, threshold, side, groups))
                if all(type(limit) in (int, float) for limit in limits.values()):
                    true = slot_set(
                        index
                        for leader, group in groups.items()
                        for index in group
                        if compare(sizes[index], limits[leader])
                    )
                    return true, among & ~true
        return None

    def _slot_integers(self, text: str, side: Side) -> list[int] | None:
        reference, reach = shape(text), self.reach(text, side)
        if (
            isinstance(reference, Reference)
            and reach.slot == {reference.name}
            and not any(map(self.job.text, reach.job))
        ):
            return self.view(reference.name).integers
        return None

    def values(self, text: str, side: Side, among: SlotSet) -> set[str | float]:
        """The different strings and numbers that the expression gives on these slots."""
        if (integers := self._slot_integers(text, side)) is not None:
            return {integers[index] for index in members(among)}
        found = self._each(ExprTree.eval, text, side, self._groups(self.reach(text, side), among))
        return {value for _, value in found if type(value) in (str, int) or _is_finite_float(value)}

    def value_text(self, text: str, side: Side, index: int) -> str:
        """The expression's value on one slot, as an expression."""
        ((_, value),) = self._each(ExprTree.simplify, text, side, [index])
        return repr(value) if isinstance(value, ExprTree) else "error"

    def _columns(self, reach: Reach) -> tuple[Column, ...]:
        return tuple(map(self.view, sorted(reach.slot)))

    def _groups(self, reach: Reach, among: SlotSet) -> Mapping[int, Iterable[int]]:
        """Slots that are alike in all that is read, under one slot to evaluate for them. Iterate each group once."""
        if reach.opaque:
            return {index: [index] for index in members(among)}
        varying = tuple(column for column in self._columns(reach) if not column.uniform)
        if not varying:
            return {first(among): members(among)} if among else {}
        alike, groups = self.table.first_alike(varying), defaultdict(list)
        for index in members(among):
            groups[alike[index]].append(index)
        return groups

    def _each(
        self, evaluate: Callable[..., Any], text: str, side: Side, indexes: Iterable[int]
    ) -> Iterator[tuple[int, Any]]:
        reach = self.reach(text, side)
        expression, job = ExprTree(text), self.job.as_ad(None if reach.opaque else reach.job)
        for index, slot in self._full_ads(indexes) if reach.opaque else self._small_ads(reach, indexes):
            try:
                yield index, evaluate(expression, job, slot) if side is Side.JOB else evaluate(expression, slot, job)
            except (ClassAdException, ValueError):  # a cycle, a runaway expression or a string that is not UTF-8
                yield index, Value.Error

    def _small_ads(self, reach: Reach, indexes: Iterable[int]) -> Iterator[tuple[int, ClassAd]]:
        """One ad, rewritten for each slot: copying a slot's ad costs ten times as much as evaluating against it."""
        ad, columns = ClassAd(), self._columns(reach)
        held: dict[str, str | None] = {}
        for index in indexes:
            for column in columns:
                if (text := column[index]) != held.get(column.name):
                    held[column.name] = text
                    _assign(ad, column.name, text)
            yield index, ad
            columns = tuple(column for column in columns if not column.uniform)

    def _full_ads(self, indexes: Iterable[int]) -> Iterator[tuple[int, ClassAd]]:
        resources = self.table.resources
        columns = [self.view(name) for resource in resources for name in (resource, f"available{resource}")]
        for index in indexes:
            ad = self.table.ads[index]
            if changed := [column for column in columns if column[index] != self.table.now(column.name)[index]]:
                ad = ClassAd(repr(ad))
                for column in changed:
                    _assign(ad, column.name, column[index])
            yield index, ad


def _assign(ad: ClassAd, name: str, text: str | None) -> None:
    if text is None:
        del ad[name]
    else:
        ad[name] = int(text) if text.isdigit() else ExprTree(text)


def _as_bool(value: object) -> bool | None:
    return bool(value) if type(value) in (bool, int, float) else None  # Undefined and Error are subclasses of int


def _is_finite_float(value: object) -> bool:
    return isinstance(value, float) and math.isfinite(value)
