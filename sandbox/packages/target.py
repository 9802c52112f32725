"""The Python that wheels must fit, which need not be the one that runs Runstone."""

import platform
import sys
from typing import NamedTuple

from packaging import tags
from packaging.utils import parse_wheel_filename

from runstone.sandbox.packages.wheel import Wheel

# Every supported Linux has this glibc, so a wheel that asks for no more runs on any worker.
_USUAL_GLIBC = 28
_OLDEST_GLIBC = 5
_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_MACHINES = {"arm64": "aarch64", "AMD64": "x86_64"}


class Target(NamedTuple):
    """CPython on Linux. `glibc` is the minor number of its version, and None under musl."""

    python_version: str
    machine: str
    glibc: int | None

    def __str__(self) -> str:
        return f"Python {self.short_version} on Linux {self.machine}"

    @property
    def short_version(self) -> str:
        return ".".join(self.python_version.split(".")[:2])

    @property
    def platforms(self) -> list[str]:
        """The most wanted first."""
        names = ["musllinux_1_2", "musllinux_1_1"]
        if self.glibc:
            usual = range(min(self.glibc, _USUAL_GLIBC), _OLDEST_GLIBC - 1, -1)
            minors = (*usual, *range(_USUAL_GLIBC + 1, self.glibc + 1))
            names = [name for n in minors for name in (f"manylinux_2_{n}", _OLD_NAMES.get(n)) if name]
        return [f"{name}_{self.machine}" for name in (*names, "linux")]

    @property
    def markers(self) -> dict[str, str]:
        """What a requirement's marker is compared with."""
        return {
            **dict.fromkeys(("python_full_version", "implementation_version"), self.python_version),
            **dict.fromkeys(("platform_release", "platform_version"), "0"),
            "python_version": self.short_version,
            "implementation_name": "cpython",
            "platform_python_implementation": "CPython",
            "os_name": "posix",
            "sys_platform": "linux",
            "platform_system": "Linux",
            "platform_machine": self.machine,
        }

    def misfit_among(self, wheels: tuple[Wheel, ...]) -> Wheel | None:
        version = tuple(map(int, self.short_version.split(".")))
        interpreter = "cp{}{}".format(*version)
        supported = {
            *tags.cpython_tags(version, [interpreter], self.platforms),
            *tags.compatible_tags(version, interpreter, self.platforms),
        }
        return next((w for w in wheels if supported.isdisjoint(parse_wheel_filename(w.file)[3])), None)


def glibc_minor(version: str) -> int | None:
    """From such as "2.36"."""
    return int(version.split(".")[1]) if version else None


def like_this_host(python_version: str | None = None) -> Target:
    glibc = glibc_minor(platform.libc_ver()[1]) if sys.platform == "linux" else _USUAL_GLIBC
    machine = _MACHINES.get(platform.machine(), platform.machine())
    return Target(python_version or "{}.{}.{}".format(*sys.version_info), machine, glibc)
