"""Process 1 of a container: takes one request at a time on stdin, forks to run it, and replies on stdout.

Most of an execution's cost is the pages that are copied after a fork, and Python writes to every object that
it uses. So whatever can be is made once, ahead of all forks, and the code on either side of one stays plain.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from mmap import mmap
from typing import Any

from runstone.sandbox.python.inside.allowances import THREADS, Allowances
from runstone.sandbox.python.inside.checking.sides import Check, prepare_sides
from runstone.sandbox.python.inside.confinement import (
    confine_check,
    confine_program,
    confine_supervisor,
    spare_users,
)
from runstone.sandbox.python.inside.memory import KernelKills, KillingOrder, is_over
from runstone.sandbox.python.inside.program import Program, prepare_interpreter
from runstone.sandbox.python.inside.receiving import receive
from runstone.sandbox.python.inside.scratch import shape, wipe
from runstone.sandbox.python.inside.signals import KILL, HeldSignals, release_signals
from runstone.sandbox.python.inside.watch import Capture, watch
from runstone.sandbox.python.inside.wire import (
    EXITED,
    GREETING,
    OUT_OF_MEMORY,
    REPLY,
    REQUEST,
    SECRET_BYTES,
    TIMED_OUT,
)

# Importing these takes several times as long as a fork, and most programs want one of them.
_PRELOADED = "bisect collections copy functools heapq itertools math re string typing"
_NO_PROOF = bytes(SECRET_BYTES)

Fork = Program | Check
Descriptors = tuple[int, ...]


class Supervisor:
    """It reads only a request's header. Each fork reads its own job, so that no other fork inherits it."""

    def __init__(
        self, stderr_bytes: int, processes: int, memory_bytes: int | None, packages: bool, preload: bool
    ) -> None:
        self._stderr_bytes, self._processes, self._memory_bytes = stderr_bytes, processes, memory_bytes
        # While it may still open its own files in /proc.
        self._killing_order = KillingOrder()
        confine_supervisor()
        self._users = spare_users()
        self._empty = shape()
        self._kills = KernelKills()
        self._signals = HeldSignals()
        self._outputs = Capture(), Capture()
        for name in _PRELOADED.split():
            __import__(name)
        self._allowances = Allowances(processes)
        self._served, self._check = prepare_sides()
        self._packages = None
        if packages:
            from runstone.sandbox.python.inside.packages import Packages

            self._packages = Packages()
        prepare_interpreter(self._packages.preload if self._packages and preload else None)

    def serve(self) -> Fork:
        """Returns only in a fork, with what the fork is to run."""
        _send([GREETING.pack(*sys.version_info[:3])])
        while (fork := self._execute()) is None:
            pass
        return fork

    def _execute(self) -> Fork | None:
        verifier, timeout, stdout_bytes, has_check, check_size, size = REQUEST.unpack(receive(REQUEST.size))
        user = self._users[int.from_bytes(os.urandom(4), "big") % len(self._users)] if self._users else None
        # Where they share a user, the supervisor and the check are counted too.
        processes = self._processes + (0 if user else 1 + bool(check_size))
        # A page that the check writes its secret to, once it has reached its end.
        proof = mmap(-1, SECRET_BYTES) if has_check else None
        stdout, stderr = self._outputs
        out, err = stdout.open(stdout_bytes + 1), stderr.open(self._stderr_bytes)
        of_program: Descriptors = ()
        of_check: Descriptors = ()
        if check_size:
            (asked, asking), (answered, answering) = os.pipe(), os.pipe()
            of_program, of_check = (asked, answering), (answered, asking)
        ready, ready_end = os.pipe()

        ends = out, err, ready_end
        self._killing_order.go_first()
        if (program := os.fork()) == 0:
            return _enter(ends, of_program, self._become_program, user, processes, proof, size, verifier)
        if (check := os.fork() if check_size else program) == 0:
            return _enter(ends, of_check, self._become_check, user, processes, proof, check_size)
        self._killing_order.go_back()
        for end in ends + of_program + of_check:
            os.close(end)
        if problem := os.read(ready, 4096):
            raise SystemExit(f"A program could not be set up: {problem.decode()}")
        os.close(ready)
        self._see_through((program, check), user, proof, verifier, timeout)
        return None

    def _become_program(
        self,
        link: Descriptors,
        user: int | None,
        processes: int,
        proof: mmap | None,
        size: int,
        verifier: int,
    ) -> Program:
        if link and proof:
            proof.close()
        if verifier == 1:
            self._allowances.withdraw()
            confine_program(user, processes, 0, self._memory_bytes)
        else:
            confine_program(user, processes, THREADS, None)
        if self._packages:
            self._packages.enter()
        if link:
            return Program(size, verifier, None, self._served.wait_for_the_check(*link))
        return Program(size, verifier, proof, None)

    def _become_check(
        self, link: Descriptors, user: int | None, processes: int, proof: mmap, size: int
    ) -> Check:
        confine_check(user, processes, THREADS)
        if self._packages:
            self._packages.enter()
        return self._check.receive(size, proof, *link)

    def _see_through(
        self, children: tuple[int, ...], user: int | None, proof: mmap | None, verifier: int, timeout: int
    ) -> None:
        limit = self._memory_bytes if verifier > 1 else None
        is_over_memory = partial(is_over, limit, user) if limit else None
        started = time.monotonic()
        ending, exit_code = watch(children, timeout, self._outputs, self._signals, is_over_memory)
        milliseconds = round((time.monotonic() - started) * 1000)
        if self._was_killed_for_memory(exit_code) and verifier > 1 and ending == EXITED:
            ending = OUT_OF_MEMORY
        was_stopped = ending in (TIMED_OUT, OUT_OF_MEMORY) or exit_code == -KILL
        reusable = not was_stopped and wipe(user, self._empty)
        stdout, stderr = self._outputs
        header = REPLY.pack(ending, reusable, exit_code, milliseconds, stdout.kept(), stderr.kept())
        _send([header, proof or _NO_PROOF, *stdout.parts(), *stderr.parts()])
        stdout.close()
        stderr.close()

    def _was_killed_for_memory(self, exit_code: int) -> bool:
        """The kernel kills with SIGKILL, and may have chosen a child on which the program then failed."""
        risen = self._kills.has_risen()
        if risen is None:
            return not self._memory_bytes and exit_code == -KILL
        return risen and exit_code != 0


def _enter(ends: Descriptors, link: Descriptors, become: Callable[..., Fork], *details: Any) -> Fork:
    """In a fork. The last of `ends` is closed once it has read its job, or else is told why it has not."""
    out, err, ready = ends
    try:
        release_signals()
        os.dup2(out, 1)
        os.dup2(err, 2)
        first = 3
        for kept in (*sorted(link), ready):
            if first < kept:
                os.closerange(first, kept)
            first = kept + 1
        fork = become(link, *details)
    except BaseException as error:
        os.write(ready, repr(error).encode())
        os._exit(1)
    os.close(ready)
    return fork


def _send(parts: "list[bytes | memoryview | mmap]") -> None:
    while parts:
        sent = os.writev(1, parts)
        while parts and sent >= len(parts[0]):
            sent -= len(parts.pop(0))
        if parts:
            parts[0] = parts[0][sent:]
