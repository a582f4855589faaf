"""Follows when the conditions of a site's own rules are true of a job."""

from collections.abc import Sequence

from condorwatch.core.model.history import JobHistory
from condorwatch.core.model.job import JobAd, Status
from condorwatch.core.rules.site_rule import condition_name
from condorwatch.core.tracking.state import State


def time_conditions(state: State, history: JobHistory, rules: Sequence[str]) -> None:
    """Notes since when each of the site's conditions has been true."""
    job = history.job
    ad = state.ads.get(job)
    _note_lapses(state, history, rules, ad)
    for name in rules:
        case = state.cases.get(job, {}).get(name)
        since: float | None
        if ad and ad.current and condition_name(name) in ad.satisfied:
            case = case or state.case(job, name)
            # Time in an earlier run does not count.
            since = case.true_since or ad.observed_at
            since = since if ad.entered_status <= since or ad.status is Status.HELD else ad.observed_at
        else:
            since = case.true_since if case and ad is None and state.pool is None else None
        if case and case.true_since != since:
            case.true_since = since
            state.news.subjects.add(job)


def _note_lapses(state: State, history: JobHistory, rules: Sequence[str], ad: JobAd | None) -> None:
    """Notes which of the site's conditions have been false since a person said stop."""
    if history.overruled_at is None or ad is None or ad.observed_at < max(history.overruled_at, history.noticed_at):
        return
    lasting = ad.satisfied - ad.lapsed if ad.current else frozenset()
    if new := {name for name in rules if condition_name(name) not in lasting} - {*history.lapsed}:
        history.lapsed = (*history.lapsed, *sorted(new))
        state.news.subjects.add(history.job)
