"""Why a run ended, in words, and what helps against each cause."""

from collections import Counter
from collections.abc import Sequence

from condorwatch.core.model.history import INTERRUPTIONS, Ending, Run
from condorwatch.core.model.job import NO_RERUN
from condorwatch.core.tracking.causes import LOST_CONNECTION, MACHINE_EMPTIED, MACHINE_POLICY, PREEMPTED, UNKNOWN

_CAUSES = {
    PREEMPTED: "preempted by another job",
    MACHINE_POLICY: "evicted by the machine's policy",
    MACHINE_EMPTIED: "evicted by a drain, a shutdown or a vacate of the whole machine",
    LOST_CONNECTION: "lost its connection to the machine",
    "job_policy": "vacated by its own periodic_vacate",
    "system_policy": "vacated by the access point's SYSTEM_PERIODIC_VACATE",
    "vacated": "vacated by a person's command",
    "shutdown": "evicted as the machine shut down",
    "drain": "evicted as the machine was drained",
    "shadow_exception": "ended by an error in its shadow or starter",
    UNKNOWN: "evicted, and the log does not say why",
}
_ENDINGS = {
    Ending.FAILED_START: "failed to start",
    Ending.HELD: "held",
    Ending.REMOVED: "removed",
    Ending.VACATED_BY_US: "vacated by condorwatch",
    Ending.UNKNOWN: "ended, and no log says how",
}
_RETIREMENT = "MAXJOBRETIREMENTTIME on the machines gives a job time to finish first."
_ADVICE = {
    PREEMPTED: "The admin can stop preemption with PREEMPTION_REQUIREMENTS = False on the negotiator and RANK = 0 on "
    f"the machines. {_RETIREMENT}",
    MACHINE_POLICY: "The machine's admin can stop these evictions with PREEMPT = False (and WANT_SUSPEND = False). "
    "The job can keep off such machines through its requirements, or checkpoint.",
    MACHINE_EMPTIED: f"A graceful drain or a peaceful shutdown lets jobs finish. {_RETIREMENT}",
    "drain": f"A graceful drain lets jobs finish. {_RETIREMENT} Regular drains may come from condor_defrag.",
    "shutdown": "condor_off -peaceful lets jobs finish before a machine stops.",
    LOST_CONNECTION: "The machine crashed or the network broke. A longer job_lease_duration rides out a longer outage.",
    "job_policy": "Check periodic_vacate in the submit file.",
    "system_policy": "Ask the admin about SYSTEM_PERIODIC_VACATE.",
    "shadow_exception": "ShadowLog on the access point and StarterLog on the machine have the details.",
    UNKNOWN: "StartLog on the machine names the reason.",
}
_FAILED_STARTS = "Starts that fail on one machine point at that machine; those that fail everywhere, at the job."
NEVER_RERUN = f'If the job must never run twice, submit it with +CondorwatchProfile = "{NO_RERUN}", or without '
NEVER_RERUN += "condorwatch with periodic_hold = JobStatus == 1 && NumJobStarts > 0"


def cause_words(cause: str | None) -> str:
    return _CAUSES.get(cause or UNKNOWN, _CAUSES[UNKNOWN])


def exit_words(code: int | None) -> str:
    if code is None:
        return "exited"
    return f"exited with code {code}" + (f" (signal {code - 128})" if 128 < code < 160 else "")


def ending_words(run: Run) -> str:
    """How the run ended. An inference says that it is one, and what it rests on."""
    if run.ending is None:
        return "running"
    if run.ending is Ending.FINISHED:
        return exit_words(run.exit_code)
    if run.ending is Ending.REQUEUED:
        return f"{exit_words(run.exit_code)}, and on_exit_remove asked for another run"
    if run.ending not in INTERRUPTIONS:
        return _ENDINGS[run.ending] + (f": {run.reason}" if run.reason else "")
    words = f"preempted by job {run.successor}" if run.successor else cause_words(run.cause)
    if run.cause_inferred:
        return f"{words} (inferred: {_grounds(run)})"
    if run.cause in (None, UNKNOWN) and run.reason:
        words = "evicted"
    if run.reason and (run.cause in (None, UNKNOWN, "job_policy", "system_policy") or run.ending is not Ending.EVICTED):
        words += f": {run.reason}"
    return words + (f" (code {run.code})" if run.code else "")


def _grounds(run: Run) -> str:
    if run.successor:
        return f"it took the {'slot' if run.slot else 'machine'} at once"
    if run.cause == MACHINE_POLICY:
        return "it was suspended first" if run.was_suspended else "runs keep ending at this age"
    return {
        PREEMPTED: "other evictions have codes of their own",
        MACHINE_EMPTIED: "all of its jobs in the log ended at once",
        LOST_CONNECTION: "the next run began with no end to this one",
    }[run.cause or PREEMPTED]


def advice_for(runs: Sequence[Run]) -> list[str]:
    """For the commonest causes first."""
    interrupted = [run for run in runs if run.ending in INTERRUPTIONS]
    # A code that condorwatch has no name for comes with its own reason, so nobody need look for one.
    causes = Counter(run.cause or UNKNOWN for run in interrupted if not (run.cause == UNKNOWN and run.code))
    advice = [_ADVICE[cause] for cause, _ in causes.most_common(3) if cause in _ADVICE]
    if sum(run.ending is Ending.FAILED_START for run in runs) > 1:
        advice.append(_FAILED_STARTS)
    return [*advice, NEVER_RERUN] if interrupted else advice
