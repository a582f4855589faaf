"""Compares a configuration with the queue."""

from contextlib import closing

from condorwatch.config.loading import EXPRESSION_CHECKER
from condorwatch.core.deciding.breakers import unconfirmed_rules
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.rules.site_rule import condition_name
from condorwatch.pool.queue.query import RuleNeeds
from condorwatch.worker import Problem, Worker


def compared_with_queue(policy: Policy) -> tuple[list[str], dict[str, int], int]:
    """Warnings, the jobs that each of the site's rules matches, and the jobs in the queue."""
    needs = RuleNeeds.of(policy)
    if not (needs.selectors or needs.site_rules or needs.named):
        return [], {}, 0
    with closing(Worker(EXPRESSION_CHECKER)) as worker:
        try:
            selectors, counts, queue = worker.call("compare_with_queue", needs, deadline=30)
        except Problem:
            return [], {}, 0  # no schedd here to compare with
    warnings = [selector.warning for selector, has_matched in selectors.items() if not has_matched]
    tallies = {rule: counts[condition_name(rule)] for rule in policy.rules if condition_name(rule) in counts}
    warnings += [
        f"custom.{rule} matches most of the queue, which stops a rule that acts on them all; narrow its `when`, "
        f"or confirm it with custom.{rule}.may_match_most = true"
        for rule, tally in tallies.items()
        if rule in unconfirmed_rules(policy) and policy.safety.broad_rules.is_passed(tally.jobs, tally.within(queue))
    ]
    return warnings, {rule: tally.jobs for rule, tally in tallies.items()}, queue.jobs
