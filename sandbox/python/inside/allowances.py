"""What verifier 2 adds to a program's surroundings, so that it behaves as on an ordinary machine."""

import _thread
import os
import resource
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

# On top of the cap on processes. A thread takes no memory but what it uses.
THREADS = 1_000
# The supervisor and the check, which count where all share one user.
_OURS = 2
# Not the usual folder, where programs under verifier 1 would find them too.
TIME_ZONES = "/usr/share/runstone/zoneinfo"


class Allowances:
    """Made in the supervisor, which costs a fork nothing. A fork for verifier 1 withdraws them."""

    def __init__(self, processes: int) -> None:
        limits, cores = count(processes + _OURS + 1), os.cpu_count
        starters = [name for name in ("start_new_thread", "start_joinable_thread") if hasattr(_thread, name)]
        changes = {(_thread, name): _making_room(getattr(_thread, name), limits) for name in starters}
        # A pool starts a process for each core, which on a large host is more than the cap.
        changes[os, "cpu_count"] = lambda: min(cores() or 1, processes // 4)
        self._originals = {place: getattr(*place) for place in changes}
        for place, value in changes.items():
            setattr(*place, value)
        self._variables = ("PYTHONTZPATH", "TZDIR") if os.path.isdir(TIME_ZONES) else ()  # noqa: PTH112
        os.environ.update(dict.fromkeys(self._variables, TIME_ZONES))

    def withdraw(self) -> None:
        for place, value in self._originals.items():
            setattr(*place, value)
        for name in self._variables:
            del os.environ[name]


def _making_room(start: Callable[..., Any], limits: Iterator[int]) -> Callable[..., Any]:
    """The kernel has one limit for threads and processes, so each new thread raises it by one."""

    def start_thread(*arguments: Any, **named: Any) -> Any:
        hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        resource.setrlimit(resource.RLIMIT_NPROC, (min(hard, next(limits)), hard))
        return start(*arguments, **named)

    return start_thread
