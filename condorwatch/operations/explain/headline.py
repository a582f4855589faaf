"""A job's story in one sentence."""

from collections import Counter

from condorwatch.core.model.history import Ending
from condorwatch.core.model.queue import Status
from condorwatch.core.text.advice import cause_words, exit_words
from condorwatch.core.text.formatting import counted, duration
from condorwatch.core.tracking.causes import UNKNOWN
from condorwatch.operations.explain.explanation import Account


def verdict(account: Account) -> str:
    troubles = _troubles(account)
    return f"Job {account.job} {_state(account).removesuffix('.')}{f'; {troubles}' if troubles else ''}."


def _state(account: Account) -> str:
    status, last = account.status, account.runs[-1] if account.runs else None
    if status is Status.COMPLETED:
        after = f" after running for {duration(last.seconds)}" if last and last.start is not None else ""
        return f"finished: it {exit_words(account.exit_code)}{after}"
    if status is Status.REMOVED:
        return "was removed" + (f": {account.remove_reason}" if account.remove_reason else "")
    is_now = "was" if account.from_log_alone else "is"
    at_end = " at the end of the log" if account.from_log_alone else ""
    if status is Status.HELD:
        reason = account.hold.reason if account.hold else None
        return f"{is_now} held{at_end}" + (f": {reason}" if reason else "")
    if status is Status.IDLE:
        return f"{is_now} idle{at_end}{_why_idle(account)}"
    if status is None:
        return "is in the log, which tells neither of a start nor of an end"
    doing = status.name.lower().replace("_", " ")
    if last is None or last.end is not None:
        return f"{is_now} starting{at_end}"
    place = f" on {last.slot or last.machine}" if last.slot or last.machine else ""
    lasted = f", {duration(account.seconds_of(last))} into its run" if account.seconds_of(last) else ""
    return f"{is_now} {doing}{place}{at_end}{lasted}"


def _why_idle(account: Account) -> str:
    match = account.match
    can_run = match is None or not match.slots or match.classes.free or match.classes.busy or account.waits_by_design
    if account.waits and can_run:
        return f": {_lowered(account.waits[0].summary.partition('. ')[0])}"
    if match is None:
        return ""
    return f", and {_lowered(match.verdict)}".replace("the job", "it", match.slots > 0)


def _troubles(account: Account) -> str:
    parts = []
    if account.interrupted:
        cause, times = Counter(run.cause for run in account.interrupted).most_common(1)[0]
        total = max(account.interruptions, len(account.interrupted))
        words = f"it was interrupted {'once' if total == 1 else f'{total:,} times'}"
        if cause not in (None, UNKNOWN):
            share = "" if total == 1 else "each time " if times == total else f"{counted(times, 'time')} "
            is_inferred = any(run.cause_inferred for run in account.interrupted if run.cause == cause)
            words += f" ({share}{cause_words(cause)}{', inferred' if is_inferred else ''})"
        parts.append(words + (f" and lost {duration(account.lost_seconds)}" if account.lost_seconds else ""))
    if failed := sum(run.ending is Ending.FAILED_START for run in account.runs):
        parts.append(f"{counted(failed, 'start')} failed")
    return "; ".join(parts)


def _lowered(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
