"""Why a job does or does not match, for `explain`."""

from classad2 import ClassAd

from condorwatch.matching.image_size import blocked_by_image, image_repair
from condorwatch.matching.results import Analysis
from condorwatch.matching.slots import Slots
from condorwatch.matching.why_not.diagnosis import examine
from condorwatch.matching.why_not.sentence import NO_SLOTS


def analyse(job: ClassAd, slots: Slots) -> Analysis:
    """`job` is the full ad, and is not changed. A held or running job is analysed as if it were idle."""
    if not slots:
        return Analysis(NO_SLOTS)
    fit = slots.fit(job)
    resident_kb = fit.resident_kb or 0
    blocked = blocked_by_image(fit, resident_kb)
    analysis, _ = examine(fit, blocked, image_repair(fit, resident_kb) if blocked else ())
    return analysis
