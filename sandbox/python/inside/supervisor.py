"""Process 1 of a container: takes one request at a time on stdin, forks to run it, and replies on stdout."""

import _signal as signal  # type: ignore[import-not-found]  # The wrapper's enums cost a fork many pages.
import mmap
import os
import select
import sys
import time

from runstone.sandbox.python.inside.confinement import confine_program, confine_supervisor, spare_users
from runstone.sandbox.python.inside.program import Program, prepare_interpreter
from runstone.sandbox.python.inside.scratch import shape, wipe
from runstone.sandbox.python.inside.watch import Capture, private_memory, watch
from runstone.sandbox.python.inside.wire import GREETING, REPLY, REQUEST, SECRET_BYTES, TIMED_OUT

# Importing these takes several times as long as a fork, and most programs want one of them.
_PRELOADED = "bisect collections copy functools heapq itertools math re string typing"
# Ends a container whose worker vanished without hanging up, as behind a broken network.
_ABANDONED_SECONDS = 600


class Supervisor:
    def __init__(self, stdout_bytes: int, stderr_bytes: int, processes: int, data_bytes: int | None) -> None:
        self._stdout_bytes, self._stderr_bytes = stdout_bytes, stderr_bytes
        self._processes, self._data_bytes = processes, data_bytes
        confine_supervisor()
        self._users = spare_users()
        self._empty = shape()
        self._child_ended, wake = os.pipe2(os.O_NONBLOCK)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        for name in _PRELOADED.split():
            __import__(name)
        prepare_interpreter()

    def serve(self) -> Program:
        """Returns only in a fork, with the program that the fork is to run."""
        _send([GREETING.pack(*sys.version_info[:3])])
        while (program := self._execute()) is None:
            pass
        return program

    def _execute(self) -> Program | None:
        timeout, size = REQUEST.unpack(_receive(REQUEST.size))
        job = _receive(size)
        proof = memoryview(mmap.mmap(-1, SECRET_BYTES))
        user = self._users[int.from_bytes(os.urandom(4), "big") % len(self._users)] if self._users else None
        (out, out_end), (err, err_end), (ready, ready_end) = os.pipe(), os.pipe(), os.pipe()
        if (child := os.fork()) == 0:
            try:
                program = self._enter(user, job, proof, out_end, err_end)
            except BaseException as error:
                os.write(ready_end, repr(error).encode())
                os._exit(1)
            os.closerange(3, ready_end + 1)
            return program
        for end in (out_end, err_end, ready_end):
            os.close(end)
        stdout, stderr = Capture(out, self._stdout_bytes + 1), Capture(err, self._stderr_bytes)
        if problem := os.read(ready, 4096):
            raise SystemExit(f"A program could not be set up: {problem.decode()}")
        os.close(ready)
        started = time.monotonic()
        ending, exit_code = watch(child, timeout, stdout, stderr, self._child_ended)
        milliseconds = round((time.monotonic() - started) * 1000)
        # SIGKILL is how the kernel ends a program that has run out of memory.
        reusable = ending != TIMED_OUT and exit_code != -signal.SIGKILL and wipe(user, self._empty)
        sizes = min(stdout.total, self._stdout_bytes + 1), min(stderr.total, self._stderr_bytes)
        header = REPLY.pack(ending, reusable, exit_code, milliseconds, *sizes)
        _send([header, proof, *stdout.parts(), *stderr.parts()])
        return None

    def _enter(self, user: int | None, job: memoryview, proof: memoryview, out: int, err: int) -> Program:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for standard, pipe in ((1, out), (2, err)):
            # So that the new user can open /dev/stdout and /dev/stderr.
            os.fchmod(pipe, 0o622)
            os.dup2(pipe, standard)
        confine_program(user, self._processes, self._data_bytes)
        return Program(job, proof)


def _receive(size: int) -> memoryview:
    rest = whole = private_memory(size)
    while rest:
        if not select.select([0], [], [], _ABANDONED_SECONDS)[0] or not (count := os.readv(0, [rest])):
            os._exit(0)
        rest = rest[count:]
    return whole


def _send(parts: "list[bytes | memoryview]") -> None:
    while parts:
        sent = os.writev(1, parts)
        while parts and sent >= len(parts[0]):
            sent -= len(parts.pop(0))
        if parts:
            parts[0] = parts[0][sent:]
