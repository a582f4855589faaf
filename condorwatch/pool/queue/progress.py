"""Adds to running jobs what their slots and their output say about their progress."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from classad2 import ClassAd

from condorwatch.classads.values import number, text
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import JobAd
from condorwatch.pool import daemons
from condorwatch.pool.queue.output import look_at_output
from condorwatch.pool.queue.query import QueueQuery

Claims = Mapping[tuple[str | None, str | None], ClassAd]  # slots, by their job's GlobalJobId and their name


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
    found = {}
    for job, (read, ad) in running.items():
        slot = slots.get((read.global_id, read.slot)) or ClassAd()
        output = look_at_output(ad, text(slot, "FileSystemDomain"), query.skip)
        found[job] = replace(read, slot_cpu_usage=number(slot, "CpusUsage"), output=output)
    return found
