"""The supervisor learns of signals from a descriptor, so that a fork has no handlers to put back."""

import _signal as signal  # type: ignore[import-not-found]  # The wrapper's enums cost a fork many pages.
import ctypes
import os
from struct import pack

KILL: int = signal.SIGKILL
# The end of a child, and the one signal that has a handler, without which none reaches process 1.
_HELD = (signal.SIGCHLD, signal.SIGINT)
# A record for each, whether it was sent to the process or to its thread.
_BLANK = bytes(2 * 128 * len(_HELD))


class HeldSignals:
    """`descriptor` can be read when a child has ended."""

    def __init__(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, _HELD)
        # Whatever the worker was started with.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        mask = pack("Q120x", sum(1 << (number - 1) for number in _HELD))
        self.descriptor: int = ctypes.CDLL(None, use_errno=True).signalfd(-1, mask, os.O_NONBLOCK)
        if self.descriptor < 0:
            raise OSError(ctypes.get_errno(), "signalfd was refused")
        self._records = bytearray(_BLANK)

    def discard(self) -> None:
        """A signal can carry a few bytes of its sender's, which no later fork is to inherit."""
        try:
            os.readv(self.descriptor, [self._records])
        except BlockingIOError:
            return
        self._records[:] = _BLANK


def release_signals() -> None:
    """In a fork."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _HELD)


def die_if_interrupted() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
