"""A job's virtual size, far above its real use, keeps it from matching any slot."""

from dataclasses import dataclass

from condorwatch.core.actions import REPAIR
from condorwatch.core.model.action import Step
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.job import Status, WaitsFor
from condorwatch.core.model.units import MINUTE, Duration, Factor
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.rule import JobRule, Needs, Pace
from condorwatch.core.rules.view import JobView
from condorwatch.core.text.formatting import counted, size


@dataclass(frozen=True)
class Settings(RuleSettings):
    steps: tuple[Step, ...] = (Step(REPAIR),)
    ratio: Factor = 4
    idle_for: Duration = 10 * MINUTE


def check(job: JobView, settings: Settings) -> Sighting | None:
    ad = job.ad
    if not (ad and ad.match and ad.match.blocked_by_image and ad.image_kb and ad.rss_kb):
        return None
    if ad.waits_for is WaitsFor.JOB_ROUTER:
        return None
    peak_kb = max(ad.rss_kb, job.history.peak_rss_kb or 0)
    if ad.image_kb < settings.ratio * peak_kb or not job.waited(ad.entered_status, settings.idle_for):
        return None
    return Sighting(
        summary=f"It matches none of {counted(ad.match.slots, 'slot')} because its ImageSize, which counts virtual "
        f"memory, is {size(ad.image_kb)}, though it really used {size(peak_kb)} at most.",
        cause="blocked by an inflated ImageSize",
        evidence_at=ad.last_vacate or ad.entered_status,
        evidence={"image_size_kb": ad.image_kb, "peak_rss_kb": peak_kb, "slots": ad.match.slots},
        repair=ad.match.image_repair,
    )


def needs(settings: Settings) -> Needs:
    image, rss = "(ImageSize_RAW ?: ImageSize)", "(ResidentSetSize_RAW ?: ResidentSetSize)"
    idle = f"JobStatus == 1 && time() - EnteredCurrentStatus >= {settings.idle_for:.0f}"
    return Needs(f"{idle} && {rss} > 0 && {image} >= {settings.ratio} * {rss}", never_run=False, match=True)


RULE = JobRule(
    name="image_size_inflation",
    settings=Settings,
    check=check,
    statuses=(Status.IDLE,),
    offers=(REPAIR,),
    needs=needs,
    needs_queue=True,
    outlasts=("idle_for", Pace.SLOT_UPDATES),
    subcode=19603,
    advice="Set request_memory to what the job uses, and keep ImageSize out of its requirements.",
)
