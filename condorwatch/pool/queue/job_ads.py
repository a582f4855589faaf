"""Turns a job's ClassAd into a JobAd."""

import os
import re
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from classad2 import ClassAd, ExprTree

from condorwatch.classads.old_syntax import parse_old
from condorwatch.classads.values import (
    edited,
    evaluate,
    flag,
    holds,
    job_id,
    number,
    references,
    scalar,
    stated_text,
    text,
    whole,
)
from condorwatch.core.model.faults import Fault
from condorwatch.core.model.history import Siblings
from condorwatch.core.model.job import (
    HELD_BY_COMMAND,
    NUDGE_SUBCODE,
    ON_A_SLOT,
    OWN_FACTS,
    REASON_PREFIX,
    DiskUse,
    Hold,
    JobAd,
    Status,
    is_our_reason,
    is_policys_release,
)
from condorwatch.core.model.sharing import shared
from condorwatch.pool.daemons import ScheddSettings
from condorwatch.pool.queue.idleness import IDLE_ATTRIBUTES, last_vacate, waits_for, was_released_early
from condorwatch.pool.queue.query import FromLogs, QueueQuery

# The schedd adds whatever these refer to. Requirements is left out: it would double the cost of a sweep.
ATTRIBUTES = """
    ClusterId ProcId GlobalJobId Owner JobStatus JobUniverse EnteredCurrentStatus AccountingGroup AcctGroup
    JobBatchName DAGNodeName DAGManJobId UserLog DAGManNodesLog NumShadowStarts NumJobStarts JobCurrentStartDate
    JobCurrentStartExecutingDate JobLastStartDate LastVacateTime RemoteHost LastRemoteHost CpusProvisioned
    LastSuspensionTime TransferringInput TransferringOutput TransferQueued CheckpointNumber LastCkptTime
    RemoteUserCpu RemoteSysCpu StatsLifetimeStarter GPUsAverageUsage ImageSize ImageSize_RAW ResidentSetSize
    ResidentSetSize_RAW MemoryUsage RequestMemory NumHolds HoldReason HoldReasonCode HoldReasonSubCode
    PeriodicRemove PeriodicRelease OnEvictChecks TransformOnEvict CondorwatchIgnore CondorwatchProfile
    QDate NumVacates NumVacatesPreExecution LastRemoteWallClockTime LastJobStatus
    User MemoryProvisioned LastHoldReason LastHoldReasonSubCode ReleaseReason LastReleaseReason
    TotalSubmitProcs JobMaterializeNextProcId JobMaterializeDate
    DiskUsage_RAW ScratchDirFileCount BlockWriteKbytes StdoutMtime StderrMtime
    DiskUsage RequestDisk DiskProvisioned Cmd LastRemotePool ExitCode ExitSignal ExitBySignal
    Iwd Out Err StreamOut StreamErr ShouldTransferFiles FileSystemDomain CondorwatchNotify
""".split()  # noqa: SIM905
# A remove policy that waits less than this gives nobody the time to release the job.
AT_ONCE = 600


@dataclass(frozen=True)
class SitePolicy:
    """The schedd's SYSTEM_PERIODIC_REMOVE, SYSTEM_PERIODIC_RELEASE and SYSTEM_MAX_RELEASES."""

    remove: Sequence[ExprTree] = ()
    release: Sequence[ExprTree] = ()
    most_releases: int | None = None

    @classmethod
    def of(cls, settings: ScheddSettings) -> Self:
        most = (settings.get("SYSTEM_MAX_RELEASES") or "").strip()
        remove, release = settings.policies("SYSTEM_PERIODIC_REMOVE"), settings.policies("SYSTEM_PERIODIC_RELEASE")
        return cls(remove, release, int(most) if most.isdecimal() else None)


class JobReader:
    def __init__(self, query: QueueQuery, site: SitePolicy) -> None:
        self._query = query
        self._site = site
        needs = query.needs
        self._selectors = {name: parse_old(constraint) for name, constraint in needs.selectors.items()}
        self._site_rules = {name: (parse_old(rule.when), rule.window) for name, rule in needs.site_rules.items()}
        self._progress = [parse_old(constraint) for constraint in needs.progress]
        self._match = [parse_old(constraint) for constraint in needs.match]
        expressions = [
            *self._selectors.values(),
            *(when for when, _ in self._site_rules.values()),
            *self._match,
            *self._progress,
        ]
        self.projection = sorted(
            {*ATTRIBUTES, *IDLE_ATTRIBUTES, *needs.attributes, *references([*expressions, *site.remove, *site.release])}
        )

    def wants_match(self, ad: ClassAd) -> bool:
        return any(holds(constraint, ad) for constraint in self._match)

    def wants_progress(self, ad: ClassAd) -> bool:
        return any(holds(constraint, ad) for constraint in self._progress)

    def read(self, ad: ClassAd, observed_at: float) -> JobAd:
        status = Status(whole(ad, "JobStatus") or Status.IDLE)
        entered = number(ad, "EnteredCurrentStatus") or observed_at
        executing, started = number(ad, "JobCurrentStartExecutingDate"), number(ad, "JobCurrentStartDate")
        user_cpu, system_cpu = number(ad, "RemoteUserCpu"), number(ad, "RemoteSysCpu")
        conditions, vacates = self._conditions(ad), whole(ad, "NumVacates")
        overruled, next_proc = _is_overruled(ad), whole(ad, "JobMaterializeNextProcId")
        is_released = status is Status.IDLE and whole(ad, "LastJobStatus") == Status.HELD
        profile = text(ad, "CondorwatchProfile")
        unquoted = _unquoted(ad, "CondorwatchProfile") if profile is None else None
        job = JobAd(
            job=job_id(ad),
            global_id=text(ad, "GlobalJobId") or "",
            observed_at=observed_at,
            thorough=self._query.thorough,
            owner=shared(text(ad, "Owner") or ""),
            user=shared(text(ad, "User")),
            status=status,
            entered_status=entered,
            submitted=number(ad, "QDate"),
            materialized=number(ad, "JobMaterializeDate"),
            universe=whole(ad, "JobUniverse") or 0,
            groups=shared(groups_of(text(ad, "AccountingGroup"), text(ad, "AcctGroup"))),
            batch=shared(stated_text(ad, "JobBatchName")),
            dag_node=text(ad, "DAGNodeName"),
            dag=whole(ad, "DAGManJobId"),
            logs=shared(logs_of(ad)),
            from_factory=next_proc is not None,
            unmaterialized=max(0, (whole(ad, "TotalSubmitProcs") or 0) - next_proc) if next_proc else 0,
            shadow_starts=whole(ad, "NumShadowStarts") or 0,
            has_executed=executing is not None,
            executing_since=executing if executing and started and executing >= started else None,
            previous_start=number(ad, "JobLastStartDate"),
            last_vacate=last_vacate(ad, status),
            vacates=None if vacates is None else vacates - (whole(ad, "NumVacatesPreExecution") or 0),
            slot=text(ad, "RemoteHost"),
            last_slot=text(ad, "LastRemoteHost"),
            cpus=number(ad, "CpusProvisioned"),
            suspended=status is Status.SUSPENDED or bool(number(ad, "LastSuspensionTime")),
            transferring=any(flag(ad, name) for name in ("TransferringInput", "TransferringOutput", "TransferQueued")),
            checkpointed="CheckpointNumber" in ad or bool(number(ad, "LastCkptTime")),
            cpu_seconds=None if user_cpu is None or system_cpu is None else user_cpu + system_cpu,
            cpu_sample_age=number(ad, "StatsLifetimeStarter"),
            gpu_usage=number(ad, "GPUsAverageUsage"),
            scratch_mark=_scratch_mark(ad) if status in ON_A_SLOT else None,
            image_kb=whole(ad, "ImageSize_RAW") or whole(ad, "ImageSize"),
            rss_kb=whole(ad, "ResidentSetSize_RAW") or whole(ad, "ResidentSetSize") or None,
            memory_mb=whole(ad, "MemoryUsage"),
            request_memory_mb=whole(ad, "RequestMemory"),
            slot_memory_mb=whole(ad, "MemoryProvisioned"),
            request_disk_kb=whole(ad, "RequestDisk"),
            holds=whole(ad, "NumHolds") or 0,
            removed_if_held=self._removed_if_held(ad),
            most_releases=self._site.most_releases,
            released_at=entered if is_released else None,
            overruled=overruled,
            retries=shared(_retries(ad)),
            ran_elsewhere=bool(text(ad, "LastRemotePool")) or "@glidein_" in (text(ad, "LastRemoteHost") or ""),
            released_early=was_released_early(ad),
            waits_for=waits_for(ad, observed_at) if status is Status.IDLE else None,
            attributes={name: scalar(ad, name) for name in self._query.needs.attributes} or None,
            ignore=_says_yes(ad, "CondorwatchIgnore"),
            wants_mail=wants_mail(ad),
            profile=(profile or unquoted or "").strip().lower()[:100] or None,
            profile_is_unquoted=bool(unquoted),
            satisfied=shared(frozenset(name for name, result in conditions.items() if result)),
            undecided=shared(frozenset(name for name, result in conditions.items() if result is None)),
            lapsed=shared(self._false_while_idle(ad) if overruled and status in ON_A_SLOT else frozenset()),
        )
        return self._with_hold(job, ad) if status is Status.HELD else job

    def _with_hold(self, job: JobAd, ad: ClassAd) -> JobAd:
        code, subcode = whole(ad, "HoldReasonCode"), whole(ad, "HoldReasonSubCode")
        peak, rounded, slot = (whole(ad, name) for name in ("DiskUsage_RAW", "DiskUsage", "DiskProvisioned"))
        will_be_released = self._will_be_released(ad)
        last_release = text(ad, "ReleaseReason") or text(ad, "LastReleaseReason")
        signal = whole(ad, "ExitSignal") if flag(ad, "ExitBySignal") else None
        return replace(
            job,
            exit_code=128 + signal if signal else whole(ad, "ExitCode"),
            signal=signal,
            hold=Hold(job.entered_status, code, subcode, shared(text(ad, "HoldReason"))),
            next_request_mb=_after_release(ad, "RequestMemory"),
            disk=shared(DiskUse(peak, rounded, slot, _after_release(ad, "RequestDisk"))),
            executable=shared(path_of(ad, "Cmd")),
            stderr=shared(path_of(ad, "Err")),
            will_be_released=will_be_released,
            has_release_policy=will_be_released or is_policys_release(last_release),
        )

    def _false_while_idle(self, ad: ClassAd) -> frozenset[str]:
        """A job can be released and start again between two looks at it."""
        idle = edited(ad, {"JobStatus": int(Status.IDLE)}) if self._site_rules else ad
        return frozenset(name for name, (when, _) in self._site_rules.items() if not holds(when, idle))

    def _conditions(self, ad: ClassAd) -> dict[str, bool | None]:
        results = {name: holds(constraint, ad) for name, constraint in self._selectors.items()}
        if self._site_rules:
            job = job_id(ad)
            known = self._query.from_logs.get(job) or FromLogs()
            siblings = self._query.siblings.get(job.cluster) or Siblings()
            for name, (when, window) in self._site_rules.items():
                interruptions = sum(at > time.time() - window for at in known.interruptions)
                slowest = siblings.slowest if siblings.succeeded else None
                for fact, value in zip(
                    OWN_FACTS, (interruptions, known.lost_seconds, siblings.succeeded, slowest), strict=True
                ):
                    ad[fact] = value
                results[name] = holds(when, ad)
        return results

    def _removed_if_held(self, ad: ClassAd) -> bool:
        policies = [*self._site.remove, *_own_policy(ad, "PeriodicRemove")]
        if not policies:
            return False
        count = (whole(ad, "NumHolds") or 0) + 1
        held = edited(ad, {"JobStatus": int(Status.HELD), "HoldReasonCode": HELD_BY_COMMAND, "NumHolds": count})
        held["HoldReason"], held["HoldReasonSubCode"] = REASON_PREFIX, NUDGE_SUBCODE
        held["LastJobStatus"], held["NumHoldsByReason"] = whole(ad, "JobStatus"), ClassAd({"UserRequest": count})
        return _true_after(policies, held, (0, AT_ONCE))

    def _will_be_released(self, ad: ClassAd) -> bool:
        policies = [*self._site.release, *_own_policy(ad, "PeriodicRelease")]
        return bool(policies) and _true_after(policies, edited(ad, {}), (0, 1800, 7 * 86400))


def _retries(ad: ClassAd) -> frozenset[Fault]:
    """Both attributes are what condor_submit makes of retry_request_memory, in one version or another."""
    transform = (text(ad, "TransformOnEvict") or "").lower() + "requestmemory" * ("OnEvictChecks" in ad)
    return frozenset(fault for fault in (Fault.MEMORY, Fault.DISK) if f"request{fault}" in transform)


def path_of(ad: ClassAd, name: str) -> str | None:
    """Of one of the job's files on the access point."""
    path = text(ad, name)
    return os.path.join(text(ad, "Iwd") or "/", path) if path and path != os.devnull and "://" not in path else None


def groups_of(with_user: str | None, group: str | None) -> tuple[str, ...]:
    """From AccountingGroup and AcctGroup. A job that sets the first by hand lacks the second."""
    return tuple(filter(None, (with_user, group or (with_user or "").rpartition(".")[0])))


def _scratch_mark(ad: ClassAd) -> int | None:
    names = ("DiskUsage_RAW", "ScratchDirFileCount", "BlockWriteKbytes", "StdoutMtime", "StderrMtime")
    signs = [whole(ad, name) for name in names]
    return zlib.crc32(repr(signs).encode()) if any(signs[1:]) else None


def wants_mail(ad: ClassAd) -> bool:
    """It is not evaluated, since a row of a census has no job to blame for a hang."""
    return "CondorwatchNotify" in ad and str(ad["CondorwatchNotify"]).strip().lower() in ("true", "yes", "1")


def _says_yes(ad: ClassAd, name: str) -> bool:
    word = text(ad, name) or _unquoted(ad, name) or ""
    return flag(ad, name) or word.strip().lower() in ("true", "t", "yes", "y", "on", "1")


def _unquoted(ad: ClassAd, name: str) -> str | None:
    """Without its quotes, no-rerun is one undefined attribute less another."""
    if name not in ad or not isinstance(expression := ad[name], ExprTree):
        return None
    written = repr(expression).replace(" ", "")
    return written if re.fullmatch(r"[\w-]+", written) else None


def _is_overruled(ad: ClassAd) -> bool:
    last_hold = Hold(0, subcode=whole(ad, "LastHoldReasonSubCode"), reason=text(ad, "LastHoldReason"))
    return last_hold.is_ours and not is_our_reason(text(ad, "ReleaseReason") or text(ad, "LastReleaseReason"))


def _after_release(ad: ClassAd, request: str) -> int | None:
    if request not in ad or not isinstance(ad[request], ExprTree):
        return None
    released = edited(ad, {"JobStatus": int(Status.IDLE), "LastJobStatus": int(Status.HELD)})
    for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode"):
        if name in released:
            released[f"Last{name}"] = released.lookup(name)
            del released[name]
    return whole(released, request)


def _own_policy(ad: ClassAd, name: str) -> list[ExprTree]:
    is_off = name not in ad or (ad[name] is False and evaluate(ad, name) is False)
    return [] if is_off else [ExprTree(name)]


def _true_after(policies: list[ExprTree], ad: ClassAd, waits: tuple[int, ...]) -> bool:
    """Whether a policy is true once the job has been in its state for one of these times. It changes the ad."""
    for wait in waits:
        ad["EnteredCurrentStatus"] = int(time.time()) - wait
        if any(holds(policy, ad) for policy in policies):
            return True
    return False


def logs_of(ad: ClassAd) -> tuple[str, ...]:
    paths = (stated_text(ad, "UserLog"), stated_text(ad, "DAGManNodesLog"))
    return tuple(os.path.normpath(path) for path in paths if path and os.path.isabs(path) and path != os.devnull)
