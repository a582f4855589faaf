"""Numbers the logs. A live log's worker is told its number, as hashlib would add a tenth to its memory."""

import hashlib
import os


def source_id(path: str) -> int:
    """The value of `Event.source` for the log at this path."""
    return int.from_bytes(hashlib.blake2b(os.fsencode(path), digest_size=6).digest()) + 1
