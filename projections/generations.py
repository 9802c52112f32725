"""A generation is one build of a projection: a schema, and a cursor into the log."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from runstone.engine.log.database import Connection, Queryable
from runstone.projections.projection import Projection

Role = Literal["live", "next", "previous"]


class Generation(Struct):
    """`position` is the first event that it has not read, and `log_size` is as of the same moment."""

    name: str
    role: Role
    generation: int
    code_version: int
    position: int
    indexed: bool
    halted: str | None
    log_size: int

    @property
    def lag(self) -> int:
        return max(self.log_size - self.position, 0)


_SELECT = (
    "SELECT name, role, generation, code_version, position, indexed, halted, (SELECT size FROM log_head)"
    " FROM projection_generations WHERE role = $1"
)


def schema_of(name: str, role: str) -> str:
    return name if role == "live" else f"{name}_{role}"


async def read(db: Queryable, role: Role) -> dict[str, Generation]:
    return {row[0]: Generation(*row) for row in await db.fetch(_SELECT, role)}


async def lock(connection: Connection, role: Role, names: Sequence[str]) -> dict[str, Generation]:
    """Makes this transaction the only writer of these generations."""
    rows = await connection.fetch(
        f"{_SELECT} AND name = ANY($2::text[]) ORDER BY name FOR UPDATE", role, names
    )
    return {row[0]: Generation(*row) for row in rows}


async def create_next(connection: Connection, projection: Projection) -> None:
    schema = schema_of(projection.name, "next")
    async with connection.transaction():
        await drop(connection, projection.name, "next")
        await connection.execute(f"CREATE SCHEMA {schema}; {projection.tables.replace('{schema}', schema)}")
        await connection.execute(
            "INSERT INTO projection_generations (name, role, generation, code_version)"
            " SELECT $1, 'next', coalesce(max(generation), 0) + 1, $2"
            " FROM projection_generations WHERE name = $1",
            projection.name,
            projection.code_version,
        )


async def index(connection: Connection, projection: Projection, generation: Generation) -> None:
    """Readies a filled generation for readers."""
    schema = schema_of(generation.name, generation.role)
    async with connection.transaction():
        if projection.indexes:
            await connection.execute(projection.indexes.replace("{schema}", schema))
        # Statistics of an empty table would mislead the planner more than having none.
        if generation.position:
            tables = await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = $1", schema)
            await connection.execute("ANALYZE " + ", ".join(f"{schema}.{table}" for (table,) in tables))
        await connection.execute(
            "UPDATE projection_generations SET indexed = true WHERE name = $1 AND role = $2",
            generation.name,
            generation.role,
        )


async def drop(connection: Connection, name: str, role: Role) -> None:
    async with connection.transaction():
        await connection.execute(
            "DELETE FROM projection_generations WHERE name = $1 AND role = $2", name, role
        )
        await connection.execute(f"DROP SCHEMA IF EXISTS {schema_of(name, role)} CASCADE")


async def is_missing(db: Queryable, name: str, role: Role) -> bool:
    """Its schema can be gone while its row is there: dropped by hand, or left out of a backup."""
    return bool(await db.fetchval("SELECT to_regnamespace($1) IS NULL", schema_of(name, role)))


async def rename(connection: Connection, name: str, old: Role, new: Role) -> None:
    """Takes no lock on any table, so no reader waits. A generation that is missing is forgotten."""
    if await is_missing(connection, name, old):
        await drop(connection, name, old)
        return
    await connection.execute(
        "UPDATE projection_generations SET role = $3 WHERE name = $1 AND role = $2", name, old, new
    )
    await connection.execute(f"ALTER SCHEMA {schema_of(name, old)} RENAME TO {schema_of(name, new)}")
