"""Running a whole command against the clock."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RUNSTONE = Path(sys.executable).with_name("runstone")

# A child's peak memory starts at its parent's, so the parent has to be a small process.
_STOPWATCH = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds, unit = time.perf_counter() - began, 1 if sys.platform == "darwin" else 1024
with open(sys.argv[1], "w") as report:
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit, file=report)
sys.exit(bool(status))
"""


class Failed(Exception):
    """A command failed, or its result was not the known one."""


@dataclass(frozen=True)
class Ran:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    stdout: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failed(f"{what}: {found}, where {wanted} is right")


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """With bytecode kept, as after an ordinary install, and with no way to the user's own deployment."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RUNSTONE_")}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)
    return {**kept, **(extra or {})}


def run(*command: object, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Ran:
    words = list(map(str, command))
    with tempfile.NamedTemporaryFile("r") as report:
        ended = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _STOPWATCH, report.name, *words],
            env=environment(env),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if ended.returncode:
            raise Failed(f"{' '.join(words)} failed:\n{ended.stdout[-1500:]}{ended.stderr[-1500:]}")
        seconds, cpu, peak = report.read().split()
    return Ran(float(seconds), float(cpu), int(peak), ended.stdout)
