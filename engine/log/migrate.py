"""Brings a database up to this release. Migrations are numbered, forward-only SQL."""

from importlib.resources import files

from pgqueuer.queries import Queries

from runstone.engine.errors import Unavailable
from runstone.engine.log.database import own_connection


def migrations() -> dict[int, str]:
    folder = files(__package__) / "migrations"
    return {
        int(file.name[:4]): file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".sql")
    }


async def migrate(url: str) -> None:
    known = migrations()
    async with own_connection(url) as connection:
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
