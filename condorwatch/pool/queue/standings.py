"""How the submitters of some idle jobs stand with the schedd and the negotiator."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import htcondor2
from classad2 import ClassAd

from condorwatch.classads.values import job_id, number, stated_text, stated_whole, text, whole
from condorwatch.core.model.events import JobId
from condorwatch.core.model.obstacles import ACTIVATION_REFUSED, Standing
from condorwatch.pool import daemons
from condorwatch.pool.queue import offers

Ask = Callable[[str, str, Sequence[str]], list[ClassAd]]  # as `daemons.ask_collector`
Query = Callable[[str, Sequence[str], int], list[ClassAd]]  # as `daemons.query`
NO_GROUP = "<none>"
JUST_REFUSED = 600
MOST_REFUSED = 1000


def standings(jobs: Sequence[ClassAd], ask: Ask, query: Query) -> dict[JobId, Standing]:
    """Raises Problem if the collector does not answer."""
    names = {offers.submitter_of(ad).lower() for ad in jobs}
    figures = ["Name", "Ceiling", "ResourcesUsed", "WeightedResourcesUsed", "LastUsageTime"]
    figures += ["AccountingGroup", "EffectiveQuota", "SurplusPolicy"]
    found = ask("Accounting", f"IsAccountingGroup =?= true || {offers.among('Name', names)}", figures)
    accounts = {(text(ad, "Name") or "").lower(): ad for ad in found}
    in_vain = _without_a_slot(
        {name for name in names & accounts.keys() if number(accounts[name], "ResourcesUsed")}, ask
    )
    refused = _refused([ad for ad in jobs if offers.submitter_of(ad).lower() in in_vain], query)
    limits = _running_limits()

    def standing(ad: ClassAd) -> Standing:
        name = offers.submitter_of(ad)
        account = accounts.get(name.lower(), ClassAd())
        ceiling = whole(account, "Ceiling") or 0
        # A slot weighs as much as its cores, unless the site says otherwise.
        weight = stated_whole(ad, "RequestCpus") or 1
        with_job = (number(account, "WeightedResourcesUsed") or 0) + weight
        group = accounts.get((text(account, "AccountingGroup") or "").lower(), ClassAd())
        return Standing(
            submitter=name,
            running_limit=limits.get(stated_text(ad, "User") or ""),
            ceiling=ceiling if 0 < ceiling < with_job else None,
            group_at_quota=text(group, "Name") if _is_past_quota(group, weight) else None,
            charged_in_vain_at=number(account, "LastUsageTime") if name.lower() in in_vain else None,
            refused_job=refused.get(name.lower()),
        )

    return {job_id(ad): standing(ad) for ad in jobs}


def _is_past_quota(group: ClassAd, weight: float) -> bool:
    quota = number(group, "EffectiveQuota")
    is_capped = text(group, "SurplusPolicy") == "no" and text(group, "Name") != NO_GROUP
    return is_capped and quota is not None and (number(group, "WeightedResourcesUsed") or 0) + weight > quota


def _without_a_slot(names: set[str], ask: Ask) -> set[str]:
    """The submitters' ads lag, but they spare the collector listing the slots of a heavy user."""
    for kind, name, holds_one in (
        ("Submitter", "Name", "RunningJobs > 0"),
        ("Startd", "AccountingGroup ?: RemoteUser", 'State != "Unclaimed"'),
    ):
        if names:
            ads = ask(kind, f"{holds_one} && {offers.among(name, names)}", name.split(" ?: "))
            found = (text(ad, "AccountingGroup") or text(ad, "RemoteUser") or text(ad, "Name") or "" for ad in ads)
            names = names - {one.lower() for one in found}
    return names


def _refused(jobs: Sequence[ClassAd], query: Query) -> dict[str, JobId]:
    if not jobs:
        return {}
    codes = f"member(VacateReasonCode, {{{','.join(map(str, ACTIVATION_REFUSED))}}})"
    constraint = f"{codes} && EnteredCurrentStatus > {time.time() - JUST_REFUSED:.0f} && {offers.offered_for(jobs)}"
    ads = query(constraint, ["ClusterId", "ProcId", *offers.SUBMITTER], MOST_REFUSED)
    return {offers.submitter_of(ad).lower(): job_id(ad) for ad in sorted(ads, key=job_id, reverse=True)}


def _running_limits() -> dict[str, int]:
    """Those that are reached, by user."""
    records = []
    if offers.limits_each_user():
        with suppress(htcondor2.HTCondorException):
            figures = ["User", "MaxJobsRunning", "NumRunning"]
            records = daemons.schedd().queryUserAds(constraint="MaxJobsRunning >= 0", projection=figures)
    limits = ((record, whole(record, "MaxJobsRunning")) for record in records)
    return {
        text(record, "User") or "": limit
        for record, limit in limits
        if limit is not None and 0 <= limit <= (whole(record, "NumRunning") or 0)
    }
