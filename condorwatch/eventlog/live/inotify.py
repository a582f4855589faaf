"""Asks Linux which files have changed, which costs nothing for those that have not."""

import ctypes
import os
import struct

_MODIFY, _ATTRIB, _DELETE_SELF, _MOVE_SELF, _OVERFLOW = 0x2, 0x4, 0x400, 0x800, 0x4000
_NOTICE = struct.Struct("iIII")  # a watch on a file gives no name after it


class Inotify:
    """When the kernel has no instance or watch to spare, files stay unwatched."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._fd: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._watches: dict[str, int] = {}
        self._paths: dict[int, set[str]] = {}  # links to one file share a watch

    def watch(self, path: str, fd: int) -> bool:
        """Watches the open file, and reports its changes as `path`."""
        changes = _MODIFY | _ATTRIB | _DELETE_SELF | _MOVE_SELF
        watch = self._libc.inotify_add_watch(self._fd, b"/proc/self/fd/%d" % fd, changes)
        if self._watches.get(path) != watch:
            self.forget(path)
            if watch < 0:
                return False
            self._watches[path] = watch
            self._paths.setdefault(watch, set()).add(path)
        return True

    def forget(self, path: str) -> None:
        watch = self._watches.pop(path, None)
        if watch is not None:
            self._paths[watch].remove(path)
            if not self._paths[watch]:
                del self._paths[watch]
                self._libc.inotify_rm_watch(self._fd, watch)

    def changed(self) -> set[str]:
        changed: set[str] = set()
        if self._fd < 0:
            return changed
        try:
            notices = os.read(self._fd, 16400 * _NOTICE.size)  # the kernel's whole queue, by default
        except BlockingIOError:
            return changed
        for watch, mask, _, _ in _NOTICE.iter_unpack(notices):
            changed.update(self._watches if mask & _OVERFLOW else self._paths.get(watch, ()))
        return changed
