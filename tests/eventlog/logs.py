"""Small logs, and the two ways of reading them."""

import time
from datetime import UTC
from pathlib import Path

from condorwatch.eventlog.saved.archive import Archive

RECORDED = Path(__file__).parent / "recorded"
FORMATS = ["job.log", "global-json.log", "global-xml.log"]


def event(kind, text, cluster=1, when="2024-03-01 10:00:00"):
    return f"{kind:03} ({cluster:03}.000.000) {when} {text}\n...\n".encode()


def held(cluster, when="2024-03-01 10:00:00", reason="out of disk"):
    return event(12, f"Job was held.\n\t{reason}\n\tCode 21 Subcode 5", cluster, when)


def holds(*clusters):
    return b"".join(map(held, clusters))


def header(sequence, size=0):
    text = f"Global JobLog: ctime={1700000000 + sequence} id=ap.{sequence} sequence={sequence} size={size} events=0"
    return event(8, text.ljust(256), 0)


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def clusters(events):
    return [event.job.cluster for event in events if event.kind != 8]


def without_source(events):
    return [event._replace(source=0) for event in events]


def replay(*paths, timezone=UTC):
    with Archive(list(map(str, paths)), timezone) as archive:
        return [event for batch in archive.batches() for event in batch], archive


def drain(follower, now=None):
    readings = [follower.poll(now or time.time())]
    while readings[-1].behind:
        readings.append(follower.poll(now or time.time()))
    return [event for reading in readings for event in reading.events]
