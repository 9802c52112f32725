"""The far side of `aside.py`: calls one function at a time, under limits of CPU time and memory."""

import contextlib
import os
import pickle
import resource
import signal
import socket
import struct

CPU_SECONDS = 30
MEMORY_BYTES = 2 * 2**30
LENGTH = struct.Struct("!Q")

_MOST_KEPT_PAGES = 300 * 2**20 // resource.getpagesize()
_serving = False


class TooSlowHere(BaseException):
    """Has `here_or_aside` start again in a side process. No `except Exception` on the way may stop it."""


def in_side_process() -> bool:
    return _serving


def require_side_process() -> None:
    """Call it before work that the event loop cannot spare the time for."""
    if not _serving:
        raise TooSlowHere


def serve() -> None:
    global _serving
    _serving = True
    os.nice(5)
    with contextlib.suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    with contextlib.suppress(ConnectionError), socket.socket(fileno=0) as parent:
        requests = parent.makefile("rb")
        while header := requests.read(LENGTH.size):
            reply = _reply_to(requests.read(*LENGTH.unpack(header)))
            parent.sendall(LENGTH.pack(len(reply)) + reply)


def _reply_to(request: bytes) -> bytes:
    """The result, the error, and whether this process is still small enough to keep."""
    result = error = None
    # Nothing handles this signal, so it ends the process even in the middle of a library's C code.
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        function, arguments = pickle.loads(request)
        result = function(*arguments)
    except Exception as raised:
        error = raised
    signal.setitimer(signal.ITIMER_PROF, 0)
    # Each page that was ever touched cost one fault. The peak size would not do: it is inherited.
    return pickle.dumps(
        (result, error, resource.getrusage(resource.RUSAGE_SELF).ru_minflt < _MOST_KEPT_PAGES)
    )
