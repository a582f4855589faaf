"""A job is held for using more memory than it asked for."""

import math
from dataclasses import dataclass

from condorwatch.core.actions import REPAIR
from condorwatch.core.model import holds
from condorwatch.core.model.action import Step
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import Hold, Status
from condorwatch.core.model.match import Edit
from condorwatch.core.model.units import GIB, Factor, Size
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.rule import JobRule, Needs
from condorwatch.core.rules.view import JobView
from condorwatch.core.text.formatting import size

# The job is killed a moment after its last sample, or by a policy that rounds that sample up.
AT_THE_LIMIT = 0.9
_UNPROVED = ", perhaps", "nothing shows that its limit is the cause, so it is left as it is"


@dataclass(frozen=True)
class Settings(RuleSettings):
    steps: tuple[Step, ...] = (Step(REPAIR),)
    factor: Factor = 1.5
    max_memory: Size = 64 * GIB
    system_holds: bool = False


@dataclass(frozen=True)
class _Sizes:
    """In MB."""

    request: int | None  # now
    limit: int | None  # of the run that was held
    peak: int | None

    @property
    def too_little(self) -> int:
        """The most that is known not to be enough."""
        return max(self.limit or 0, self.peak or 0)


def check(job: JobView, settings: Settings) -> Sighting | None:
    hold = job.hold
    if hold is None or holds.kind_of(hold) is not holds.MEMORY:
        return None
    # Only the ad shows the job's own policy. Where there is a queue, it arrives a moment after the hold event.
    if job.ad.manages_own_memory if job.ad else job.pool:
        return None
    sizes = _sizes(job, hold)
    largest = job.ad.match.largest_memory_mb or 0 if job.ad and job.ad.match else None
    most = settings.max_memory >> 20
    # The next run starts with the last one's rounded MemoryUsage, for which a policy would hold it again at once.
    rounded = (job.ad and job.ad.memory_mb) or 0
    wanted = max(math.ceil(sizes.too_little * settings.factor), sizes.too_little + 1, rounded)
    new_request = min(wanted, most, most if largest is None else largest)
    is_proved = _reached_limit(hold, sizes)
    is_disproved = not is_proved and bool(sizes.peak and sizes.limit)
    obstacle = _obstacle(hold, sizes, new_request, largest, settings) or (None if is_proved else _UNPROVED)
    # An owner's expression that makes half of the step up, or more, is trusted with the rest.
    own = (job.ad and job.ad.next_request_mb) or 0
    suffices = (wanted + sizes.too_little) / 2 <= own <= (own if largest is None else largest)
    release_repairs = is_proved and suffices and not _is_the_sites(hold, settings)
    if release_repairs:
        obstacle = (
            ", and its request has grown",
            f"its own RequestMemory now gives {_mb(own)}, so it only needs releasing",
        )

    allowed = f" at a limit of {_mb(sizes.limit)}" if sizes.limit else ""
    used = f", having used {_mb(sizes.peak)}" if sizes.peak else ""
    cause, ending = obstacle or ("", f"it should request {_mb(new_request)}")
    return Sighting(
        summary=f"Held {'with a mention of memory' if is_disproved else 'for memory'}{allowed}{used}; {ending}.",
        cause=f"held for memory{cause}",
        confirmed=is_proved,
        machine=job.history.runs[-1].machine if job.history.runs else None,
        evidence_at=hold.time,
        evidence=holds.hold_evidence(hold)
        | {
            "request_memory_mb": sizes.request or sizes.limit,
            "peak_memory_mb": sizes.peak,
            "new_request_memory_mb": None if obstacle else new_request,
            "largest_slot_mb": largest,
        },
        repair=() if obstacle else (Edit("RequestMemory", str(new_request)),),
        release_repairs=release_repairs,
    )


def _sizes(job: JobView, hold: Hold) -> _Sizes:
    limit, used = holds.megabytes_in(hold.reason)
    ad, history = job.ad, job.history
    request = ad.request_memory_mb if ad else None
    # MemoryUsage in the queue is rounded up by as much as a quarter, so the resident size is preferred.
    resident_kb = max(history.peak_rss_kb or 0, (ad and ad.rss_kb) or 0)
    measured = math.ceil(resident_kb / 1024) or history.peak_memory_mb or (ad and ad.memory_mb)
    # An expression may give more by now than the run had, and a slot may be larger than was asked for.
    had = min(filter(None, (request, ad.slot_memory_mb if ad else None)), default=None)
    return _Sizes(request, limit or had or history.request_memory_mb, max(used or 0, measured or 0) or None)


def _reached_limit(hold: Hold, sizes: _Sizes) -> bool:
    """The kernel's kill is evidence, though the job outgrew its limit between two samples. A site's words are none."""
    if hold.code == holds.OUT_OF_RESOURCES:
        return True
    return holds.blames_use(hold) and bool(sizes.peak and sizes.limit and sizes.peak >= AT_THE_LIMIT * sizes.limit)


def _is_the_sites(hold: Hold, settings: Settings) -> bool:
    return hold.code == holds.SYSTEM_POLICY and not settings.system_holds


def _obstacle(
    hold: Hold, sizes: _Sizes, new_request: int, largest: int | None, settings: Settings
) -> tuple[str, str] | None:
    """Why the job is not resized: the end of the finding's cause, and of its summary."""
    if _is_the_sites(hold, settings):
        return " by the site's policy", "the site's own policy holds it, so it is not resized"
    if not sizes.too_little:
        return ", with no size known", "neither its request nor its use is known, so it cannot be resized"
    if largest is not None and largest <= sizes.too_little:
        offer = f"the largest that would take it has {_mb(largest)}" if largest else "none would take it at any size"
        return ", and no slot is large enough", f"it stays held, since no slot could fit it: {offer}"
    if new_request <= sizes.too_little:
        return ", and at max_memory", f"it stays held, since max_memory is {_mb(settings.max_memory >> 20)}"
    if sizes.request and sizes.request >= new_request:
        return ", and resized already", f"it now requests {_mb(sizes.request)}, and only needs releasing"
    return None


def _mb(megabytes: int) -> str:
    return size(megabytes * 1024)


def needs(_: Settings) -> Needs:
    codes = " || ".join(f"HoldReasonCode == {code}" for code in holds.RESOURCE_CODES)
    return Needs(
        f'JobStatus == 5 && ({codes}) && regexp("{holds.MEMORY_WORDS}", HoldReason, "i")', never_run=False, match=True
    )


RULE = JobRule(
    name="memory_hold",
    settings=Settings,
    check=check,
    needs_trouble=True,
    statuses=(Status.HELD,),
    offers=(REPAIR,),
    needs=needs,
    subcode=19608,
    advice="Set request_memory above the job's peak use.",
)
