"""Has the C library hand freed memory back, so that a long-lived process does not stay at the size of its peak."""

import ctypes

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_libc = ctypes.CDLL(None)


def keep_small() -> None:
    """Left alone, glibc gives each thread a heap, and keeps ever larger freed blocks. Call it before threads start."""
    _libc.mallopt(_M_ARENA_MAX, 1)
    _libc.mallopt(_M_MMAP_THRESHOLD, 128 * 1024)


def trim() -> None:
    _libc.malloc_trim(0)
