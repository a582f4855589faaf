"""Adds to running jobs what their slots and their output say about their progress."""

import random
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf

from classad2 import ClassAd

from condorwatch.classads.values import number, text
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import JobAd
from condorwatch.core.tracking.progress import BUSY
from condorwatch.pool import daemons
from condorwatch.pool.queue.output import look_at_output
from condorwatch.pool.queue.query import QueueQuery

Claims = Mapping[tuple[str | None, str | None], ClassAd]  # slots, by their job's GlobalJobId and their name

# Each condor_tail has the schedd reach the job's machine, so a sweep makes few of them.
TAILING_TAKES = 8.0
LONGEST_BETWEEN_TAILS = 900.0
_tailed_at: dict[str, float] = {}  # by GlobalJobId, for as long as this worker lives


def claimed_slots(jobs: Sequence[JobAd]) -> Claims:
    if not jobs:
        return {}
    schedd = jobs[0].global_id.partition("#")[0]
    ours = f'regexp("^{re.sub(r"[^A-Za-z0-9-]", ".", schedd)}#", GlobalJobId)'
    claimed = daemons.ask_collector("Startd", ours, ["Name", "GlobalJobId", "CpusUsage", "FileSystemDomain"])
    return {(text(slot, "GlobalJobId"), text(slot, "Name")): slot for slot in claimed}


def with_progress(
    running: Mapping[JobId, tuple[JobAd, ClassAd]], slots: Claims, query: QueueQuery
) -> dict[JobId, JobAd]:
    found, until = {}, time.monotonic() + TAILING_TAKES
    # A job that is about to be acted on is looked at whenever it was last.
    rest = min(query.needs.progress_every, LONGEST_BETWEEN_TAILS) if query.is_sweep else 0

    def may_tail(job: JobAd, slot: ClassAd) -> bool:
        now = time.monotonic()
        if now > until or now - _tailed_at.get(job.global_id, -inf) < rest or (number(slot, "CpusUsage") or 0) >= BUSY:
            return False
        _tailed_at[job.global_id] = now
        return True

    # In no fixed order, so that the time limit does not always pass over the same jobs.
    for read, ad in random.sample(list(running.values()), len(running)):
        slot = slots.get((read.global_id, read.slot)) or ClassAd()
        output = look_at_output(ad, text(slot, "FileSystemDomain"), query.skip, partial(may_tail, read, slot))
        found[read.job] = replace(read, slot_cpu_usage=number(slot, "CpusUsage"), output=output)
    return found
