"""What an idle job that matches is waiting for."""

import time
from collections.abc import Iterator
from contextlib import suppress

from classad2 import ClassAd
from htcondor2 import AdType, param

from condorwatch.classads.old_syntax import quote_old
from condorwatch.classads.values import flag, job_id, number, text, whole
from condorwatch.core.text.formatting import counted, duration
from condorwatch.matching.results import Analysis
from condorwatch.pool import daemons
from condorwatch.pool.constraints import these_jobs
from condorwatch.pool.one_job.details import Wait
from condorwatch.pool.one_job.readers import Bindings
from condorwatch.pool.queue.idleness import PARALLEL_UNIVERSE, was_released_early
from condorwatch.worker import Problem

OVERDUE = 600  # cycles are a minute apart by default


def waits(job: ClassAd, analysis: Analysis, reader: Bindings) -> list[Wait]:
    """The most binding first."""
    found = list(_by_design(job, time.time()))
    if not analysis.fitting:
        return found
    with suppress(Problem):
        found += _schedd_limit(reader)
    _, rejection = last_consideration(job, reader)
    if rejection and "concurrency limit" in rejection.lower():
        found.append(Wait("concurrency_limit", f"The negotiator holds it back: {rejection}."))
    elif rejection and "no match" not in rejection.lower():
        found.append(Wait("priority", f"The negotiator passed it over: {rejection}.{_standing(job, reader)}"))
    if found:
        return found
    if analysis.classes.free:
        return [_next_cycle(job, reader)]
    if analysis.classes.busy:
        busy = "The one slot that matches is busy" if analysis.classes.busy == 1 else "All slots that match are busy"
        return [Wait("priority", f"{busy}, and user priority decides who is next.{_standing(job, reader)}")]
    return []


def _by_design(job: ClassAd, now: float) -> Iterator[Wait]:
    if (left := (number(job, "DeferralTime") or 0) - now) > 0:
        yield Wait("deferral", f"It is deferred for another {duration(left)} by its deferral_time.")
    elif "CronMinute" in job or "CronHour" in job:
        yield Wait("deferral", "It is deferred to the next time on its cron schedule.")
    if (left := (number(job, "JobCoolDownExpiration") or 0) - now) > 0:
        yield Wait("cool_down", f"It is cooling down after an eviction, for another {duration(left)}.")
    if whole(job, "JobUniverse") == PARALLEL_UNIVERSE:
        yield Wait("dedicated_scheduler", "The dedicated scheduler must first collect slots for all of its nodes.")


def _schedd_limit(reader: Bindings) -> list[Wait]:
    attributes = ["MyAddress", "Machine", "MaxJobsRunning", "TotalRunningJobs", "CurbMatchmaking"]
    ads = reader.query(AdType.Schedd, projection=attributes)
    endpoint = daemons.schedd()._addr.partition("?")[0]
    ours = [ad for ad in ads if (text(ad, "MyAddress") or "").partition("?")[0] == endpoint]
    for schedd in (ours or [ad for ad in ads if text(ad, "Machine") == param.get("FULL_HOSTNAME")])[:1]:
        limit = whole(schedd, "MaxJobsRunning")
        # The collector's count of running jobs lags, so near the limit the queue itself is counted.
        is_near = limit is not None and (whole(schedd, "TotalRunningJobs") or 0) + 1000 >= limit
        if limit is not None and is_near and len(reader.jobs("JobStatus == 2", ["ProcId"], limit or 1)) >= limit:
            return [Wait("max_jobs_running", f"The access point has reached its MAX_JOBS_RUNNING of {limit:,}.")]
        if flag(schedd, "CurbMatchmaking"):
            return [Wait("schedd_curbed", "The schedd is overloaded, and asks for no matches (CURB_MATCHMAKING).")]
    return []


def last_consideration(job: ClassAd, reader: Bindings) -> tuple[float | None, str | None]:
    """When it was last matched or rejected, and why rejected. Only the first job of an autocluster is stamped."""
    alike = these_jobs([job_id(job)])
    if (autocluster := whole(job, "AutoClusterId")) is not None and autocluster >= 0:
        owner = quote_old(text(job, "Owner") or "")
        alike += f" || (AutoClusterId =?= {autocluster} && Owner =?= {owner} && JobStatus == 1)"
    ads = reader.jobs(f"({alike}) && LastRejMatchTime > 0", ["LastRejMatchTime", "LastRejMatchReason"], limit=1000)
    stamps = [(number(ad, "LastRejMatchTime") or 0, (text(ad, "LastRejMatchReason") or "").strip()) for ad in ads]
    at, reason = max([*stamps, (number(job, "LastMatchTime") or 0, "")])
    return at or None, reason or None


def _next_cycle(job: ClassAd, reader: Bindings) -> Wait:
    last = reader.last_negotiation()
    if last is None:
        return Wait("negotiator", "It needs a negotiation cycle, and the negotiator does not answer; tell the admin.")
    if was_released_early(job):
        cure = f"if it stays idle, run condor_hold {job_id(job)} and condor_release {job_id(job)}"
        return Wait("negotiation", f"It was released before its run had ended, so the schedd may overlook it; {cure}.")
    age = max(0, time.time() - last)
    cure = f"; ask for one with `condorwatch reschedule {job_id(job)}`" if age > OVERDUE else ""
    return Wait("negotiation", f"It waits for the next negotiation cycle; the last was {duration(age)} ago{cure}.")


def _standing(job: ClassAd, reader: Bindings) -> str:
    user = text(job, "User") or ""
    name = f"{group}@{user.rpartition('@')[2]}" if (group := text(job, "AccountingGroup")) else user
    try:
        accounts = reader.query(AdType.Accounting, projection=["Name", "Priority"])
        rivals = {text(ad, "Name") for ad in reader.query(AdType.Submitter, "IdleJobs > 0", ["Name"])}
    except Problem:
        return ""
    priorities = {text(ad, "Name"): number(ad, "Priority") for ad in accounts}
    if (own := priorities.get(name)) is None:
        return ""
    ahead = sum((priorities.get(rival) or own) < own for rival in rivals)
    place = f"behind {counted(ahead, 'other waiting user')}" if ahead else "which no waiting user beats"
    return f" {name} has priority {own:,.0f} (lower is better), {place}."
