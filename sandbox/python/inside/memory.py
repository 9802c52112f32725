"""Whether an execution has used more memory than it may."""

# Importing pathlib would make every fork larger.
# ruff: noqa: PTH123, PTH208

import os
from contextlib import suppress

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
# Under cgroup v2, and under v1.
_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def processes() -> list[str]:
    return [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]


class KernelKills:
    """The kernel's count of the processes that it has killed at the container's cap."""

    def __init__(self) -> None:
        path = next(filter(os.path.exists, _COUNTERS), None)
        self._file = os.open(path, os.O_RDONLY) if path else None
        self._seen = self._count()

    def _count(self) -> int | None:
        return None if self._file is None else _number(os.pread(self._file, 4096, 0), b"oom_kill")

    def has_risen(self) -> bool | None:
        """Since it was last asked. None where there is no count."""
        before, self._seen = self._seen, self._count()
        return None if before is None else self._seen != before


class KillingOrder:
    """When memory runs out, the kernel is to kill a fork and not the supervisor.

    The supervisor goes first while it forks, which is cheaper than for each fork to open its own file.
    """

    def __init__(self) -> None:
        self._file = os.open("/proc/self/oom_score_adj", os.O_RDWR)
        self._own = os.read(self._file, 16)

    def go_first(self) -> None:
        os.pwrite(self._file, b"1000", 0)

    def go_back(self) -> None:
        os.pwrite(self._file, self._own, 0)


def is_over(limit: int, user: int | None) -> bool:
    """Counts the memory in use, and not that which is only reserved, as most of a thread's stack is."""
    resident = {process: _resident(process) for process in processes()}
    if sum(resident.values()) <= limit:
        return False
    return max(resident.values()) > limit or _counted_once(resident, user) > limit


def _counted_once(resident: dict[str, int], user: int | None) -> int:
    """Forks share most of their pages. Each one's share is slower to read, and only its own user may."""
    if user is not None:
        os.setegid(user)
        os.seteuid(user)
    try:
        shares = {name: _number(_read(name, "smaps_rollup"), b"Pss:") for name in resident}
    finally:
        if user is not None:
            os.seteuid(0)
            os.setegid(0)
    # One that hides its share counts whole, unless it has ended since.
    return sum(share * 1024 if share else _resident(name) for name, share in shares.items())


def _resident(process: str) -> int:
    pages = _read(process, "statm").split()
    return int(pages[1]) * _PAGE_BYTES if pages else 0


def _read(process: str, name: str) -> bytes:
    with suppress(OSError), open(f"/proc/{process}/{name}", "rb") as file:
        return file.read()
    return b""


def _number(text: bytes, label: bytes) -> int | None:
    words = text.split()
    return int(words[words.index(label) + 1]) if label in words else None
