"""Starts the daemon's parts, has APScheduler drive them, and answers signals."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from condorwatch import __version__, heap, personal
from condorwatch.config.files import is_stated
from condorwatch.config.loading import load_config
from condorwatch.config.mistakes import ConfigError, Mistake
from condorwatch.config.tables import AUTO, OFF, Config
from condorwatch.pool.client import PoolClient
from condorwatch.service import systemd
from condorwatch.service.cycle import Cycle
from condorwatch.service.health import Health
from condorwatch.service.log import Seldom, log
from condorwatch.service.metrics import Metrics
from condorwatch.service.notify.digests import Digests
from condorwatch.service.once import SingleRun, own_turn
from condorwatch.service.own_events import OwnEvents
from condorwatch.service.presence import Beacon, Claim, described, name_of_state, site_enforces_on
from condorwatch.service.queue_poller import QueuePoller
from condorwatch.service.timers import Timers
from condorwatch.service.web import WebServer
from condorwatch.store.database import Database, lock_for_daemon
from condorwatch.worker import Problem

PROBE_EVERY = 10.0
FINISH_CYCLE_WITHIN = 4
CLAIM_AGAIN_AFTER = 10.0
# Both daemons hear of a fault in the same second. The guards settle a tie, but this makes one rare.
SITES_HEAD_START = 5.0
BRISK_BEAT = 0.1  # between the cycles of a single run


@dataclass(frozen=True)
class Options:
    config_file: Path | None
    state_dir: Path
    logs: Sequence[str] = ()
    listen: str | None = None
    dry_run: bool = False
    once: bool = False


def run_daemon(options: Options) -> None:
    """Returns after SIGTERM or SIGINT, or a single run's end. Raises ConfigError or Problem if it cannot do its job."""
    heap.keep_small()
    signals: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.put(received))
    config = load_config(options.config_file, options.dry_run)
    if personal.is_on():
        with suppress(OSError):  # the lock explains it
            options.state_dir.mkdir(mode=0o700, parents=True)

    def is_stopped() -> bool:
        return _next_signal(signals, BRISK_BEAT) not in (None, signal.SIGHUP)

    with ExitStack() as resources:
        if options.once:
            resources.enter_context(own_turn(options.state_dir, is_stopped))
            _Daemon(options, config, resources).run_once(is_stopped)
        else:
            _Daemon(options, config, resources).serve(signals)


def metrics_address(config: Config) -> str | None:
    """Many people share an access point, so a personal daemon takes a port only if it is asked to."""
    return config.metrics.listen if not personal.is_on() or is_stated(config.files, "metrics", "listen") else None


class _Daemon:
    def __init__(self, options: Options, config: Config, resources: ExitStack) -> None:
        self._options = options
        self._config = config
        self._stopping = threading.Event()
        self._in_cycle = threading.Lock()
        self._reloaded: SimpleQueue[Config] = SimpleQueue()
        self._seldom = Seldom()
        self._metrics = Metrics()
        self._timers = Timers(("cycle", "probe", "sweep"))  # one thread for cycles gives the state one writer
        resources.enter_context(lock_for_daemon(options.state_dir))
        database = resources.enter_context(closing(Database(options.state_dir, create=True)))
        self._pool = resources.enter_context(PoolClient(state_dir=options.state_dir))
        poller = QueuePoller(self._metrics, self._pool, partial(self._timers.once, "sweep"), options.state_dir)
        resources.callback(poller.close)
        self._poller = poller if self._has_htcondor(poller) else None
        self._single_run = SingleRun(self._poller, options.state_dir)
        self._notices = notices = Digests(config.notify, self._single_run.send_now if options.once else _in_thread)
        self._cycle = Cycle(
            config, options.logs, database, self._metrics, self._poller, self._pool, notices, self._stopping
        )
        resources.callback(self._cycle.sources.close)
        if personal.is_on():
            self._keep_to_own_jobs()
        self._health = Health(self._cycle, self._poller, self._metrics, options.state_dir)
        self._claim, self._claim_due = Claim(self._health.status), 0.0
        resources.callback(self._claim.give_up)
        self._claim_schedd()
        if self._cycle.rival and poller.location:
            raise Problem(f"{self._cycle.rival}; stop that one first, or try these rules beside it with --dry-run")
        with suppress(OSError):  # `status` then goes by what is saved
            resources.callback(Beacon(name_of_state(options.state_dir), self._health.status).close)
        self._listen = options.listen or (None if options.once else metrics_address(config))
        if self._listen:
            web = WebServer(self._listen, self._metrics.registry, self._health.troubles, self._health.limits)
            resources.callback(web.stop)
            self._listen = web.listen

    def _keep_to_own_jobs(self) -> None:
        state = self._cycle.engine.state
        state.default_owner, state.is_personal = personal.owner(), True
        if self._poller:
            known = {number: one.seen_at for number, one in state.clusters.items() if one.owner == state.default_owner}
            self._cycle.sources.own_events = OwnEvents(known, self._queued_clusters, self._departed_clusters)

    def _queued_clusters(self) -> set[int] | None:
        assert self._poller
        try:
            return None if self._poller.trouble else self._pool.queued_clusters()
        except Problem as problem:
            self._poller.failed(problem)
            return None

    def _departed_clusters(self, since: float) -> set[int]:
        try:
            return self._pool.departed_clusters(since)
        except Problem as problem:
            is_from_cron = self._options.once and not sys.stderr.isatty()  # it would mail this at every run
            if self._seldom.is_due("history") and not is_from_cron:
                log.warning("jobs that left the queue unseen are not counted", problem=str(problem))
            return set()

    def _has_htcondor(self, poller: QueuePoller) -> bool:
        location = poller.locate()
        if location is None or location.configured:
            return True
        if not self._options.logs and self._config.source.event_log in (AUTO, OFF):
            cure = "set CONDOR_CONFIG, or name the logs to follow: condorwatch run LOG..."
            raise ConfigError(
                [Mistake("", "", f"there is nothing to watch, as no HTCondor configuration was found; {cure}")]
            )
        poller.close()
        log.warning("no HTCondor configuration was found, so the logs are only reported on")
        return False

    def _claim_schedd(self) -> None:
        cycle, location = self._cycle, self._poller.location if self._poller else None
        if self._poller is None or not cycle.config.policy.enforces:
            self._claim.give_up()
            cycle.rival, self._claim_due = None, 0
        elif location is None:
            cycle.rival = "it is not yet known which schedd this is"
        elif time.monotonic() >= self._claim_due:
            rival = self._claim.take(location)
            cycle.rival = (
                None
                if rival is None
                else f"{described(rival)} already enforces on this schedd, so this one may not act"
            )
            gives_way = personal.is_on() and not self._options.once and site_enforces_on(location)
            cycle.engine.state.gives_way_for = SITES_HEAD_START * gives_way
            self._claim_due = time.monotonic() + CLAIM_AGAIN_AFTER

    def serve(self, signals: SimpleQueue[int]) -> None:
        self._schedule()
        self._timers.start()
        mode = "enforce" if self._config.policy.enforces else "observe"
        about = {"metrics": self._listen or "off"} | ({"jobs_of": personal.owner()} if personal.is_on() else {})
        log.info("started", version=__version__, mode=mode, **about, state=str(self._options.state_dir))
        _log_warnings(self._config)
        systemd.notify("READY=1")
        while (received := _next_signal(signals)) in (None, signal.SIGHUP):
            if received:
                self._reload()
            self._timers.follow_clock()
        self._stop()
        log.info("stopped")

    def run_once(self, is_stopped: Callable[[], bool]) -> None:
        """Away from a terminal it says nothing unless there is news, since cron mails whatever is said."""
        self._timers.start()
        _log_warnings(self._config)
        try:
            if self._poller:
                self._poller.probe()  # only the running schedd knows for sure where its log is
            for _ in self._single_run.cycles(self._cycle, self._notices):
                if is_stopped():
                    raise Problem("it was stopped before it had finished; the next run goes on from there")
                if not self._run_cycle():
                    raise Problem("a cycle failed, so this run did not finish")
            troubles = self._health.troubles()
        finally:
            self._stop()
        if troubles:
            raise Problem("; ".join(troubles))
        if sys.stderr.isatty():
            log.info("caught up", open_findings=len(self._cycle.recorder.open_findings))

    def _schedule(self) -> None:
        source = self._config.source
        self._timers.every(source.poll, "cycle", self._run_cycle)
        if self._poller:
            self._timers.every(min(PROBE_EVERY, max(source.query, 2)), "probe", self._poller.probe)

    def _run_cycle(self) -> bool:
        with self._in_cycle:
            if self._stopping.is_set():
                return False
            try:
                with self._metrics.cycle_duration.time():
                    self._cycle.reload_waits.clear()
                    while not self._reloaded.empty():
                        self._cycle.configure(self._reloaded.get())
                    self._claim_schedd()
                    self._cycle.run()
                    self._health.cycle_finished(self._listen)
                    heap.trim()
            except Exception as error:  # APScheduler would swallow it
                if self._seldom.is_due(repr(error)):
                    log.exception("a cycle failed; please report this")
                return False
            return True

    def _reload(self) -> None:
        try:
            config = load_config(self._options.config_file, self._options.dry_run)
        except ConfigError as error:
            self._metrics.reload_ok.set(0)
            # Anyone can read the status, but perhaps not the configuration that a mistake would quote.
            self._health.refused_reload = (
                "the last reload was refused, so the old rules stay in force; `condorwatch check` lists the mistakes"
            )
            log.error(
                "the reload was refused, and the old rules stay in force", mistakes=list(map(str, error.mistakes))
            )
            return
        if (config.metrics.listen, config.source.timezone) != (
            self._config.metrics.listen,
            self._config.source.timezone,
        ):
            log.warning("metrics.listen and source.timezone change only with a restart")
        self._config = config
        self._reloaded.put(config)
        self._cycle.reload_waits.set()
        self._health.refused_reload = None
        self._schedule()
        self._metrics.reload_ok.set(1)
        log.info("reloaded", files=list(config.files))
        _log_warnings(config)

    def _stop(self) -> None:
        systemd.notify("STOPPING=1")
        self._stopping.set()
        if self._poller:
            self._poller.close()
        if not self._in_cycle.acquire(timeout=FINISH_CYCLE_WITHIN):
            # Ending the workers ends the call that the cycle waits for. The next start settles that action.
            self._pool.close()
            self._cycle.sources.close()
            self._in_cycle.acquire()
        self._health.stopped(self._options.once)
        self._in_cycle.release()
        self._pool.close()  # a probe may be waiting on it
        self._timers.stop()


def _in_thread(send: Callable[[], None]) -> None:
    """Not the scheduler's, which waits for its threads at exit: a dead mail server must not delay a stop."""
    threading.Thread(target=send, name="notice", daemon=True).start()


def _next_signal(signals: SimpleQueue[int], within: float = 1) -> int | None:
    try:
        return signals.get(timeout=within)
    except Empty:
        return None


def _log_warnings(config: Config) -> None:
    for warning in config.warnings:
        log.warning("check the configuration", problem=warning)
