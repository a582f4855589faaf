"""Writes event logs, with times in minutes."""

import json
from datetime import datetime, timedelta

START = datetime(2024, 3, 1)
HOLD_AT_SECOND_EVICTION = '[rules.repeated_evictions]\ncount = 2\nsteps = [{ action = "hold" }]\n'


class Log:
    def __init__(self):
        self._events = []

    def add(self, minute, kind, job, text):
        when = START + timedelta(minutes=minute)
        self._events.append((minute, f"{kind:03} ({job}.000) {when:%Y-%m-%d %H:%M:%S} {text}\n...\n"))
        return self

    def submit(self, minute, job):
        return self.add(minute, 0, job, "Job submitted from host: <192.0.2.1:9618>")

    def start(self, minute, job, machine="node1", cpus=1):
        text = f"Job executing on host: <192.0.2.2:9618>\n\tSlotName: slot1@{machine}\n\tCpus = {cpus}"
        return self.add(minute, 1, job, text)

    def lose(self, start, end, job, **where):
        return self.start(start, job, **where).add(end, 4, job, "Job was evicted.\n\t(0) Job was not checkpointed.")

    def finish(self, start, end, job, exit_code=0, **where):
        text = f"Job terminated.\n\t(1) Normal termination (return value {exit_code})"
        return self.start(start, job, **where).add(end, 5, job, text)

    def hold(self, minute, job, reason, code=13):
        return self.add(minute, 12, job, f"Job was held.\n\t{reason}\n\tCode {code} Subcode 2")

    def remove(self, minute, job):
        return self.add(minute, 9, job, "Job was aborted.\n\tvia condor_rm (by user alice)")

    def evicted_twice(self, job, at=0, **where):
        """The second eviction is 20 minutes after `at`."""
        return self.submit(at, job).lose(at, at + 9, job, **where).lose(at + 11, at + 20, job, **where)

    def save(self, path):
        path.write_text("".join(text for _, text in sorted(self._events, key=lambda event: event[0])))
        return path


def stuck_rerun(job="7.0"):
    """Restarts at 00:20, and is not heard from again."""
    return Log().submit(0, job).lose(1, 10, job).start(20, job)


def replayed(cli, *arguments, **options):
    done = cli("replay", *arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    assert "please report this" not in done.stderr
    return json.loads(done.stdout)


def found(result):
    return [(finding["rule"], finding["job"]) for finding in result["findings"]]
