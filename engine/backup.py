"""A backup is a folder: a dump of the database, the signing key, the settings, and a manifest."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

import msgspec

from runstone.engine.errors import InvalidInput, NotFound, WrongState
from runstone.engine.log import dumps
from runstone.engine.log.database import Connection, explaining_failures, own_connection
from runstone.engine.log.embedded import embedded_postgres, embedded_version
from runstone.engine.proof import keyring
from runstone.engine.proof.files import replacing
from runstone.engine.proof.statements import Checkpoint

DUMP, KEY, SETTINGS, MANIFEST = "database.dump", "signing-key.pem", "runstone.toml", "backup.json"


class Manifest(msgspec.Struct, frozen=True):
    """`checkpoint` shows which key signs the log. `files` gives the SHA-256 of each file."""

    format: Literal[1]
    installation: str
    checkpoint: str | None
    files: dict[str, str]


async def create(home: Path, url: str | None, folder: Path) -> Manifest:
    """It migrates nothing, so a new release can back up the database of an old one."""
    if os.path.lexists(folder):
        raise WrongState(f"{folder} already exists. A backup never overwrites: name a new folder.")
    if not url and embedded_version(home) is None:
        raise NotFound(f"{home} holds no database. Set RUNSTONE_HOME or RUNSTONE_DATABASE_URL.")
    async with _database(home, url) as (url, connection):
        if not await connection.fetchval("SELECT to_regclass('installation') IS NOT NULL"):
            raise NotFound("Runstone has never used this database, so there is nothing to back up.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The folder gets its name only once it is whole.
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as name:
            draft = Path(name)
            with replacing(draft / DUMP) as file:
                await dumps.dump(url, connection.get_server_version().major, file)
            # The key is read last: after a rotation, the new file vouches for the old key as well.
            installation = await connection.fetchval("SELECT id FROM installation")
            checkpoint = await connection.fetchval("SELECT note FROM latest_checkpoint")
            for source, target in ((keyring.key_file(home), KEY), (home / SETTINGS, SETTINGS)):
                if source.exists():
                    _copy(source, draft / target)
            digests = {path.name: _digest(path) for path in sorted(draft.iterdir())}
            manifest = Manifest(1, installation, checkpoint, digests)
            if not _signs(draft / KEY, manifest):
                raise WrongState(
                    f"The key that signs this log is not at {keyring.key_file(home)}. Back up on an API "
                    f"host, or name the key in {keyring.KEY_FILE_VARIABLE}."
                )
            with replacing(draft / MANIFEST) as file:
                file.write(msgspec.json.encode(manifest))
            draft.rename(folder)
    return manifest


async def restore(home: Path, url: str | None, folder: Path) -> int:
    """Returns the number of events. A key or settings that the home already has are kept."""
    manifest, key = _checked_manifest(folder), keyring.key_file(home)
    async with _database(home, url) as (url, connection):
        if await connection.fetchval("SELECT EXISTS (SELECT FROM pg_stat_user_tables)"):
            raise WrongState(
                "The database is not empty, and a restore never overwrites. Name an empty one in "
                f"RUNSTONE_DATABASE_URL or, for the embedded one, move {home / 'postgres'} aside."
            )
        if key.exists() and not _signs(key, manifest):
            raise WrongState(f"{key} is not the key of this backup's log. Move it aside first.")
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The key goes first, so that no server meets the log without it.
        for name, target in ((KEY, key), (SETTINGS, home / SETTINGS)):
            if name in manifest.files and not target.exists():
                _copy(folder / name, target)
        await dumps.load(url, connection.get_server_version().major, folder / DUMP)
        await connection.execute("ANALYZE")
        return int(await connection.fetchval("SELECT size FROM log_head"))


@contextlib.asynccontextmanager
async def _database(home: Path, url: str | None) -> AsyncIterator[tuple[str, Connection]]:
    async with contextlib.AsyncExitStack() as stack:
        url = url or await stack.enter_async_context(embedded_postgres(home))
        stack.enter_context(explaining_failures())
        connection = await stack.enter_async_context(own_connection(url))
        try:
            yield url, connection
        except OSError as error:
            if isinstance(error, ConnectionError):
                raise
            raise InvalidInput(f"A file could not be read or written: {error}") from None


def _checked_manifest(folder: Path) -> Manifest:
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
        for name in {DUMP} | ({KEY, SETTINGS} & manifest.files.keys()):
            if _digest(folder / name) != manifest.files.get(name):
                raise InvalidInput(f"{folder / name} has changed since the backup was made.")
    except (OSError, msgspec.DecodeError) as error:
        raise InvalidInput(f"{folder} is not a whole backup that this release reads: {error}") from None
    return manifest


def _signs(key: Path, manifest: Manifest) -> bool:
    if manifest.checkpoint is None:
        return True
    origin, checkpoint = f"runstone/{manifest.installation}", Checkpoint.parse(manifest.checkpoint)
    return key.exists() and bool(keyring.load(key, origin).lineage.signed(checkpoint))


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as file:
        file.write(source.read_bytes())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
