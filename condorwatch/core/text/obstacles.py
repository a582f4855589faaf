"""Why a job does not start on a free slot, in words that a finding and `explain` share."""

from condorwatch.core.model.blockage import Blockage
from condorwatch.core.model.events import JobId
from condorwatch.core.model.obstacles import Standing
from condorwatch.core.text.formatting import counted, listed

MOST_NAMED = 3


def blocked(job: JobId, blockage: Blockage) -> str:
    named = [str(cluster) for cluster in blockage.clusters[:MOST_NAMED]]
    more = [f"{len(blockage.clusters) - MOST_NAMED:,} more"] if len(blockage.clusters) > MOST_NAMED else []
    clusters = f"{'clusters' if len(named) > 1 else 'cluster'} {listed(named + more)}"
    trouble = "no slot can run" if blockage.hopeless else "get no slot"
    cure = f", or put this job first with `condor_prio -p {blockage.cure} {job}`" if blockage.cure is not None else ""
    return (
        f"It is never offered to the negotiator, as it is behind {counted(blockage.jobs, 'job')} of its owner's "
        f"{clusters} that {trouble}. The schedd offers only an owner's first {blockage.limit:,} in each cycle "
        f"(MAX_CONCURRENT_UPLOADS_PER_USER); {'mend or remove' if blockage.hopeless else 'wait for'} those{cure}."
    )


def claim_fails(slot: str, standing: Standing) -> str:
    return (
        f"The negotiator finds matches for {standing.submitter}, but no claim succeeds, and {slot} stays free. "
        "The admin should look for REQUEST_CLAIM in SchedLog, and at what the machine's ALLOW_DAEMON lets in."
    )


def behind_refused(standing: Standing) -> str:
    return (
        f"Its owner's matches go to jobs such as {standing.refused_job}, which the slots then refuse to start. "
        "The admin should look at the machine's StartLog and START."
    )


def activation_refused(slot: str | None, reason: str | None, lost_starts: int) -> str:
    why = f" ({reason})" if reason else ""
    return (
        f"It is matched, but {slot or 'the slot'} refuses to start it{why}, and {counted(lost_starts, 'start')} "
        "came to nothing. The admin should look at that machine's StartLog and START."
    )


def rejected(slot: str) -> str:
    return (
        f"The negotiator found no match for it, though it and the free slot {slot} accept each other. "
        "The admin should look at NEGOTIATOR_SLOT_CONSTRAINT, and for a quota in NegotiatorLog."
    )


def passed_over(slot: str) -> str:
    return (
        f"The negotiator runs cycles and has passed it by, though it fits the free slot {slot}. "
        "The admin should look for a quota in NegotiatorLog, and for claims that fail in SchedLog."
    )
