"""Explains a mismatch from saved ads. They are a stranger's text, so only a worker parses and evaluates them."""

import os
import time
from contextlib import closing
from datetime import tzinfo

import webencodings

from condorwatch.config.tables import Config
from condorwatch.core.model.events import JobId
from condorwatch.operations.explain.explanation import Explanation
from condorwatch.pool.one_job.details import SAVED_LOOKUP, SavedFile, SavedJob
from condorwatch.worker import Problem, Worker, WorkerFailed

MAX_BYTES = 64 * 1024**2
DEADLINE = 120
FEWER_ADS = "save fewer ads, by naming the job to condor_q or giving condor_status a -constraint"
AS_SAVED = "This is from saved ads: the slots are as they were then, and priorities, quotas and limits are not seen."
WHOSE_COMMANDS = "The commands are for the job's owner, on the job's own access point."


def from_saved_ads(job_ad: str, slot_ads: str, job: JobId | None, config: Config, zone: tzinfo | None) -> Explanation:
    """The two paths may be the same, and `-` is standard input."""
    files = {path: _read(path) for path in dict.fromkeys((job_ad, slot_ads))}
    with closing(Worker(SAVED_LOOKUP, env={"CONDOR_CONFIG": os.devnull})) as worker:
        try:
            saved: SavedJob = worker.call("match", files[job_ad], files[slot_ads], job, deadline=DEADLINE)
        except WorkerFailed as failure:
            names = " and ".join(file.name for file in files.values())
            cure = f"delete any expression that is malformed or takes huge time or memory, or {FEWER_ADS}"
            raise Problem(f"the ads in {names} could not be matched ({failure}); {cure}") from None
    return Explanation(
        job=saved.job,
        now=time.time(),
        policy=config.policy.for_job(saved.owner, None),
        zone=zone,
        from_saved_ads=True,
        owner=saved.owner,
        status=saved.status,
        submitted=saved.submitted,
        hold=saved.hold,
        match=saved.match,
        waits=saved.waits,
        notes=[*saved.notes, AS_SAVED, *([WHOSE_COMMANDS] if saved.match and saved.match.suggestions else [])],
    )


def _read(path: str) -> SavedFile:
    name = "standard input" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Problem(f"cannot read {name} ({error.strerror}); name a file of saved ads") from None
    if len(data) > MAX_BYTES:
        raise Problem(f"{name} is larger than {MAX_BYTES // 1024**2} MB; {FEWER_ADS}")
    return SavedFile(name, webencodings.decode(data, "utf-8")[0])
