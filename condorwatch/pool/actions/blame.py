"""Why the schedd left a job alone although the job was as the guard wanted it. Its own answer does not say."""

from functools import cached_property

from classad2 import ClassAd

from condorwatch.classads.values import text
from condorwatch.core.model.order import ActionResult, Receipt
from condorwatch.pool import daemons
from condorwatch.pool.setup_probe import SetupProbe

NO_RIGHT = Receipt(ActionResult.REFUSED, f"the schedd did not allow it. {daemons.RIGHTS_ADVICE}")


class Blame:
    """For one batch of orders, so that the schedd is asked about this account once."""

    @cached_property
    def _is_super_user(self) -> bool | None:
        return SetupProbe().is_super_user()

    @cached_property
    def _identity(self) -> str | None:
        known = SetupProbe().identity()
        return known[0] if known else None

    def receipt(self, ad: ClassAd, attribute: str | None = None) -> Receipt:
        """`attribute` is the one that was not set, if the order was an edit."""
        if self._is_super_user or (self._identity and self._identity == text(ad, "User")):
            rights = "although this account may change the job"
        elif self._is_super_user is None:
            rights = "and does not say whether this account may change the job, which `condorwatch doctor` checks"
        else:
            return NO_RIGHT
        if attribute is None:
            return Receipt(ActionResult.FAILED, f"the schedd did not do it, {rights}; its SchedLog may say why")
        lists = "IMMUTABLE_JOB_ATTRS, PROTECTED_JOB_ATTRS or SECURE_JOB_ATTRS"
        detail = f"the schedd did not set {attribute}, {rights}; see its SchedLog, and whether {lists} names it"
        return Receipt(ActionResult.FAILED, detail)
