"""The JSON of `explain`. Its keys are a public interface."""

from dataclasses import asdict

from condorwatch.cli.render.as_json import action_json, finding_json
from condorwatch.core.model.history import INTERRUPTIONS, Run
from condorwatch.core.text.advice import advice_for, ending_words
from condorwatch.core.text.formatting import iso_time
from condorwatch.operations.explain.explanation import Explanation
from condorwatch.operations.explain.headline import headline
from condorwatch.operations.explain.settings import settings_of


def explanation_json(explanation: Explanation) -> dict[str, object]:
    hold, match = explanation.hold, asdict(explanation.match) if explanation.match else {}
    match.pop("suggestions", None)
    return {
        "job": str(explanation.job),
        "owner": explanation.owner,
        "status": explanation.status and explanation.status.name.lower(),
        "verdict": headline(explanation),
        "submitted": _time(explanation.submitted),
        "exit_code": explanation.exit_code,
        "hold": hold and {"time": _time(hold.time), "code": hold.code, "subcode": hold.subcode, "reason": hold.reason},
        "runs": [_run_json(explanation, run) for run in explanation.runs],
        "interruptions": explanation.interruptions,
        "lost_seconds": round(explanation.lost_seconds),
        "lost_core_seconds": round(explanation.lost_core_seconds),
        "advice": advice_for(explanation.runs),
        "match": match,
        "waits_for": [asdict(wait) for wait in explanation.waits],
        "suggestions": [asdict(suggestion) for suggestion in explanation.suggestions],
        "findings": [finding_json(finding) for finding in explanation.findings],
        "actions": [action_json(entry) for entry in explanation.actions],
        "settings": {one.key: {"value": one.value, "origin": one.origin} for one in settings_of(explanation.policy)},
        "notes": explanation.notes,
    }


def _run_json(explanation: Explanation, run: Run) -> dict[str, object]:
    return {
        "start": _time(run.start),
        "end": _time(run.end),
        "seconds": round(explanation.seconds_of(run)),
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
