"""What the tests of projections share."""

from dataclasses import replace

from runstone.projections import generations
from runstone.projections.registry import PROJECTIONS


async def contents(pool, role="live"):
    """Every row of every projection's tables."""
    found = {}
    for projection in PROJECTIONS:
        schema = generations.schema_of(projection.name, role)
        for (table,) in await pool.fetch("SELECT tablename FROM pg_tables WHERE schemaname = $1", schema):
            rows = await pool.fetch(f"SELECT t::text FROM {schema}.{table} t ORDER BY 1")
            found[projection.name, table] = [row[0] for row in rows]
    return found


def with_changed(name, **changes):
    return [replace(each, **changes) if each.name == name else each for each in PROJECTIONS]
