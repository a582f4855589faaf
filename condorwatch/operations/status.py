"""How the daemon of a state folder is, for a command."""

import os
import time
from typing import Any

from condorwatch.core.text.formatting import duration
from condorwatch.service.presence import daemon_of
from condorwatch.store.database import Database
from condorwatch.store.records import Records

SILENT_AFTER = 120


def daemon_status(database: Database) -> dict[str, Any] | None:
    """The daemon's own word where it answers, since with a full disk it can save nothing."""
    saved = Records(database).daemon_status()
    saved = saved and {"warnings": []} | saved
    live = daemon_of(database.path.parent)
    if saved is None or (live is None and not (saved["running"] and _exists(saved["pid"]))):
        return saved and saved | {"running": False}
    if live:
        return saved | {"running": True, "troubles": ["it does not answer, and may be frozen"]} | live
    if (silence := time.time() - saved["time"]) > SILENT_AFTER:
        return saved | {"troubles": [f"it has saved nothing for {duration(silence)}"]}
    return saved


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
