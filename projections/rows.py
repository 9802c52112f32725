"""What projections share in reading and writing their tables."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from runstone.engine.domain.events.wire import Recorded
from runstone.engine.log.database import Connection

T = TypeVar("T")

# At four bytes each, these fit an index entry.
MAX_KEY_CHARACTERS = 600
END_OF_LOG = 2**63 - 1


def as_key(text: str) -> str:
    """Text as a column can hold and index it. What is shown comes from a document, never from a key."""
    return text[:MAX_KEY_CHARACTERS].replace("\0", "\ufffd")


def matching(**filters: str | None) -> tuple[str, list[str]]:
    """A condition on the columns that have a value, and its arguments, numbered from $3.

    Written out for each combination, because no index serves `$3 IS NULL OR owner = $3`.
    """
    given = {column: as_key(value) for column, value in filters.items() if value is not None}
    condition = " AND ".join(f"{column} = ${number}" for number, column in enumerate(given, 3))
    return condition or "true", list(given.values())


async def earlier_episodes(
    connection: Connection, schema: str, batch: Sequence[Recorded], decode: Callable[[bytes], T]
) -> dict[str, T]:
    """The documents of the episodes in this batch that were created before it."""
    created = [recorded.stream for recorded in batch if recorded.version == 1]
    streams = list(set(map(attrgetter("stream"), batch)).difference(created))
    if not streams:
        return {}
    query = f"SELECT id, document FROM {schema}.episodes WHERE id = ANY($1::text[])"
    return {stream: decode(document) for stream, document in await connection.fetch(query, streams)}


async def copy(connection: Connection, schema: str, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        await connection.copy_records_to_table(table, schema_name=schema, records=rows)


async def for_each(connection: Connection, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        await connection.executemany(statement, rows)
