"""Watching one program until it ends: its output, its clock and its processes."""

# Importing pathlib would make every fork larger.
# ruff: noqa: PTH123, PTH208

import mmap
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress

from runstone.sandbox.python.inside.memory import processes
from runstone.sandbox.python.inside.signals import KILL, HeldSignals
from runstone.sandbox.python.inside.wire import EXITED, OUT_OF_MEMORY, TIMED_OUT, WROTE_TOO_MUCH, longest_wait

_SHORTEST_EXTENSION = 0.01
# In this time a program can fill about 50 MB.
_WEIGHING_SECONDS = 0.02
_NEVER = float("inf")


class Capture:
    """The last bytes that came through a pipe.

    Python's heap keeps what was freed, and later forks would inherit it. So a case's data is never put in a
    `bytes` by the supervisor, but in memory that `close` gives back to the kernel.
    """

    def __init__(self) -> None:
        self._size = 0

    def open(self, size: int) -> int:
        """Keeps `size` bytes of a new pipe. Returns the end to write to."""
        if size != self._size:
            self._size, self._memory = size, mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
            self._ring = memoryview(self._memory)
        self._total, self.is_full = 0, False
        self.pipe, end = os.pipe()
        os.set_blocking(self.pipe, False)
        # So that the new user can open /dev/stdout and /dev/stderr. gVisor refuses.
        with suppress(PermissionError):
            os.fchmod(end, 0o622)
        return end

    def read(self) -> int:
        count = os.readv(self.pipe, [self._ring[self._total % self._size :]])
        self._total += count
        self.is_full = self._total >= self._size
        return count

    def drain(self, *, until_full: bool) -> None:
        with suppress(BlockingIOError):
            while not (until_full and self.is_full) and self.read():
                pass

    def kept(self) -> int:
        return self._size if self.is_full else self._total

    def parts(self) -> list[memoryview]:
        end = self._total % self._size
        return [self._ring[end:], self._ring[:end]] if self.is_full else [self._ring[:end]]

    def close(self) -> None:
        os.close(self.pipe)
        if self._total:
            self._memory.madvise(mmap.MADV_DONTNEED)


def watch(
    children: tuple[int, ...],
    timeout: int,
    outputs: tuple[Capture, Capture],
    signals: HeldSignals,
    is_over_memory: Callable[[], bool] | None,
) -> tuple[int, int]:
    """How it ended, and the exit code of the first of `children` to end. No process is left on return."""
    stdout, stderr = outputs
    ending, exit_code = _wait(children, timeout, outputs, signals, is_over_memory)
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                with suppress(ProcessLookupError):
                    os.kill(-1, KILL)
                os.wait()
    signals.discard()
    stdout.drain(until_full=True)
    stderr.drain(until_full=False)
    return WROTE_TOO_MUCH if stdout.is_full else ending, exit_code


def _wait(
    children: tuple[int, ...],
    timeout: int,
    outputs: tuple[Capture, Capture],
    signals: HeldSignals,
    is_over_memory: Callable[[], bool] | None,
) -> tuple[int, int]:
    stdout, stderr = outputs
    started = time.monotonic()
    deadline = started + timeout
    weighing = started + _WEIGHING_SECONDS if is_over_memory else _NEVER
    events = select.poll()
    for source in (0, signals.descriptor, stdout.pipe, stderr.pipe):
        events.register(source, select.POLLIN)
    while not stdout.is_full:
        for source, _ in events.poll(max(0.0, min(deadline, weighing) - time.monotonic()) * 1000):
            if source == 0:
                # The worker sends nothing during an execution, so it has hung up.
                os._exit(0)
            elif source == signals.descriptor:
                signals.discard()
                while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                    if ended[0] in children:
                        return EXITED, os.waitstatus_to_exitcode(ended[1])
            elif not (stdout if source == stdout.pipe else stderr).read():
                events.unregister(source)
        if is_over_memory and time.monotonic() >= weighing:
            if is_over_memory():
                return OUT_OF_MEMORY, -KILL
            weighing = time.monotonic() + _WEIGHING_SECONDS
        if (now := time.monotonic()) >= deadline:
            left = timeout - _charged(now - started)
            if left <= 0 or now - started >= longest_wait(timeout):
                return TIMED_OUT, 0
            deadline = now + max(left, _SHORTEST_EXTENSION)
    return WROTE_TOO_MUCH, 0


def _charged(elapsed: float) -> float:
    """Time spent queueing for a core is the machine's load and is not charged. Time on a core always is."""
    running = queueing = 0
    for process in processes():
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{process}/task"):
                with open(f"/proc/{process}/task/{thread}/schedstat", "rb") as numbers:
                    ran, queued, _ = map(int, numbers.read().split())
                running += ran
                queueing += queued
    return max(elapsed - queueing / 1e9, running / 1e9)
