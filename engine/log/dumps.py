"""Copying a whole database out and in, with PostgreSQL's own programs."""

import asyncio
import contextlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote, urlsplit

from runstone.engine.errors import Unavailable
from runstone.engine.log.binaries import find_binaries


async def dump(url: str, version: int, file: BinaryIO) -> None:
    """One snapshot, which holds up no append."""
    await _run("pg_dump", version, url, "--format=custom", "--exclude-table-data=public.workers", output=file)


async def load(url: str, version: int, path: Path) -> None:
    """All of it or none."""
    options = ("--single-transaction", "--no-owner", "--no-privileges")
    await _run("pg_restore", version, url, *options, str(path.absolute()))


async def _run(program: str, version: int, url: str, *arguments: str, output: BinaryIO | None = None) -> None:
    environment = dict(os.environ)
    # Anyone on the machine can read a command line.
    if password := urlsplit(url).password:
        url, environment["PGPASSWORD"] = url.replace(f":{password}@", "@", 1), unquote(password)
    process = await asyncio.create_subprocess_exec(
        *(_find(program, version), "--no-password", f"--dbname={url}", *arguments),
        stdout=output,
        stderr=subprocess.PIPE,
        env=environment,
    )
    _, complaint = await process.communicate()
    if process.returncode:
        raise Unavailable(f"{program} failed: {complaint.decode(errors='replace').strip()}")


def _find(program: str, version: int) -> str:
    """The server's own version if it is installed, since a newer one writes dumps that it may not load."""
    folder = None
    with contextlib.suppress(Unavailable):
        folder = find_binaries(version).folder
    if found := shutil.which(program, path=folder):
        return found
    raise Unavailable(f"{program} was not found. Install the client programs of PostgreSQL {version}.")
