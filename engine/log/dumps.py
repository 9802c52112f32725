"""Copying a whole database out and in, with PostgreSQL's own programs."""

import asyncio
import contextlib
import os
import subprocess
from pathlib import Path
from typing import BinaryIO

from runstone.engine.errors import Unavailable
from runstone.engine.log.address import read_address
from runstone.engine.log.binaries import installed_binaries
from runstone.engine.log.database import own_connection


async def dump(url: str, version: int, file: BinaryIO) -> None:
    """One snapshot, which holds up no append."""
    await _run(
        "pg_dump",
        version,
        url,
        "--format=custom",
        "--no-unlogged-table-data",
        "--exclude-table-data=public.workers",
        output=file,
    )


async def load(url: str, version: int, path: Path) -> None:
    """All of it or none."""
    options = ("--single-transaction", "--no-owner", "--no-privileges")
    await _run("pg_restore", version, url, *options, str(path.absolute()))


async def _run(program: str, version: int, url: str, *arguments: str, output: BinaryIO | None = None) -> None:
    address = read_address(url)
    environment = os.environ | {"PGCONNECT_TIMEOUT": str(address.connect_timeout)}
    # Anyone on the machine can read a command line.
    if address.password:
        environment["PGPASSWORD"] = address.password
    # These programs would wait for ever on a silent connection, so a watched one stands beside theirs.
    async with own_connection(url) as watched:
        process = await asyncio.create_subprocess_exec(
            *(_find(program, version), "--no-password", f"--dbname={address.url()}", *arguments),
            stdout=output,
            stderr=subprocess.PIPE,
            env=environment,
        )

        def kill(_: object = None) -> None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()

        watched.add_termination_listener(kill)
        try:
            _, complaint = await process.communicate()
        finally:
            kill()
            await process.wait()
        if process.returncode and watched.is_closed():
            raise Unavailable(f"The database stopped answering {program}.", code="DATABASE_UNAVAILABLE")
    if process.returncode:
        raise Unavailable(f"{program} failed: {complaint.decode(errors='replace').strip()}")


def _find(program: str, version: int) -> str:
    """An older one refuses the server, and a newer one writes dumps that the server may not load."""
    usable = {
        found.version: found.folder for found in installed_binaries(program) if found.version >= version
    }
    if usable and (folder := usable[min(usable)]):
        return str(folder / program)
    raise Unavailable(
        f"The database is PostgreSQL {version}, and no {program} that new was found. Install that version's"
        f" client programs (the package is postgresql-client-{version} or postgresql@{version})."
    )
