"""Which of a submitter's idle jobs the schedd offers to the negotiator: how many, and in what order."""

from collections.abc import Iterable

from classad2 import ClassAd

from condorwatch.classads.old_syntax import parse_old, quote_old
from condorwatch.classads.values import job_id, stated_text, stated_whole
from condorwatch.core.model.blockage import Precedence, Queued
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import UNMANAGED_UNIVERSES
from condorwatch.pool import daemons
from condorwatch.pool.queue.idleness import NOT_ROUTED, PARALLEL_UNIVERSE

# 23.x has no limit for one user, whatever its configuration and its user records say.
LIMITS_EACH_USER = (24,)
SUBMITTER = ("Owner", "User", "AccountingGroup")
ORDER = ("PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2")
ATTRIBUTES = (*SUBMITTER, *ORDER, "ClusterId", "AutoClusterId", "LastRejMatchTime")
_OFFERED = " && ".join(
    ["JobStatus == 1", NOT_ROUTED, *(f"JobUniverse != {one}" for one in (*UNMANAGED_UNIVERSES, PARALLEL_UNIVERSE))]
)


def limits_each_user() -> bool:
    return daemons.version_of(daemons.schedd()) >= LIMITS_EACH_USER


def most_offered(settings: daemons.ScheddSettings) -> int | None:
    """Of one submitter's jobs in one cycle. None if there is no such limit."""
    if not limits_each_user() or _value(settings, "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS") in (False, 0):
        return None
    limit = _value(settings, "MAX_CONCURRENT_UPLOADS_PER_USER")
    return limit if type(limit) is int and limit > 0 else None


def _value(settings: daemons.ScheddSettings, knob: str) -> object:
    try:
        return parse_old(settings.get(knob) or "").eval()
    except ValueError:
        return None


def submitter_of(ad: ClassAd) -> str:
    """The name under which the negotiator knows the job."""
    user = stated_text(ad, "User") or ""
    return f"{group}@{user.rpartition('@')[2]}" if (group := stated_text(ad, "AccountingGroup")) else user


def offered_for(jobs: Iterable[ClassAd]) -> str:
    """A constraint for the idle jobs of these jobs' submitters. Several owners can share an accounting group."""
    names = {stated_text(ad, "AccountingGroup") or stated_text(ad, "User") or "" for ad in jobs}
    return f"{_OFFERED} && {among('AccountingGroup ?: User', names)}"


def among(expression: str, names: Iterable[str]) -> str:
    """Owners choose their groups' names, and one that cannot be quoted must not spoil the query for the others."""
    return f"member({expression}, {{{','.join(quote_old(name) for name in sorted(names) if name.isprintable())}}})"


def queued(ad: ClassAd) -> Queued:
    """From a job's ad, or from a row of a query that is grouped by `ATTRIBUTES`."""
    pre1, pre2, priority, post1, post2 = (stated_whole(ad, name) or 0 for name in ORDER)
    is_row, autocluster = "ProcId" not in ad, stated_whole(ad, "AutoClusterId")
    return Queued(
        first=JobId.parse((stated_text(ad, "JobIds") or "").split()[0]) if is_row else job_id(ad),
        jobs=(stated_whole(ad, "JobCount") or 1) if is_row else 1,
        precedence=Precedence((pre1, pre2), priority, (post1, post2)),
        autocluster=autocluster if autocluster is not None and autocluster >= 0 else None,
        rejected_at=stated_whole(ad, "LastRejMatchTime"),
    )
