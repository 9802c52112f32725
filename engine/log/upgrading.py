"""Carrying a home's database to a newer major version of PostgreSQL.

The new cluster is made aside and compared with the old one, and only then takes its place. So whenever this
is interrupted, the home opens whole on one version or the other.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from runstone.engine.errors import NotFound, Unavailable
from runstone.engine.log import dumps
from runstone.engine.log.binaries import find_binaries
from runstone.engine.log.cluster import Cluster, refusing_os_errors
from runstone.engine.log.database import explaining_failures, own_connection
from runstone.engine.log.embedded import cluster_folder, embedded_version, running_cluster


class Upgrade(NamedTuple):
    """`kept` is the old cluster, or None where there was nothing to do."""

    before: int
    after: int
    kept: Path | None


async def upgrade(home: Path) -> Upgrade:
    if (before := embedded_version(home)) is None:
        raise NotFound(f"{home} holds no database. Set RUNSTONE_HOME.")
    if (after := find_binaries().version) <= before:
        find_binaries(before)
        return Upgrade(before, before, None)
    folder = cluster_folder(home)
    draft = folder / "upgrading"
    async with running_cluster(folder, alone=True) as old:
        try:
            await asyncio.to_thread(_discard, draft)
            with explaining_failures():
                async with running_cluster(draft) as new:
                    await _copy(old.url, before, new.url, after, draft)
            with refusing_os_errors():
                kept = Path(tempfile.mkdtemp(prefix=f"data-{before}-", dir=folder))
            await asyncio.to_thread(old.replace_data, draft / "data", kept)
        finally:
            await asyncio.to_thread(_discard, draft)
    return Upgrade(before, after, kept)


async def _copy(old: str, before: int, new: str, after: int, scratch: Path) -> None:
    with (scratch / "database.dump").open("wb") as file:
        await dumps.dump(old, before, file)
    await dumps.load(new, after, Path(file.name))
    was, now = await asyncio.gather(_fingerprints(old), _fingerprints(new))
    if differing := sorted({table for table, _ in was.items() ^ now.items()}):
        raise Unavailable(f"The copy differs in {', '.join(differing)}, so the old database stays in use.")
    async with own_connection(new) as connection:
        await connection.execute("ANALYZE")


async def _fingerprints(url: str) -> dict[str, tuple[object, ...]]:
    """Each table's number of rows, and a sum of their hashes. A dump leaves out the list of live workers."""
    async with own_connection(url) as connection:
        await connection.execute("SET timezone = 'UTC'")
        tables = await connection.fetch(
            "SELECT relid::regclass::text FROM pg_stat_user_tables WHERE relid::regclass::text <> 'workers'"
        )
        summed = "SELECT count(*), sum(('x' || left(md5(whole::text), 15))::bit(60)::bigint) FROM {} whole"
        return {table: tuple((await connection.fetch(summed.format(table)))[0]) for (table,) in tables}


def _discard(draft: Path) -> None:
    if draft.exists():
        # An upgrade that was killed a moment ago may still have its server.
        Cluster(draft).leave()
        shutil.rmtree(draft, ignore_errors=True)
