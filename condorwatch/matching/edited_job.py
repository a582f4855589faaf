"""A job as the negotiator would see it, with edits laid over an ad that is never changed."""

from collections.abc import Iterable, Mapping

from classad2 import ClassAd, ExprTree

from condorwatch.classads.old_syntax import old_text, parse_old, storable
from condorwatch.core.model.match import Edit
from condorwatch.matching.slot_table import text_of


class Job:
    """Attribute names are lower case, and expressions are new-syntax text."""

    def __init__(self, ad: ClassAd, changes: Mapping[str, str] | None = None) -> None:
        self.ad = ad
        self._changes = dict(changes or {"jobstatus": "1"})  # a held or running job is matched only once it is idle
        self._texts: dict[str, str | None] = dict(self._changes)

    def text(self, name: str) -> str | None:
        if name not in self._texts:
            self._texts[name] = text_of(self.ad, name)
        return self._texts[name]

    def spelling(self, name: str) -> str:
        return next((str(key) for key in self.ad if key.lower() == name.lower()), name)

    def changed(self, changes: Mapping[str, str]) -> "Job":
        return Job(self.ad, self._changes | {name.lower(): text for name, text in changes.items()})

    def edited(self, edits: Iterable[Edit]) -> "Job":
        return self.changed({edit.attribute: repr(parse_old(edit.value)) for edit in edits})

    def edits_for(self, changes: Mapping[str, str]) -> tuple[Edit, ...] | None:
        """None if the schedd's syntax cannot hold a new value, or could not take an old one back."""
        edits = []
        for name, text in changes.items():
            value, present = storable(text), text_of(self.ad, name)
            if value is None or (present is not None and storable(present) is None):
                return None
            edits.append(Edit(self.spelling(name), value, old_text(self.ad, name)))
        return tuple(edits)

    def as_ad(self, names: Iterable[str] | None = None) -> ClassAd:
        """A new ad with these attributes, or with all."""
        ad = ClassAd()
        for name in [*self.ad, *self._changes] if names is None else names:
            if name.lower() in self._changes:
                ad[name] = ExprTree(self._changes[name.lower()])
            elif self.text(name) is not None:
                ad[name] = self.ad.lookup(name)
        return ad
