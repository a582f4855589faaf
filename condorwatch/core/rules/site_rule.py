"""A site's own rules: a ClassAd expression that has been true of a job for some time."""

from dataclasses import dataclass, field
from functools import partial

from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.units import DAY, Duration, Expression, Interval
from condorwatch.core.policy.settings import RuleSettings
from condorwatch.core.rules.rule import JobRule, Needs
from condorwatch.core.rules.view import JobView
from condorwatch.core.text.formatting import duration, iso_time

SUBCODE = 19699


@dataclass(frozen=True)
class Settings(RuleSettings):
    when: Expression = "false"
    for_: Duration = 0.0
    summary: str = field(default="", repr=False)
    advice: str = field(default="", repr=False)
    may_match_most: bool = field(default=False, repr=False)
    max_age: Interval | None = None  # `when` can ask for holds of any age
    window: Interval = DAY  # of CondorwatchInterruptions


def condition_name(rule: str) -> str:
    return f"custom.{rule}"


def check(name: str, job: JobView, settings: Settings) -> Sighting | None:
    since = job.case.true_since if job.case else None
    if job.ad is None or since is None or condition_name(name) not in job.ad.satisfied:
        return None
    # Only a look at the queue after the time is up shows that the condition lasted.
    if job.ad.observed_at - job.state.steady(since) < settings.for_:
        return None
    lasted = f", and has for {duration(settings.for_)}" if settings.for_ else ""
    summary = settings.summary or f"It meets the site's rule {name}{lasted}."
    # What has been true ever since a person said stop is what they said it about.
    overruled_at = None if name in job.history.lapsed else job.history.overruled_at
    return Sighting(
        summary=summary,
        cause=summary,
        machine=job.history.running.machine if job.history.running else None,
        evidence_at=overruled_at or since,
        evidence={"when": settings.when, "true_since": iso_time(since)},
    )


def custom_rule(name: str, settings: Settings) -> JobRule:
    return JobRule(
        name=name,
        settings=Settings,
        check=partial(check, name),
        needs=lambda _: Needs(),
        needs_queue=True,
        is_custom=True,
        subcode=SUBCODE,
        advice=settings.advice or "This is a rule of the site; its admin can say more.",
    )
