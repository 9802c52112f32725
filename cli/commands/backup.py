"""Backing up, restoring and upgrading. These reach the database itself, and not a server."""

from pathlib import Path

from runstone.cli.lifetime import run_to_end
from runstone.cli.output import AsJson, print_json, say
from runstone.engine import backup
from runstone.engine.errors import InvalidInput
from runstone.engine.home import home
from runstone.engine.log import upgrading
from runstone.engine.node import outside_database
from runstone.engine.wording import counted


def create(folder: Path, /, *, as_json: AsJson = False) -> None:
    """Copy the database, the signing key and the settings. The server can go on running.

    Parameters
    ----------
    folder
        A new folder. It holds the private key and every private case, and only you can read it.
    """
    files = list(run_to_end(backup.create(home(), outside_database(), folder)).files)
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
    events = run_to_end(backup.restore(home(), outside_database(), folder))
    print_json({"events": events}) if as_json else say(f"Restored {counted(events, 'event')}.")


def upgrade(*, as_json: AsJson = False) -> None:
    """Carry the embedded database to the newest PostgreSQL that is installed. The old one is needed too."""
    if outside_database():
        raise InvalidInput("RUNSTONE_DATABASE_URL is set, and this upgrades only the embedded database.")
    before, after, kept = run_to_end(upgrading.upgrade(home()))
    if as_json:
        print_json({"from": before, "to": after, "kept": kept and str(kept)})
    elif kept:
        say(f"Upgraded from PostgreSQL {before} to {after}. The old database, {kept}, can be deleted.")
    else:
        say(f"The database is on PostgreSQL {after}, and no newer one is installed.")
