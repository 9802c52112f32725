"""Backing up and restoring. These reach the database itself, and not a server."""

import asyncio
from pathlib import Path

from runstone.cli.output import AsJson, print_json, say
from runstone.engine import backup
from runstone.engine.home import home
from runstone.engine.node import outside_database


def create(folder: Path, /, *, as_json: AsJson = False) -> None:
    """Copy the database, the signing key and the settings. The server can go on running.

    Parameters
    ----------
    folder
        A new folder. It holds the private key and every private case, and only you can read it.
    """
    files = list(asyncio.run(backup.create(home(), outside_database(), folder)).files)
    if as_json:
        print_json({"folder": str(folder), "files": files})
    else:
        say(f"Backed up to {folder}: {', '.join(files)}.")


def restore(folder: Path, /, *, as_json: AsJson = False) -> None:
    """Load a backup into an empty database. Nothing is overwritten.

    Parameters
    ----------
    folder
        What `backup create` made.
    """
    events = asyncio.run(backup.restore(home(), outside_database(), folder))
    print_json({"events": events}) if as_json else say(f"Restored {events:,} events.")
