"""What verifier 2 adds to a program's surroundings, so that it behaves as on an ordinary machine."""

import _thread
import os
import resource
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

# On top of the cap on processes. A thread takes no memory but what it uses.
THREADS = 1_000
# Not the usual folder, where programs under verifier 1 would find them too.
TIME_ZONES = "/usr/share/runstone/zoneinfo"


def allow(processes: int) -> None:
    limits = count(resource.getrlimit(resource.RLIMIT_NPROC)[0] + 1)
    for name in ("start_new_thread", "start_joinable_thread"):
        if hasattr(_thread, name):
            setattr(_thread, name, _making_room(getattr(_thread, name), limits))
    # A pool starts a process for each core, which on a large host is more than the cap.
    cores = os.cpu_count
    os.cpu_count = lambda: min(cores() or 1, processes // 4)
    if os.path.isdir(TIME_ZONES):  # noqa: PTH112
        os.environ.update(PYTHONTZPATH=TIME_ZONES, TZDIR=TIME_ZONES)


def _making_room(start: Callable[..., Any], limits: Iterator[int]) -> Callable[..., Any]:
    """The kernel has one limit for threads and processes, so each new thread raises it by one."""

    def start_thread(*arguments: Any, **named: Any) -> Any:
        hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        resource.setrlimit(resource.RLIMIT_NPROC, (min(hard, next(limits)), hard))
        return start(*arguments, **named)

    return start_thread
