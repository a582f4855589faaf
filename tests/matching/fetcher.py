"""Runs in a worker that has the pool's configuration."""

from htcondor2 import AdType, Collector, Schedd

from condorwatch.matching.analysis import analyse
from condorwatch.matching.fetching import fetch_slots
from condorwatch.matching.slots import Slots


class Fetcher:
    def analyses(self):
        """For each job: its analysis from a few slot attributes, and from whole ads."""
        whole = Slots(Collector().query(AdType.Startd))
        return [(analyse(job, fetch_slots(Collector(), [job])), analyse(job, whole)) for job in Schedd().query()]
