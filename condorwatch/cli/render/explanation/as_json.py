"""The JSON of `explain`. Its keys are a public interface."""

from dataclasses import asdict

from condorwatch.cli.render.as_json import action_json, finding_json
from condorwatch.core.model.history import INTERRUPTIONS, Run
from condorwatch.core.text.advice import advice_for, ending_words
from condorwatch.core.text.formatting import iso_time
from condorwatch.operations.explain.explanation import Account
from condorwatch.operations.explain.headline import verdict
from condorwatch.operations.explain.settings import settings_of


def account_json(account: Account) -> dict[str, object]:
    hold, match = account.hold, asdict(account.match) if account.match else {}
    match.pop("suggestions", None)
    return {
        "job": str(account.job),
        "owner": account.owner,
        "status": account.status and account.status.name.lower(),
        "verdict": verdict(account),
        "submitted": _time(account.submitted),
        "exit_code": account.exit_code,
        "hold": hold and {"time": _time(hold.time), "code": hold.code, "subcode": hold.subcode, "reason": hold.reason},
        "runs": [_run_json(account, run) for run in account.runs],
        "interruptions": account.interruptions,
        "lost_seconds": round(account.lost_seconds),
        "lost_core_seconds": round(account.lost_core_seconds),
        "advice": advice_for(account.runs),
        "match": match,
        "waits_for": [asdict(wait) for wait in account.waits],
        "suggestions": [asdict(suggestion) for suggestion in account.suggestions],
        "findings": [finding_json(finding) for finding in account.findings],
        "actions": [action_json(entry) for entry in account.actions],
        "settings": {one.key: {"value": one.value, "origin": one.origin} for one in settings_of(account.policy)},
        "notes": account.notes,
    }


def _run_json(account: Account, run: Run) -> dict[str, object]:
    return {
        "start": _time(run.start),
        "end": _time(run.end),
        "seconds": round(account.seconds_of(run)),
        "machine": run.machine,
        "slot": run.slot,
        "ending": run.ending,
        "interrupted": run.ending in INTERRUPTIONS,
        "cause": run.cause,
        "inferred": run.cause_inferred,
        "preempted_by": run.successor and str(run.successor),
        "code": run.code,
        "reason": run.reason,
        "exit_code": run.exit_code,
        "summary": ending_words(run),
    }


def _time(time: float | None) -> str | None:
    return None if time is None else iso_time(time)
