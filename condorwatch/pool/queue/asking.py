"""Fills in a query from the policy and the state. Apart from `query.py`, so that workers need not load the rules."""

from condorwatch.core.model.events import JobId
from condorwatch.core.model.history import Siblings
from condorwatch.core.model.snapshot import Selector
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.rules.rule import PoolRule
from condorwatch.core.rules.site_rule import Settings as CustomSettings
from condorwatch.core.rules.site_rule import condition_name
from condorwatch.core.rules.view import siblings_of
from condorwatch.core.tracking.state import State
from condorwatch.pool.queue.query import FromLogs, RuleNeeds, SiteRule


def needs_of(policy: Policy) -> RuleNeeds:
    needs = [need for rule in policy.rules for need in policy.needs(rule)]
    selecting = [(need, need.constraint) for need in dict.fromkeys(needs) if need.constraint]
    return RuleNeeds(
        selectors={o.condition_name: o.constraint for o in policy.overrides if o.constraint},
        site_rules={
            condition_name(name): SiteRule(settings.when, settings.window)
            for name, settings in policy.settings.items()
            if isinstance(settings, CustomSettings) and policy.variants(name)
        },
        fetch=tuple(constraint for need, constraint in selecting if need.never_run),
        fetch_if_run=tuple(constraint for need, constraint in selecting if not need.never_run),
        match=tuple(constraint for need, constraint in selecting if need.match),
        progress=tuple(constraint for need, constraint in selecting if need.progress),
        progress_every=min((need.progress for need in needs if need.progress), default=0),
        attributes=tuple(sorted({name for need in needs for name in need.attributes})),
        preemption_policy=any(
            isinstance(rule, PoolRule) and rule.reads_preemption_policy for rule in policy.rules.values()
        ),
        dags=any(need.dags for need in needs),
        idle_for=min((need.idle_for for need in needs if need.idle_for is not None), default=None),
        remember_machines=max((need.remember_machines for need in needs), default=0),
        named=(
            *(Selector("owner", name, o.origin) for o in policy.overrides for name in o.owners),
            *(Selector("group", name, o.origin, o.protects) for o in policy.overrides for name in o.groups),
            *(
                Selector("override", o.constraint or "", o.origin, True, o.owners, o.groups)
                for o in policy.overrides
                if o.protects and (o.constraint or (o.owners and o.groups))
            ),
        ),
    )


def known_from_logs(state: State, jobs: list[JobId]) -> dict[JobId, FromLogs]:
    histories = (state.histories[job] for job in jobs if job in state.histories)
    return {
        history.job: FromLogs(
            history.peak_rss_kb,
            tuple(run.ended_at for run in history.interruptions if not run.excused),
            sum(run.seconds for run in history.interruptions if not run.excused),
        )
        for history in histories
        if history.runs
    }


def known_siblings(state: State) -> dict[int, Siblings]:
    return {number: siblings for number in state.clusters if (siblings := siblings_of(state, number)).succeeded}
