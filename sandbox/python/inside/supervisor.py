"""Process 1 of a container: takes one request at a time on stdin, forks to run it, and replies on stdout."""

import _signal as signal  # type: ignore[import-not-found]  # The wrapper's enums cost a fork many pages.
import mmap
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from runstone.sandbox.python.inside.allowances import THREADS, Allowances
from runstone.sandbox.python.inside.checking.sides import Check, prepare_sides
from runstone.sandbox.python.inside.confinement import (
    confine_check,
    confine_program,
    confine_supervisor,
    spare_users,
)
from runstone.sandbox.python.inside.memory import KernelKills, is_over
from runstone.sandbox.python.inside.program import Program, prepare_interpreter
from runstone.sandbox.python.inside.scratch import shape, wipe
from runstone.sandbox.python.inside.watch import Capture, watch
from runstone.sandbox.python.inside.wire import (
    EXITED,
    GREETING,
    OUT_OF_MEMORY,
    REPLY,
    REQUEST,
    SECRET_BYTES,
    TIMED_OUT,
    chunks,
)

# Importing these takes several times as long as a fork, and most programs want one of them.
_PRELOADED = "bisect collections copy functools heapq itertools math re string typing"


class Supervisor:
    """It reads only a request's header. Each fork reads its own job, so that no other fork inherits it."""

    def __init__(
        self, stderr_bytes: int, processes: int, memory_bytes: int | None, packages: bool, preload: bool
    ) -> None:
        self._stderr_bytes, self._processes, self._memory_bytes = stderr_bytes, processes, memory_bytes
        confine_supervisor()
        self._users = spare_users()
        self._empty = shape()
        self._kills = KernelKills()
        self._child_ended, wake = os.pipe2(os.O_NONBLOCK)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        for name in _PRELOADED.split():
            __import__(name)
        self._allowances = Allowances(processes)
        self._served, self._check = prepare_sides()
        self._packages = None
        if packages:
            from runstone.sandbox.python.inside.packages import Packages

            self._packages = Packages()
        prepare_interpreter(self._packages.preload if self._packages and preload else None)

    def serve(self) -> Program | Check:
        """Returns only in a fork, with what the fork is to run."""
        _send([GREETING.pack(*sys.version_info[:3])])
        while (program := self._execute()) is None:
            pass
        return program

    def _execute(self) -> Program | Check | None:
        verifier, timeout, stdout_bytes, job_size, check_size = REQUEST.unpack(b"".join(chunks(REQUEST.size)))
        user = self._users[int.from_bytes(os.urandom(4), "big") % len(self._users)] if self._users else None
        # Where they share a user, the supervisor and the check are counted too.
        processes = self._processes + (0 if user else 1 + bool(check_size))
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        of_program: list[int] = []
        of_check: list[int] = []
        if check_size:
            (asked, asking), (answered, answering) = os.pipe(), os.pipe()
            of_program, of_check = [asked, answering], [answered, asking]

        def program(proof: memoryview | None) -> Program:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if verifier == 1:
                self._allowances.withdraw()
                confine_program(user, processes, 0, self._memory_bytes)
            else:
                confine_program(user, processes, THREADS, None)
            if self._packages:
                self._packages.enter()
            return Program(job_size, verifier, proof, self._served.on(*of_program) if check_size else None)

        def check() -> Check:
            confine_check(user, processes, THREADS)
            if self._packages:
                self._packages.enter()
            return self._check.receive(check_size, proof, of_check)

        # Made after the program's fork, if the check runs apart, so that the program has no such page.
        shared_proof = None if check_size else _shared_page()
        first = _fork(partial(program, shared_proof), (out_end, err_end), of_program)
        if not isinstance(first, int):
            return first
        children, proof = [first], shared_proof or _shared_page()
        if check_size:
            if not isinstance(second := _fork(check, (out_end, err_end), of_check), int):
                return second
            children.append(second)
        for end in (out_end, err_end, *of_program, *of_check):
            os.close(end)

        stdout, stderr = Capture(out, stdout_bytes + 1), Capture(err, self._stderr_bytes)
        limit = self._memory_bytes if verifier > 1 else None
        is_over_memory = partial(is_over, limit, user) if limit else None
        started = time.monotonic()
        ending, exit_code = watch(children, timeout, (stdout, stderr), self._child_ended, is_over_memory)
        milliseconds = round((time.monotonic() - started) * 1000)
        if self._was_killed_for_memory(exit_code) and verifier > 1 and ending == EXITED:
            ending = OUT_OF_MEMORY
        was_stopped = ending in (TIMED_OUT, OUT_OF_MEMORY) or exit_code == -signal.SIGKILL
        reusable = not was_stopped and wipe(user, self._empty)
        sizes = min(stdout.total, stdout_bytes + 1), min(stderr.total, self._stderr_bytes)
        header = REPLY.pack(ending, reusable, exit_code, milliseconds, *sizes)
        _send([header, proof, *stdout.parts(), *stderr.parts()])
        return None

    def _was_killed_for_memory(self, exit_code: int) -> bool:
        """The kernel kills with SIGKILL, and may have chosen a child on which the program then failed."""
        risen = self._kills.has_risen()
        if risen is None:
            return not self._memory_bytes and exit_code == -signal.SIGKILL
        return risen and exit_code != 0


def _shared_page() -> memoryview:
    return memoryview(mmap.mmap(-1, SECRET_BYTES))


def _fork(
    enter: Callable[[], Program | Check], outputs: tuple[int, int], kept: list[int]
) -> int | Program | Check:
    """In the fork, what `enter` made. Here its process id, once it has read its job."""
    ready, ready_end = os.pipe()
    if child := os.fork():
        os.close(ready_end)
        if problem := os.read(ready, 4096):
            raise SystemExit(f"A program could not be set up: {problem.decode()}")
        os.close(ready)
        return child
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for standard, pipe in enumerate(outputs, 1):
            # So that the new user can open /dev/stdout and /dev/stderr. gVisor refuses.
            with suppress(PermissionError):
                os.fchmod(pipe, 0o622)
            os.dup2(pipe, standard)
        first = 3
        for descriptor in (*sorted(kept), ready_end):
            if first < descriptor:
                os.closerange(first, descriptor)
            first = descriptor + 1
        entered = enter()
    except BaseException as error:
        os.write(ready_end, repr(error).encode())
        os._exit(1)
    os.close(ready_end)
    return entered


def _send(parts: "list[bytes | memoryview]") -> None:
    while parts:
        sent = os.writev(1, parts)
        while parts and sent >= len(parts[0]):
            sent -= len(parts.pop(0))
        if parts:
            parts[0] = parts[0][sent:]
