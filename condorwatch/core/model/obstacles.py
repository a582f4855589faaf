"""What can keep a job from a free slot that it matches."""

from dataclasses import dataclass
from enum import StrEnum

from condorwatch.core.model.events import JobId

# VacateReasonCode after a slot has refused to activate its claim. From 25.6 each reason has a code of its own.
ACTIVATION_REFUSED = (1006, *range(1026, 1037))


class Obstacle(StrEnum):
    """The values are public, in a finding's evidence and in `explain`."""

    NO_CYCLE = "negotiation"
    RELEASED_EARLY = "released_early"
    BLOCKED = "blocked"
    ACTIVATION_REFUSED = "activation_refused"
    CLAIM_FAILS = "claim_fails"
    REJECTED = "rejected"
    PASSED_OVER = "passed_over"


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    """How a job's submitter stands with the schedd and the negotiator."""

    submitter: str = ""
    running_limit: int | None = None  # the MaxJobsRunning of their user record, if it is reached
    ceiling: int | None = None  # if this job would take them past it
    group_at_quota: str | None = None  # their accounting group, if this job would take it past a quota with no surplus
    # A claim that fails leaves no trace in the job's ad. But the negotiator charges for the match until its next cycle.
    charged_in_vain_at: float | None = None  # when it last did, while they hold no slot at all
    refused_job: JobId | None = None  # one of theirs that a slot has just refused to start

    @property
    def is_at_limit(self) -> bool:
        return self.running_limit is not None or self.ceiling is not None or self.group_at_quota is not None

    def wasted_match(self, since: float) -> Obstacle | None:
        """What became of their matches since then, if all came to nothing."""
        if self.charged_in_vain_at is None or self.charged_in_vain_at < since:
            return None
        return Obstacle.ACTIVATION_REFUSED if self.refused_job else Obstacle.CLAIM_FAILS


def is_plain_rejection(reason: str | None) -> bool:
    """The negotiator's words for finding no slot. Any others name a quota, a limit or the owner's priority."""
    return reason is not None and "no match" in reason.lower()
