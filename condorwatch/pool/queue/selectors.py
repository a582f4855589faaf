"""Tests whether the owners, groups, attributes and protecting overrides of the configuration match anything."""

from collections.abc import Collection
from contextlib import suppress

import htcondor2
from classad2 import ClassAd

from condorwatch.classads.old_syntax import parse_old
from condorwatch.classads.values import references, stated_text
from condorwatch.core.model.job import OWN_FACTS
from condorwatch.core.model.snapshot import Selector
from condorwatch.core.policy.owners_and_groups import is_in_group, is_owner
from condorwatch.pool import daemons
from condorwatch.pool.constraints import any_of
from condorwatch.pool.queue.job_ads import groups_of
from condorwatch.pool.queue.query import RuleNeeds

_NOT_IN_ADS = {name.lower() for name in (*OWN_FACTS, "CurrentTime")}
_WHOSE = ("Owner", "User", "AccountingGroup", "AcctGroup")


def try_selectors(needs: RuleNeeds, known: Collection[Selector] = ()) -> dict[Selector, bool]:
    """Leaves out those that are `known` to match, and attributes and overrides while there is no job."""
    untried = [selector for selector in (*needs.named, *_attributes(needs)) if selector not in known]
    if not untried:
        return {}
    rows = daemons.query("true", _WHOSE, grouped=True)
    users = {(stated_text(row, "Owner"), stated_text(row, "User")) for row in (*rows, *_user_records())}
    groups = {name for row in rows for name in _groups(row)}

    def matches(selector: Selector) -> bool:
        if selector.kind == "owner":
            return any(is_owner(selector.name, owner, user) for owner, user in users)
        if selector.kind == "group":
            return is_in_group(selector.name, groups, selector.subgroups_too)
        if selector.kind == "override":
            meeting = daemons.query(any_of([selector.name]), _WHOSE, grouped=True) if selector.name else rows
            return any(_is_for(selector, row) for row in meeting)
        return bool(daemons.query(f"{selector.name} =!= undefined", ["ClusterId"], limit=1))

    testable = (selector for selector in untried if rows or selector.kind in ("owner", "group"))
    return {selector: matches(selector) for selector in testable}


def _groups(row: ClassAd) -> tuple[str, ...]:
    return groups_of(stated_text(row, "AccountingGroup"), stated_text(row, "AcctGroup"))


def _is_for(override: Selector, row: ClassAd) -> bool:
    owners = [is_owner(name, stated_text(row, "Owner"), stated_text(row, "User")) for name in override.owners]
    groups = [is_in_group(name, _groups(row), override.subgroups_too) for name in override.groups]
    return all(any(matches) for matches in (owners, groups) if matches)


def _attributes(needs: RuleNeeds) -> list[Selector]:
    expressions = {**needs.selectors, **{name: rule.when for name, rule in needs.site_rules.items()}}
    return [
        Selector("attribute", name, place)
        for place, expression in expressions.items()
        for name in sorted(references([parse_old(expression)]))
        if name.isidentifier() and name.lower() not in _NOT_IN_ADS
    ]


def _user_records() -> list[object]:
    """Everyone who has ever submitted, so that an owner with no job today is not taken for a misspelling."""
    with suppress(htcondor2.HTCondorException):
        return list(daemons.schedd().queryUserAds(projection=["Owner", "User"]))
    return []
