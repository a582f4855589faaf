"""What a pool's preemption policy, as `pool/slots/preemption.py` reads it, says about a run of preemptions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

KNOBS = ("RANK", "PREEMPTION_REQUIREMENTS", "PREEMPTION_RANK", "NEGOTIATOR_CONSIDER_PREEMPTION")
# Beside the knobs, a policy has these figures from the slot ads.
BY_RANK = "JobRankPreemptions"
BY_PRIORITY = "JobUserPrioPreemptions"
LOWEST_RANK = "CurrentRank"

_TARGET_RANK = re.compile(r"\bTARGET\s*\.\s*Rank\b", re.IGNORECASE)
TARGET_RANK_TRAP = (
    "TARGET.Rank in PREEMPTION_REQUIREMENTS is the job's rank of the slot, not the slot's rank of the job, "
    "so any job with a large rank can preempt"
)
NEGATIVE_RANK_TRAP = (
    "with RANK unset a job's own negative rank becomes the slot's CurrentRank, which any waiting job beats; "
    "set RANK = 0"
)
# Preemption by rank needs a strictly higher rank, so it cannot go round in circles.
KEEP_TIERS = (
    "To stop it and keep the tiers, have them in RANK on the machines and set PREEMPTION_REQUIREMENTS = False on "
    "the negotiator: a higher tier still takes a slot, and jobs of one tier no longer preempt each other."
)
FEWER_RANKS = (
    "To stop it and keep the tiers, let RANK on the machines give one fixed number for each tier, as any higher number "
    "preempts. MAXJOBRETIREMENTTIME there gives a job time to finish first."
)


@dataclass(frozen=True)
class Diagnosis:
    kind: str | None  # "rank", "priority", "rank and priority", or None where the policy does not tell
    at_work: dict[str, str]  # the knobs that allow it, and their expressions
    trap: str | None
    denied: bool  # the machines have counted no preemption at all

    @property
    def cure(self) -> str:
        """Sentences. It never asks a pool to give up its tiers."""
        if self.trap == NEGATIVE_RANK_TRAP:
            return "With any RANK set, tiered or not, a job's own rank no longer counts."
        return FEWER_RANKS if self.kind == "rank" else KEEP_TIERS

    @property
    def words(self) -> str:
        """A clause for the middle of a sentence."""
        if not self.at_work:
            return "look at RANK and MAXJOBRETIREMENTTIME on the machines and PREEMPTION_REQUIREMENTS on the negotiator"
        shown = " and ".join(f"{knob} = {_short(expression)}" for knob, expression in self.at_work.items())
        allowed = f"this is {self.kind} preemption, allowed by {shown}" if self.kind else f"look at {shown}"
        return f"{allowed}; {self.trap}" if self.trap else allowed


def diagnose(policy: Mapping[str, str]) -> Diagnosis:
    requirements = policy.get("PREEMPTION_REQUIREMENTS")
    by_rank, by_priority = (float(policy.get(name, 0)) > 0 for name in (BY_RANK, BY_PRIORITY))
    denied = BY_RANK in policy and BY_PRIORITY in policy and not (by_rank or by_priority)
    if not by_priority and (requirements or "").strip().lower() == "false":
        by_rank = not denied
    kind = " and ".join(name for name, seen in (("rank", by_rank), ("priority", by_priority)) if seen) or None
    knobs = {"RANK": by_rank or not kind, "PREEMPTION_REQUIREMENTS": by_priority or not kind}
    at_work = {knob: policy[knob] for knob, matters in knobs.items() if matters and knob in policy}
    trap = None
    if _TARGET_RANK.search(at_work.get("PREEMPTION_REQUIREMENTS", "")):
        trap = TARGET_RANK_TRAP
    elif knobs["RANK"] and float(policy.get(LOWEST_RANK, 0)) < 0 and policy.get("RANK", "0") in ("0", "0.0"):
        trap = NEGATIVE_RANK_TRAP
    return Diagnosis(kind, at_work, trap, denied)


def _short(expression: str) -> str:
    return expression if len(expression) <= 200 else f"{expression[:197]}..."
