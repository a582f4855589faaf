"""The slots of a pool, read one attribute at a time, as they are now and as they would be if empty."""

import re
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from functools import cached_property, lru_cache

from classad2 import ClassAd

from condorwatch.classads.structure import mentions, substitute
from condorwatch.matching.columns import Column, first_alike, number
from condorwatch.matching.slotsets import SlotSet, members, union

_SAMPLE = 100
PILOT_MARKS = ("glidein_site", "glidein_toretire", "is_glidein", "annexname")
STANDARD_RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
# What is read here whatever the job; a projection must include all of it.
OWN_NEEDS = (
    *("name", "machine", "requirements", "start", "withinresourcelimits", "machineresources", "partitionableslot"),
    *("dynamicslot", "state", "draining", "offline", "absent", *PILOT_MARKS),
)


def text_of(ad: ClassAd, name: str) -> str | None:
    try:
        return repr(ad.lookup(name))
    except KeyError:
        return None


def _texts_of(ads: Iterable[ClassAd], name: str) -> list[str | None]:
    """`text_of` for many ads. A plain value comes three times faster as a value than as an expression."""
    texts: list[str | None] = []
    printed: dict[object, str | None] = {None: None}
    for ad in ads:
        try:
            value = ad.get(name)
        except UnicodeDecodeError:
            value = ...
        if type(value) is int:
            texts.append(str(value))
        elif value is None or type(value) in (str, bool):
            texts.append(printed[value] if value in printed else printed.setdefault(value, text_of(ad, name)))
        else:
            texts.append(text_of(ad, name))
    return texts


class SlotTable:
    """Attribute names are lower case throughout."""

    def __init__(self, ads: Iterable[ClassAd]) -> None:
        by_name = sorted(((str(ad.get("Name", "")), ad) for ad in ads), key=lambda pair: pair[0])
        parents = {name for name, ad in by_name if ad.get("PartitionableSlot") is True}
        self.names: list[str] = []
        self.ads: list[ClassAd] = []
        self._children: dict[str, list[ClassAd]] = defaultdict(list)
        for name, ad in by_name:
            if ad.get("DynamicSlot") is True and (parent := re.sub(r"_\d+(?=@|$)", "", name, count=1)) in parents:
                self._children[parent].append(ad)
            else:
                self.names.append(name)
                self.ads.append(ad)
        self.everything: SlotSet = (1 << len(self.ads)) - 1
        self._now: dict[str, Column] = {}
        self._whole: dict[str, Column] = {}
        self.first_alike = lru_cache(maxsize=256)(first_alike)

    def __len__(self) -> int:
        return len(self.ads)

    def now(self, name: str) -> Column:
        """The attribute as advertised."""
        if name not in self._now:
            texts = _texts_of(self.ads, name)
            if self._is_device_list(name):
                texts = [text and _with_devices(text, ad) for text, ad in zip(texts, self.ads, strict=True)]
            self._now[name] = Column(name, texts)
        return self._now[name]

    def whole(self, name: str) -> Column:
        """The attribute as it would be if the slot were empty."""
        if name not in self._whole:
            now = self.now(name)
            changes = {index: text for index, text in self._when_empty(name) if text != now[index]}
            texts = [changes.get(index, text) for index, text in enumerate(now.texts)]
            self._whole[name] = Column(name, texts) if changes else now
        return self._whole[name]

    def _when_empty(self, name: str) -> Iterable[tuple[int, str]]:
        if name in self.resources:
            totals = self.now(f"totalslot{name}")
            for index in members(self.partitionable):
                if (total := number(totals[index])) is not None:
                    yield index, str(int(total))
        elif self._is_device_list(name):
            for index in members(self.partitionable & self.now(name).defined):
                lent = [_with_devices(text_of(ad, name) or "{}", ad) for ad in self._children[self.names[index]]]
                lists = (text.strip("{ }") for text in (self.now(name)[index] or "", *lent))
                yield index, "{ " + ",".join(filter(None, lists)) + " }"
        elif name == "requirements":
            # A slot that drains, is being claimed or is evicting advertises a bare `false`, and may hide its START.
            for index in members(self.now(name).where("false") & ~self.available):
                shown = [part for part in ("Start", "WithinResourceLimits") if self.now(part.lower())[index]]
                yield index, " && ".join(shown) or "true"

    def _is_device_list(self, name: str) -> bool:
        return name.startswith("available") and name.removeprefix("available") in self.resources

    @cached_property
    def resources(self) -> dict[str, str]:
        """The spelling of each resource that a job can request."""
        listed = " ".join(sorted(filter(None, self.now("machineresources").distinct)))
        names = [*STANDARD_RESOURCES, *re.findall(r"\w+", listed)]
        return {name.lower(): name for name in names if name.lower() != "swap"}

    @cached_property
    def attribute_names(self) -> set[str]:
        """For spelling hints. Listing an ad's names is slow, so among ads of one size only a sample is read."""
        by_size = defaultdict(list)
        for ad in self.ads:
            by_size[len(ad)].append(ad)
        return {name for ads in by_size.values() for ad in ads[:: len(ads) // _SAMPLE + 1] for name in ad}

    @cached_property
    def partitionable(self) -> SlotSet:
        return self.now("partitionableslot").where("true")

    @cached_property
    def static(self) -> SlotSet:
        return self.everything & ~self.partitionable & ~self.now("dynamicslot").where("true")

    @cached_property
    def undivided(self) -> "SlotTable":
        """The same slots, but each static one, when empty, has all the resources of its machine."""
        table = copy(self)
        table._whole = {}
        for name in self.resources:
            texts, totals = list(self.whole(name).texts), self.now(f"total{name}")
            for index in members(self.static):
                if (total := number(totals[index])) is not None:
                    texts[index] = str(int(total))
            table._whole[name] = Column(name, texts)
        return table

    @cached_property
    def offline(self) -> SlotSet:
        return self.now("offline").where("true") | self.now("absent").where("true")

    @cached_property
    def resting(self) -> SlotSet:
        """Slots that take no work for a while: they drain, or their owner is using the machine."""
        return self.now("draining").where("true") | self.now("state").where('"Owner"', '"Drained"')

    @cached_property
    def available(self) -> SlotSet:
        return self.now("state").where('"Unclaimed"', '"Backfill"') & ~self.offline & ~self.resting

    @cached_property
    def come_and_go(self) -> bool:
        orphans = self.now("dynamicslot").where("true")  # their parents are missing, so the picture is incomplete
        pilots = union(self.now(name).defined & ~self.now(name).where("false") for name in PILOT_MARKS)
        return bool(self.offline | orphans | pilots)

    def largest(self, resource: str, among: SlotSet) -> int | None:
        column = self.whole(resource)
        sizes = (number(text) for text in {column[index] for index in members(among)})
        return max((int(size) for size in sizes if size is not None), default=None)


def _with_devices(device_list: str, ad: ClassAd) -> str:
    """AvailableGPUs names one nested ad per device. Each name is unique in the pool, so none is worth a column."""
    if not mentions(device_list).references:
        return device_list
    return substitute(device_list, lambda device: text_of(ad, device.name) or "undefined")
