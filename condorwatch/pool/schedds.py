"""What this machine's configuration says about its schedds. A large access point runs several."""

import os
import re
from collections import Counter

from htcondor2 import param


def local_schedds() -> list[str]:
    """Their names in DAEMON_LIST."""
    names = dict.fromkeys(re.findall(r"\w+", str(param.get("DAEMON_LIST") or "").upper()))
    return [name for name in names if os.path.basename(str(param.get(name) or "")) == "condor_schedd"]


def shared_event_logs() -> tuple[str, ...]:
    """The real paths of those that more than one schedd writes."""
    logs = Counter(os.path.realpath(path) for name in local_schedds() if (path := _event_log_of(name)))
    return tuple(path for path, writers in logs.items() if writers > 1)


def _event_log_of(schedd: str) -> str | None:
    """Its shadows write most events. They do not share its local name, only its environment."""
    own = re.search(r"_CONDOR_EVENT_LOG=([^\s\"';]*)", str(param.get(f"{schedd}_ENVIRONMENT") or ""), re.IGNORECASE)
    return own[1] if own else str(param.get("EVENT_LOG") or "")


def schedd_identity(address_file: str | None) -> str:
    """The same for every process that talks to that schedd, whether or not it is up."""
    return str(param.get("SCHEDD_HOST") or os.path.realpath(address_file or ""))


def super_users() -> tuple[str, ...]:
    listed = str(param.get("SCHEDD.QUEUE_SUPER_USERS") or param.get("QUEUE_SUPER_USERS") or "")
    return ("root", *(name.partition("@")[0] for name in re.findall(r"[^,\s]+", listed)))
