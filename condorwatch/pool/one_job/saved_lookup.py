"""The object that lives in the worker of `explain --job-ad`. It asks no pool."""

import resource
import time
from contextlib import suppress

import htcondor2  # noqa: F401 (it gives ClassAds HTCondor's own functions and scoping, as in a pool's worker)
from classad2 import ClassAd, ClassAdException

from condorwatch.classads.values import job_id, stated_text, stated_whole
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import UNMANAGED_UNIVERSES, Hold, Status
from condorwatch.matching.analysis import analyse
from condorwatch.matching.slots import Slots
from condorwatch.pool.one_job.details import TAKES_NO_SLOT, SavedFile, SavedJob
from condorwatch.pool.one_job.saved_ads import job_in, slots_in
from condorwatch.pool.one_job.waiting import by_design
from condorwatch.worker import WorkerFailed

MAX_MEMORY = 2 * 1024**3  # a few lines that each double a string would fill the machine well within the deadline
_LAST_DATE = 2**33


class SavedLookup:
    def __init__(self) -> None:
        with suppress(ValueError):  # a lower limit is in force
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))

    def match(self, job_file: SavedFile, slots_file: SavedFile, wanted: JobId | None) -> SavedJob:
        ad, job_notes = job_in(job_file, wanted)
        slots, slot_notes = slots_in(slots_file)
        status, takes_slot = Status(ad["JobStatus"]), stated_whole(ad, "JobUniverse") not in UNMANAGED_UNIVERSES
        try:
            match = analyse(ad, Slots(slots)) if takes_slot else None
        except (ClassAdException, MemoryError, RecursionError, ValueError) as error:
            raise WorkerFailed(f"{type(error).__name__}: {error}") from None
        waits = list(by_design(ad, _date(ad, "ServerTime") or time.time())) if takes_slot else [TAKES_NO_SLOT]
        return SavedJob(
            job=job_id(ad),
            owner=stated_text(ad, "Owner"),
            status=status,
            submitted=_date(ad, "QDate"),
            hold=_hold(ad) if status is Status.HELD else None,
            match=match,
            waits=waits if status is Status.IDLE else [],
            notes=[*job_notes, *slot_notes],
        )


def _hold(ad: ClassAd) -> Hold:
    code, subcode = stated_whole(ad, "HoldReasonCode"), stated_whole(ad, "HoldReasonSubCode")
    return Hold(_date(ad, "EnteredCurrentStatus") or 0, code, subcode, stated_text(ad, "HoldReason"))


def _date(ad: ClassAd, name: str) -> int | None:
    value = stated_whole(ad, name)
    return value if value and 0 < value < _LAST_DATE else None
