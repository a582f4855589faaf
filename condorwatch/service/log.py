"""The daemon's own log: readable on a terminal, JSON lines anywhere else."""

import logging
import os
import sys
import time
from contextlib import suppress
from typing import Any

from condorwatch import personal
from condorwatch.core.text.formatting import printable

# structlog loads rich if it can, for tracebacks that this log never prints: 3 MB, and a tenth of the daemon's start.
_is_rich_hidden = sys.modules.setdefault("rich", None) is None  # type: ignore[arg-type]
import structlog  # noqa: E402

if _is_rich_hidden:
    del sys.modules["rich"]

REPEAT_AFTER = 600
_JOURNAL_LEVELS = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}
log = structlog.get_logger()


def configure_log(as_json: bool | None = None) -> None:
    on_terminal = sys.stderr.isatty()
    # format_exc_info, unlike the richer renderers, prints no local variables, which can hold a job's environment.
    processors: list[Any] = [structlog.processors.add_log_level, structlog.processors.format_exc_info]
    if as_json or (as_json is None and not on_terminal):
        processors += [structlog.processors.TimeStamper(fmt="iso"), structlog.processors.JSONRenderer(default=str)]
    else:
        processors += [structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False), _printable]
        renderer = structlog.dev.ConsoleRenderer
        processors.append(
            renderer(colors=on_terminal, sort_keys=False, exception_formatter=structlog.dev.plain_traceback)
        )
    if _goes_to_journal():
        processors.append(lambda _, level, line: f"<{_JOURNAL_LEVELS.get(level, 3)}>{line}")
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: _Stderr(),
    )
    # It warns of each cycle that it skips while a slow one runs; the metrics tell that better.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


class _Stderr:
    def _write(self, line: str) -> None:
        with suppress(OSError):  # a full disk under the log must not stop the watching
            sys.stderr.write(personal.with_mine(line) + "\n")
            sys.stderr.flush()

    debug = info = warning = error = critical = exception = _write


def _printable(_: object, __: str, event: dict[str, Any]) -> dict[str, Any]:
    return {k: printable(v) if isinstance(v, str) and k != "exception" else v for k, v in event.items()}


def _goes_to_journal() -> bool:
    stream = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


class Seldom:
    """Lets a lasting trouble be logged now and then, rather than in every cycle."""

    def __init__(self) -> None:
        self._said_at: dict[object, float] = {}

    def is_due(self, trouble: object) -> bool:
        now = time.monotonic()
        if now - self._said_at.get(trouble, -REPEAT_AFTER) < REPEAT_AFTER:
            return False
        if len(self._said_at) > 1000:
            self._said_at.clear()
        self._said_at[trouble] = now
        return True
