"""Works out an order's exact edits and proves them against the slots. It changes nothing."""

import re
from dataclasses import replace

from classad2 import ClassAd

from condorwatch.classads.old_syntax import old_text, parse_old, print_old, quote_old
from condorwatch.core.actions import AVOID_MACHINE
from condorwatch.core.model.match import Edit
from condorwatch.core.model.order import Order, Receipt, Withheld
from condorwatch.matching.slots import Slots

# The expiry is part of the expression, so an exclusion ends on time even if condorwatch is gone by then.
_EXCLUSION = re.compile(
    r' && \(time\(\) > (?P<until>\d+) \|\| (?P<place>TARGET\.Machine (?:=!=|isnt) "[^"]*"'
    r"(?: \|\| TARGET\.SlotID (?:=!=|isnt) \d+)?)\)"
)


def prepare(order: Order, ad: ClassAd, slots: Slots | None, absent: Slots | None = None) -> Order | Receipt:
    """The order with its edits complete, old text included, or the reason not to make them."""
    if order.action is AVOID_MACHINE:
        assert slots is not None
        return _avoid(order, ad, slots)
    edits = []
    for edit in order.edits:
        present, value = old_text(ad, edit.attribute), print_old(parse_old(edit.value))
        if edit.old is not None and edit.old != stored_text(ad, edit.attribute):
            return Receipt.withhold(Withheld.JOB_STATE, f"{edit.attribute} has been changed since, to {present}")
        if value != stored_text(ad, edit.attribute):
            edits.append(Edit(edit.attribute, value, stored_text(ad, edit.attribute)))
    if not edits:
        return Receipt.withhold(Withheld.NO_REMEDY, "the job already has that value")
    if slots is not None and not any(some and some.count_fitting(ad, edits) for some in (slots, absent)):
        return Receipt.withhold(Withheld.NO_REMEDY, "no slot would take the job after the change")
    return replace(order, edits=tuple(edits))


def stored_text(ad: ClassAd, attribute: str) -> str | None:
    """The schedd rounds some sizes up, and keeps what was written in a second attribute."""
    return old_text(ad, f"{attribute}_RAW") or old_text(ad, attribute)


def _avoid(order: Order, ad: ClassAd, slots: Slots) -> Order | Receipt:
    present = old_text(ad, "Requirements") or "true"
    earlier = list(_EXCLUSION.finditer(present))
    own = _EXCLUSION.sub("", present) if earlier else f"({present})"
    in_force = {found["place"]: int(found["until"]) for found in earlier if int(found["until"]) > order.decided_at}

    def fitting(places: list[str]) -> int:
        # Without the expiry, which the matcher would rightly call a passing refusal.
        return slots.count_fitting(ad, [Edit("Requirements", own + "".join(f" && ({place})" for place in places))])

    before, why = fitting(list(in_force)), "the job already avoids that place, or it is no longer in the pool"
    for choice in order.avoid:
        places = in_force | {_anywhere_but(place): int(order.avoid_until or 0) for place in choice}
        left = fitting(list(places))
        if 0 < left < before:
            value = own + "".join(f" && (time() > {until} || {place})" for place, until in places.items())
            return replace(order, avoid=(choice,), edits=(Edit("Requirements", print_old(parse_old(value)), present),))
        if not left:
            why = f"avoiding {', '.join(choice)} would take away the job's last matching slot"
    return Receipt.withhold(Withheld.NO_REMEDY, why)


def _anywhere_but(place: str) -> str:
    machine = f"TARGET.Machine =!= {quote_old(re.sub(r'[^A-Za-z0-9_.:-]', '?', place.rpartition('@')[2]))}"
    slot = re.match(r"slot(\d+)@", place)
    return f"{machine} || TARGET.SlotID =!= {slot[1]}" if slot else machine
