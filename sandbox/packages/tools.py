"""Running pip, which reads the operator's own settings for indexes, certificates and proxies."""

import asyncio
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from runstone.sandbox.packages.target import Target
from runstone.sandbox.packages.wheel import PackagesUnavailable

_CONFLICT = re.compile(r"The conflict is caused by:\n(?:[ \t]+\S.*\n)+")
_UNREACHED = re.compile(r"(?<=after connection broken by ).*")
_NO_CAUSE = re.compile(
    r"ERROR: (ResolutionImpossible|Ignored the following yank|No matching dist|Exception:)"
)
_LINE_CHARACTERS = 300
_LINES = 8


async def run_tool(
    *command: str | Path, seconds: float, settings: dict[str, str] | None = None
) -> str | None:
    """What it printed, if it failed. It does not outlive the call."""
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        env=os.environ | (settings or {}),
    )
    try:
        printed, _ = await asyncio.wait_for(process.communicate(), seconds)
    except TimeoutError:
        return f"ERROR: It took over {seconds:g} s."
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    return printed.decode(errors="replace") if process.returncode else None


async def pip(
    command: str, target: Target, *arguments: str | Path, seconds: float, failing: str, offline: bool = False
) -> None:
    """Raises PackagesUnavailable, whose message is `failing` and then the cause."""
    printed = await run_tool(
        *(sys.executable, "-P", Path(__file__).with_name("guarded_pip.py"), json.dumps(target.markers)),
        *(("--isolated", command, "--no-index") if offline else (command,)),
        *("--no-input", "--no-color", "--disable-pip-version-check", "--progress-bar=off"),
        *("--only-binary=:all:", "--implementation=cp", f"--python-version={target.python_version}"),
        *(f"--platform={name}" for name in target.platforms),
        *arguments,
        seconds=seconds,
        settings={"PIP_CONFIG_FILE": os.devnull} if offline else None,
    )
    if printed is not None:
        raise PackagesUnavailable(f"{failing} {_cause_in(printed)}")


def _cause_in(printed: str) -> str:
    """pip hides the passwords in what it prints."""
    lines = [line for line in printed.splitlines() if line.strip()]
    errors = [line for line in lines if line.startswith("ERROR: ") and not _NO_CAUSE.match(line)]
    causes = [line.removeprefix("ERROR: ") for line in errors[:_LINES]]
    if not causes:
        causes = [line.removeprefix("SystemExit: ") for line in lines[-1:]]
    if "DO NOT MATCH THE HASHES" in printed:
        found = dict.fromkeys(re.findall(r"^    (\S+==\S+)", printed, re.MULTILINE))
        causes = [f"The index has other contents under that name: {', '.join(found)}"]
    if conflict := _CONFLICT.search(printed):
        causes.append("; ".join(map(str.strip, conflict[0].splitlines()[1:])))
    if unreached := _UNREACHED.findall(printed):
        causes.append(f"An index could not be reached: {unreached[-1]}")
    return " ".join(f"{_shortened(cause).rstrip('. ')}." for cause in causes)


def _shortened(line: str) -> str:
    """A list of versions is long, and ends with the newest."""
    half = _LINE_CHARACTERS // 2
    return line if len(line) <= _LINE_CHARACTERS else f"{line[:half]} ... {line[-half:]}"
