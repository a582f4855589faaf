"""A set of slots is an integer whose nth bit stands for the nth slot: small, and quick to intersect."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_

SlotSet = int


def slot_set(indexes: Iterable[int]) -> SlotSet:
    listed = list(indexes)
    bits = bytearray(max(listed, default=0) // 8 + 1)
    for index in listed:
        bits[index >> 3] |= 1 << (index & 7)
    return int.from_bytes(bits, "little")


def members(slots: SlotSet) -> Iterator[int]:
    digits = f"{slots:b}"[::-1]
    index = digits.find("1")
    while index >= 0:
        yield index
        index = digits.find("1", index + 1)


def first(slots: SlotSet) -> int:
    return (slots & -slots).bit_length() - 1


def union(sets: Iterable[SlotSet]) -> SlotSet:
    return reduce(or_, sets, 0)
