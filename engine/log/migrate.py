"""Brings a database up to this release. Migrations are numbered, forward-only SQL."""

from importlib.metadata import version
from importlib.resources import files

from runstone.engine.errors import Unavailable
from runstone.engine.log.database import Connection, own_connection

# Noted on its table once PgQueuer has brought that up to date.
_QUEUE_VERSION = f"PgQueuer {version('pgqueuer')}"


def migrations() -> dict[int, str]:
    folder = files(__package__) / "migrations"
    return {
        int(file.name[:4]): file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".sql")
    }


async def migrate(url: str) -> None:
    known = migrations()
    async with own_connection(url) as connection:
        # Most starts have nothing to do, and must not wait on the lock of a session that has gone silent.
        if await _is_current(connection, set(known)):
            return
        from pgqueuer.queries import Queries

        await connection.execute("SELECT pg_advisory_lock(hashtext('runstone migrations'))")
        await connection.execute(
            "CREATE TABLE IF NOT EXISTS migrations"
            " (number integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
        )
        applied = {row["number"] for row in await connection.fetch("SELECT number FROM migrations")}
        if applied - known.keys():
            raise Unavailable("The database was migrated by a newer Runstone. Upgrade this installation.")
        for number in sorted(known.keys() - applied):
            async with connection.transaction():
                await connection.execute(known[number])
                await connection.execute("INSERT INTO migrations (number) VALUES ($1)", number)
        queue = Queries.from_asyncpg_connection(connection)
        await (queue.upgrade() if await queue.schema_is_installed() else queue.install())
        await connection.execute(f"COMMENT ON TABLE pgqueuer IS '{_QUEUE_VERSION}'")


async def _is_current(connection: Connection, known: set[int]) -> bool:
    if (
        await connection.fetchval("SELECT obj_description(to_regclass('pgqueuer'), 'pg_class')")
        != _QUEUE_VERSION
    ):
        return False
    return {number for (number,) in await connection.fetch("SELECT number FROM migrations")} == known
