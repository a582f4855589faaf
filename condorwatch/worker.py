"""Runs an object's methods in a child process, each call with a deadline.

HTCondor's bindings hold the GIL, can block for ever, exit on a bad configuration and crash on a bad expression.
A process is the only container for all four.
"""

import importlib
import mmap
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import IO, Any

from condorwatch import heap

OUT_OF_MEMORY = (
    "ran out of memory. Free some or raise the limit (`ulimit -v`, or the service's MemoryMax), "
    "or give it less at a time: fewer logs, one owner or a shorter period."
)
_NOTE_BYTES = 65536
_NOBODY = pickle.dumps(None)
_ORPHAN_GRACE = 5
_note: mmap.mmap | None = None


class Problem(Exception):
    """A failure whose message is fit to show to a user. It crosses the process boundary unchanged."""


def is_out_of_memory(error: BaseException) -> bool:
    """Under a limit on address space, it is often a library that cannot be loaded, or a thread not started."""
    words = ("failed to map segment", "Cannot allocate memory", "can't start new thread")
    return isinstance(error, MemoryError) or (
        isinstance(error, ImportError | OSError | RuntimeError) and any(word in str(error) for word in words)
    )


class WorkerFailed(Problem):
    """The child hung or died, so what the call did is unknown. The next call starts a new child."""

    def __init__(self, message: str, culprit: Any = None) -> None:
        super().__init__(message)
        self.culprit = culprit  # what the child was `working_on`


@contextmanager
def working_on(culprit: object) -> Iterator[None]:
    """Names the job or file to blame, should the child hang or die inside the block. Blocks do not nest."""
    _write_note(pickle.dumps(culprit))
    try:
        yield
    finally:
        _write_note(_NOBODY)


def _write_note(note: bytes) -> None:
    if _note is not None and len(note) <= _NOTE_BYTES:
        _note[: len(note)] = note


class Worker:
    """`target` is `module:Class`; each new child builds it from `arguments`. Use it from one thread at a time."""

    def __init__(
        self,
        target: str,
        arguments: Sequence[object] = (),
        env: Mapping[str, str] | None = None,
        share_stdin: bool = False,
    ) -> None:
        self.arguments = arguments
        self._target = target
        self._env = env or {}
        self._share_stdin = share_stdin
        self._child: _Child | None = None
        self._closed = False

    @property
    def running(self) -> bool:
        return self._child is not None

    def call(self, method: str, *arguments: object, deadline: float | None) -> Any:
        """Raises Problem if the method raises, and WorkerFailed if it does not return within `deadline` seconds."""
        self.send(method, *arguments, deadline=deadline)
        return self.receive()

    def send(self, method: str, *arguments: object, deadline: float | None) -> None:
        """Starts a call, so that the caller can do other work before `receive`."""
        if self._closed:
            raise WorkerFailed("condorwatch is stopping")
        if self._child is None:
            try:
                self._child = _Child(self._env, self._share_stdin)
            except OSError as error:
                raise WorkerFailed(f"cannot start a worker process: {error}") from error
            self._child.send((self._target, self.arguments))
        self._child.deadline = deadline
        self._child.send((method, arguments, deadline))

    def receive(self) -> Any:
        child = self._child
        assert child is not None
        try:
            if not child.connection.poll(child.deadline):
                raise self._failure(child, f"no answer within {child.deadline:g} s")
            succeeded, value = child.connection.recv()
        except (EOFError, OSError):
            raise self._failure(child, child.last_words()) from None
        if not succeeded:
            raise value
        return value

    def _failure(self, child: "_Child", message: str) -> WorkerFailed:
        culprit = pickle.loads(child.note)
        self.restart()
        return WorkerFailed(message, culprit)

    def restart(self) -> None:
        """Ends the child. The next call starts another, which reads HTCondor's configuration afresh."""
        child, self._child = self._child, None
        if child:
            child.end()

    def close(self) -> None:
        """Ends the child for good. Safe from any thread: a call under way fails at once."""
        self._closed = True
        if child := self._child:
            child.kill()


class _Child:
    def __init__(self, env: Mapping[str, str], share_stdin: bool) -> None:
        self.deadline: float | None = None
        self._is_killed = False
        ours, theirs = socket.socketpair()
        with theirs, _scratch_file() as note_file:
            note_file.truncate(_NOTE_BYTES)
            self.note = mmap.mmap(note_file.fileno(), _NOTE_BYTES)
            self.note.write(_NOBODY)
            self._stderr = _scratch_file()
            shared = (theirs.fileno(), note_file.fileno())
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from condorwatch.worker import serve; serve{shared}"],
                pass_fds=shared,
                env=os.environ | dict(env),
                stdin=None if share_stdin else subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._stderr,
            )
        self.connection = Connection(ours.detach())

    def send(self, message: object) -> None:
        with suppress(OSError):  # a dead child is reported by the receive that follows
            self.connection.send(message)

    def last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        size = os.fstat(self._stderr.fileno()).st_size
        said = " ".join(os.pread(self._stderr.fileno(), 400, max(0, size - 400)).decode(errors="replace").split())
        status = self._process.returncode
        # SIGKILL is how the kernel ends a process when memory runs out.
        is_starved = (status == -signal.SIGKILL and not self._is_killed) or "bad_alloc" in said or "MemoryError" in said
        cause = " (most likely out of memory: free some, or raise the limit)" * is_starved
        return f"the worker process ended with status {status}{cause}" + (f": {said}" if said else "")

    def kill(self) -> None:
        self._is_killed = True
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # a process stuck in the kernel outlives even SIGKILL
            self._process.wait(1)

    def end(self) -> None:
        self.kill()
        self.connection.close()
        self._stderr.close()
        self.note.close()


def _scratch_file() -> IO[bytes]:
    """In memory where possible, so that a full disk cannot stop a worker from starting."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("condorwatch"), "r+b")
    return tempfile.TemporaryFile()


def serve(connection_fd: int, note_fd: int) -> None:
    """The child's main loop."""
    global _note
    _note = mmap.mmap(note_fd, _NOTE_BYTES)
    # Ctrl-C and systemd signal the whole group, but the parent decides when an action may be cut short.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    heap.keep_small()
    connection = Connection(connection_fd)
    with suppress(EOFError, ConnectionError):
        target, build_arguments = connection.recv()
        module, name = target.split(":")
        instance = None
        while True:
            method, arguments, deadline = connection.recv()
            # SIGALRM's default action ends a blocked child even when its parent was killed.
            signal.alarm(0 if deadline is None else int(deadline) + _ORPHAN_GRACE)
            try:
                if instance is None:
                    instance = getattr(importlib.import_module(module), name)(*build_arguments)
                answer = True, getattr(instance, method)(*arguments)
            except Problem as problem:
                answer = False, problem
            except Exception as error:
                said = f"a worker {OUT_OF_MEMORY}" if is_out_of_memory(error) else f"{type(error).__name__}: {error}"
                answer = False, Problem(said)
            signal.alarm(0)
            connection.send(answer)
            del arguments, answer
            heap.trim()
