"""Watching one program until it ends: its output, its clock and its processes."""

# Importing pathlib would make every fork larger.
# ruff: noqa: PTH123, PTH208

import mmap
import os
import select
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from runstone.sandbox.python.inside.memory import processes
from runstone.sandbox.python.inside.wire import EXITED, OUT_OF_MEMORY, TIMED_OUT, WROTE_TOO_MUCH, longest_wait

_SHORTEST_EXTENSION = 0.01
# In this time a program can fill about 50 MB.
_WEIGHING_SECONDS = 0.02


def private_memory(size: int) -> memoryview:
    """Memory that goes back to the kernel with its last reference, and so is in no later fork.

    Python's heap keeps what was freed. A case's data is therefore never put in a `bytes` by the supervisor.
    """
    return memoryview(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))


class Capture:
    """The last `size` bytes that came through a pipe."""

    def __init__(self, pipe: int, size: int) -> None:
        os.set_blocking(pipe, False)
        self.pipe = pipe
        self.total = 0
        self._ring = private_memory(size)

    def read(self) -> int:
        count = os.readv(self.pipe, [self._ring[self.total % len(self._ring) :]])
        self.total += count
        return count

    def is_full(self) -> bool:
        return self.total >= len(self._ring)

    def drain(self, *, until_full: bool) -> None:
        with suppress(BlockingIOError):
            while not (until_full and self.is_full()) and self.read():
                pass
        os.close(self.pipe)

    def parts(self) -> list[memoryview]:
        end = self.total % len(self._ring)
        return [self._ring[end:], self._ring[:end]] if self.is_full() else [self._ring[:end]]


def watch(
    children: list[int],
    timeout: int,
    outputs: tuple[Capture, Capture],
    child_ended: int,
    is_over_memory: Callable[[], bool] | None,
) -> tuple[int, int]:
    """How it ended, and the exit code of the first of `children` to end. No process is left on return."""
    stdout, stderr = outputs
    ending, exit_code = _wait(children, timeout, outputs, child_ended, is_over_memory)
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                with suppress(ProcessLookupError):
                    os.kill(-1, signal.SIGKILL)
                os.wait()
    stdout.drain(until_full=True)
    stderr.drain(until_full=False)
    return WROTE_TOO_MUCH if stdout.is_full() else ending, exit_code


def _wait(
    children: list[int],
    timeout: int,
    outputs: tuple[Capture, Capture],
    child_ended: int,
    is_over_memory: Callable[[], bool] | None,
) -> tuple[int, int]:
    started = time.monotonic()
    deadline = started + timeout
    weighing = started + _WEIGHING_SECONDS if is_over_memory else float("inf")
    captures = {capture.pipe: capture for capture in outputs}
    events = select.poll()
    for source in (0, child_ended, *captures):
        events.register(source, select.POLLIN)
    while not outputs[0].is_full():
        for source, _ in events.poll(max(0.0, min(deadline, weighing) - time.monotonic()) * 1000):
            if source == 0:
                # The worker sends nothing during an execution, so it has hung up.
                os._exit(0)
            elif source == child_ended:
                os.read(child_ended, 4096)
                while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                    if ended[0] in children:
                        return EXITED, os.waitstatus_to_exitcode(ended[1])
            elif not captures[source].read():
                events.unregister(source)
        if is_over_memory and time.monotonic() >= weighing:
            if is_over_memory():
                return OUT_OF_MEMORY, -signal.SIGKILL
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
