"""Fetches only the slot attributes that some jobs can read. Whole ads take six times as long."""

from collections.abc import Sequence

from classad2 import ClassAd, quote
from htcondor2 import AdType, Collector

from condorwatch.classads.structure import mentions
from condorwatch.matching.fit import REQUIREMENTS
from condorwatch.matching.reach import Side
from condorwatch.matching.slot_table import OWN_NEEDS, STANDARD_RESOURCES, text_of
from condorwatch.matching.slots import Slots
from condorwatch.matching.why_not.misspellings import nearest

_WHOLE_ADS = 100


def fetch_slots(collector: Collector, jobs: Sequence[ClassAd]) -> Slots:
    """The result answers for these jobs only. The collector's errors are passed on."""
    names = _names_in(jobs)
    # The collector adds whatever the projected expressions refer to, so Requirements brings the whole policy along.
    ads = collector.query(AdType.Startd, projection=sorted(names))
    whole = _sample(collector, ads)
    if corrections := _corrections(jobs, whole) - names:
        ads = collector.query(AdType.Startd, projection=sorted(names | corrections))
    by_name = {ad.get("Name"): ad for ad in whole}
    slots = Slots(by_name.get(ad.get("Name"), ad) for ad in ads)
    if all(_suffices(names, slots, job) for job in jobs):
        return slots
    return Slots(collector.query(AdType.Startd))


def _names_in(jobs: Sequence[ClassAd]) -> set[str]:
    read = {resource.lower() for resource in STANDARD_RESOURCES}
    for job in jobs:
        read |= _mentioned(job)
        read |= {name.lower().removeprefix("request") for name in job if name.lower().startswith("request")}
    prefixes = ("", "totalslot", "total")
    return {*OWN_NEEDS, *(prefix + name for name in read if name.isidentifier() for prefix in prefixes)}


def _sample(collector: Collector, ads: list[ClassAd]) -> list[ClassAd]:
    """Some whole ads: a misspelt name can be corrected only by names that the job does not mention."""
    names = [str(ad.get("Name", "")) for ad in ads if ad.get("DynamicSlot") is not True]
    chosen = ",".join(map(quote, names[:: len(names) // _WHOLE_ADS + 1]))
    return list(collector.query(AdType.Startd, constraint=f"member(Name,{{{chosen}}})"))


def _corrections(jobs: Sequence[ClassAd], sample: list[ClassAd]) -> set[str]:
    """A correction must be tried against every slot, not only the sample."""
    real = {name.lower() for ad in sample for name in ad}
    unheard = {name for job in jobs for name in _mentioned(job) if name not in real and text_of(job, name) is None}
    return {found for name in unheard if (found := nearest(name, real))}


def _mentioned(job: ClassAd) -> set[str]:
    return {reference.name for name in job for reference in mentions(text_of(job, name) or "").references}


def _suffices(names: set[str], slots: Slots, job: ClassAd) -> bool:
    """Not if attribute names are computed, or if a slot's policy reads a resource whose whole size was left out."""
    fit = slots.fit(job)
    if any(fit.whole.reach(REQUIREMENTS, side).opaque for side in Side):
        return False
    resources = fit.whole.reach("MY.Start", Side.SLOT).slot & fit.table.resources.keys()
    return all(f"totalslot{resource}" in names for resource in resources)
