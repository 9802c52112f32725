"""What the supervisor gives up at its start, and what each program gives up on top of that."""

# Importing pathlib would make every fork larger.
# ruff: noqa: PTH123

import ctypes
import os
import resource
from struct import pack

from runstone.sandbox.python.inside.seccomp import instructions
from runstone.sandbox.python.inside.signals import die_if_interrupted

_SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVS = 4, 22, 38
_OPEN_FILES = 1024

_prctl = ctypes.CDLL(None, use_errno=True).prctl
_OFF, _ON, _FILTER_MODE = map(ctypes.c_ulong, range(3))


def _set(option: int, value: ctypes.c_ulong, address: object = _OFF) -> None:
    if _prctl(option, value, address, _OFF, _OFF):
        raise OSError(ctypes.get_errno(), f"prctl({option}) was refused")


def _cap(limit: int, value: int, room: int = 0) -> None:
    """The process itself can raise the cap by `room`."""
    hard = resource.getrlimit(limit)[1]
    highest = value + room if hard == resource.RLIM_INFINITY else min(value + room, hard)
    resource.setrlimit(limit, (min(value, highest), highest))


def confine_supervisor() -> None:
    # Process 1 takes no signal from a program, inherits every orphan, and reaches only its own
    # namespace when it kills "everything".
    if os.getpid() != 1:
        raise SystemExit("The supervisor must be process 1 of its container.")
    _cap(resource.RLIMIT_NOFILE, _OPEN_FILES)
    # Only the value 1 also keeps a crash from the host's core dump handler.
    _cap(resource.RLIMIT_CORE, 1)
    _set(_SET_DUMPABLE, _OFF)
    _set(_SET_NO_NEW_PRIVS, _ON)
    if os.getuid() == 0:
        os.setgroups([])
    ops = instructions(os.uname().machine)
    code = ctypes.create_string_buffer(b"".join(ops))
    program = ctypes.create_string_buffer(pack("HP", len(ops), ctypes.addressof(code)))
    _set(_SET_SECCOMP, _FILTER_MODE, program)


def spare_users() -> range:
    """Ids that no account is likely to have. Empty under bubblewrap without root, which maps one user."""
    if os.getuid() != 0:
        return range(0)
    with open("/proc/self/uid_map") as ranges:
        mapped = sum(int(line.split()[2]) for line in ranges)
    return range(1_900_000_000, 2_000_000_000) if mapped > 2_000_000_000 else range(10_000, 60_000)


def become(user: int | None, real_user: int | None = None) -> None:
    """Leaving root drops every capability."""
    if user is not None:
        os.setresgid(user, user, user)
        os.setresuid(real_user or user, user, real_user or user)


def confine_program(user: int | None, processes: int, threads: int, data_bytes: int | None) -> None:
    become(user)
    # Gives the program its own /proc/self back.
    _set(_SET_DUMPABLE, _ON)
    _cap(resource.RLIMIT_NPROC, processes, threads)
    if data_bytes:
        _cap(resource.RLIMIT_DATA, data_bytes)


def confine_check(user: int | None, processes: int, threads: int) -> None:
    """Its real user is its own, so the program cannot signal it. It acts as the program's, to share files."""
    if user is None:
        # Here the program can signal it, and is not to raise KeyboardInterrupt in the middle of a test.
        die_if_interrupted()
    become(user, user and user + 1)
    # Closes its memory and descriptors to every other process, even one of the same user.
    _set(_SET_DUMPABLE, _OFF)
    _cap(resource.RLIMIT_NPROC, processes, threads)
