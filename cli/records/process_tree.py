"""A shell command and every process that it starts, however they detach."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 2.0


class ProcessTree:
    def __init__(self, command: str, environment: dict[str, str], stdout: int, stderr: int) -> None:
        # After `server & exec runstone run`, the server is our child too, and is not ours to end.
        self._other_sessions = {os.getsid(0), *self._descendants().values()}
        _adopt_orphans()
        # Not `posix_spawn`: portable builds of Python, such as conda's, cannot start a session with it.
        self._shell = subprocess.Popen(
            [os.environ.get("SHELL") or "/bin/sh", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=environment,
            close_fds=False,
            start_new_session=True,
        )

    @property
    def returncode(self) -> int | None:
        return self._shell.returncode

    def reap(self) -> bool:
        """Collects the children that have ended, and says whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._shell.pid and self.returncode is None:
                    self._shell.returncode = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def end(self, *polite_signals: signal.Signals) -> None:
        """Sends each signal in turn, with time to clean up, and then kills what is left."""
        for number in (*polite_signals, signal.SIGKILL):
            self._send(number)
            deadline = time.monotonic() + _GRACE_SECONDS
            while self._members() and time.monotonic() < deadline:
                time.sleep(0.02)
                if number == signal.SIGKILL:
                    self._send(number)  # Reaches what was forked since the last look.
            if not self._members():
                break
        # Where orphans cannot be adopted, their process group is the only trace of them.
        if sys.platform != "linux":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._shell.pid, signal.SIGKILL)

    def _send(self, number: signal.Signals) -> None:
        for pid in self._members():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)

    def _members(self) -> list[int]:
        return [pid for pid, session in self._descendants().items() if session not in self._other_sessions]

    def _descendants(self) -> dict[int, int]:
        """The session of each process below this one."""
        if not self.reap():
            return {}
        import psutil

        sessions = {}
        for process in psutil.Process().children(recursive=True):
            with suppress(ProcessLookupError):
                sessions[process.pid] = os.getsid(process.pid)
        return sessions


def _adopt_orphans() -> None:
    """Makes a process whose parent exits our child rather than init's, so that it can still be found."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
