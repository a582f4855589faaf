"""Starts the daemon's parts, has APScheduler drive them, and answers signals."""

import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from condorwatch import __version__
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
from condorwatch.service.presence import Beacon, Claim, described, name_of_state
from condorwatch.service.queue_poller import QueuePoller
from condorwatch.service.timers import Timers
from condorwatch.service.web import WebServer
from condorwatch.store.database import Database, lock_for_daemon
from condorwatch.worker import Problem

PROBE_EVERY = 10.0
FINISH_CYCLE_WITHIN = 4
CLAIM_AGAIN_AFTER = 10.0


@dataclass(frozen=True)
class Options:
    config_file: Path | None
    state_dir: Path
    logs: Sequence[str] = ()
    listen: str | None = None
    dry_run: bool = False


def run_daemon(options: Options) -> None:
    """Returns after SIGTERM or SIGINT. Raises ConfigError or Problem if the daemon cannot start."""
    signals: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.put(received))
    config = load_config(options.config_file, options.dry_run)
    with ExitStack() as resources:
        _Daemon(options, config, resources).serve(signals)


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
        poller = QueuePoller(
            self._metrics, self._pool.quarantine, partial(self._timers.once, "sweep"), options.state_dir
        )
        resources.callback(poller.close)
        self._poller = poller if self._has_htcondor(poller) else None
        notices = Digests(config.notify, _in_thread)
        self._cycle = Cycle(
            config, options.logs, database, self._metrics, self._poller, self._pool, notices, self._stopping
        )
        resources.callback(self._cycle.sources.close)
        self._health = Health(self._cycle, self._poller, self._metrics, options.state_dir)
        self._claim, self._claim_due = Claim(self._health.status), 0.0
        resources.callback(self._claim.give_up)
        self._claim_schedd()
        if self._cycle.rival and poller.location:
            raise Problem(f"{self._cycle.rival}; stop that one first, or try these rules beside it with --dry-run")
        with suppress(OSError):  # `status` then goes by what is saved
            resources.callback(Beacon(name_of_state(options.state_dir), self._health.status).close)
        self._web = WebServer(options.listen or config.metrics.listen, self._metrics.registry, self._health.troubles)
        resources.callback(self._web.stop)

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
            self._claim_due = time.monotonic() + CLAIM_AGAIN_AFTER

    def serve(self, signals: SimpleQueue[int]) -> None:
        self._schedule()
        self._timers.start()
        mode = "enforce" if self._config.policy.enforces else "observe"
        log.info(
            "started", version=__version__, mode=mode, metrics=self._web.listen, state=str(self._options.state_dir)
        )
        _log_warnings(self._config)
        systemd.notify("READY=1")
        while (received := _next_signal(signals)) in (None, signal.SIGHUP):
            if received:
                self._reload()
            self._timers.follow_clock()
        self._stop()

    def _schedule(self) -> None:
        source = self._config.source
        self._timers.every(source.poll, "cycle", self._run_cycle)
        if self._poller:
            self._timers.every(min(PROBE_EVERY, max(source.query, 2)), "probe", self._poller.probe)

    def _run_cycle(self) -> None:
        with self._in_cycle:
            if self._stopping.is_set():
                return
            try:
                with self._metrics.cycle_duration.time():
                    self._cycle.reload_waits.clear()
                    while not self._reloaded.empty():
                        self._cycle.configure(self._reloaded.get())
                    self._claim_schedd()
                    self._cycle.run()
                    self._health.cycle_finished(self._web.listen)
            except Exception as error:  # APScheduler would swallow it
                if self._seldom.is_due(repr(error)):
                    log.exception("a cycle failed; please report this")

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
        self._health.stopped()
        self._in_cycle.release()
        self._timers.stop()
        log.info("stopped")


def _in_thread(send: Callable[[], None]) -> None:
    """Not the scheduler's, which waits for its threads at exit: a dead mail server must not delay a stop."""
    threading.Thread(target=send, name="notice", daemon=True).start()


def _next_signal(signals: SimpleQueue[int]) -> int | None:
    try:
        return signals.get(timeout=1)
    except Empty:
        return None


def _log_warnings(config: Config) -> None:
    for warning in config.warnings:
        log.warning("check the configuration", problem=warning)
