"""What a job's ad says about why it is idle."""

from classad2 import ClassAd, ExprTree

from condorwatch.classads.values import number, text, whole
from condorwatch.core.model.job import ON_A_SLOT, Status, WaitsFor

PARALLEL_UNIVERSE = 11
IDLE_ATTRIBUTES = (
    *("DeferralTime", "CronMinute", "CronHour", "JobCoolDownExpiration"),
    *("ConcurrencyLimits", "Managed"),
)
ROUTED = "External"  # the job router has taken it, and runs a copy in its place
NOT_ROUTED = f'Managed =!= "{ROUTED}"'


def last_vacate(ad: ClassAd, status: Status) -> float | None:
    """On 25.x LastVacateTime stays at a job's first vacate, so after that the end of its last run stands in."""
    started = number(ad, "JobLastStartDate" if status in ON_A_SLOT else "JobCurrentStartDate")
    if (whole(ad, "NumVacates") or 0) > 1 and started:
        return started + (number(ad, "LastRemoteWallClockTime") or 0)
    return number(ad, "LastVacateTime")


def was_released_early(ad: ClassAd) -> bool:
    """A schedd leaves such a job out of every negotiation, until a submit or a release has it list its jobs again."""
    if (whole(ad, "JobStatus"), whole(ad, "LastJobStatus")) != (Status.IDLE, Status.HELD):
        return False
    ended, released = last_vacate(ad, Status.IDLE), number(ad, "EnteredCurrentStatus")
    return ended is not None and released is not None and ended >= released


def waits_for(ad: ClassAd, now: float) -> WaitsFor | None:
    """What keeps an idle job waiting by design, even beside a free slot."""
    if text(ad, "Managed") == ROUTED:
        return WaitsFor.JOB_ROUTER
    if (number(ad, "JobCoolDownExpiration") or 0) > now:
        return WaitsFor.COOL_DOWN
    if (number(ad, "DeferralTime") or 0) > now or "CronMinute" in ad or "CronHour" in ad:
        return WaitsFor.DEFERRAL
    # concurrency_limits_expr gives an expression, which may need a slot to have a value.
    if text(ad, "ConcurrencyLimits") or isinstance(ad.get("ConcurrencyLimits"), ExprTree):
        return WaitsFor.CONCURRENCY_LIMIT
    if whole(ad, "JobUniverse") == PARALLEL_UNIVERSE:
        return WaitsFor.ANOTHER_SCHEDULER
    return None
