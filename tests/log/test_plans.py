from runstone.engine.domain.events import Resumed
from runstone.engine.log.appending import Blob, Head, NewEvent
from runstone.engine.log.database import open_pool
from runstone.engine.log.store import EventLog, read_range

# Counted for the open transaction alone, and includes the queries inside functions.
ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relname ~ '^(events|blobs)' AND relnamespace = 'public'::regnamespace
"""


async def test_plans_made_while_the_log_was_empty_do_not_scan_it_once_it_has_grown(database_url):
    async def use(stream):
        await log.append(Head(stream), [entry], on=connection)
        await log.read_stream(stream, content=True, types=["resumed/1"])
        await log.read_stream("long", after=1_000, limit=2)
        await log.read_versions("long", [1, 1_500])
        await read_range(connection, 500, 502, ["resumed/1"])

    entry = NewEvent(Resumed("owner"), Blob.of("content"))
    async with open_pool(database_url, 1) as pool, pool.acquire() as connection:
        log = EventLog(connection)
        await connection.execute("SET plan_cache_mode = force_generic_plan")
        await use("first")
        await connection.execute("ANALYZE events, blobs")
        async with connection.transaction():
            await use("second")
            await log.append(Head("long"), [entry] * 2_000, on=connection)
            before = await connection.fetchval(ROWS_READ)
            await use("third")
            assert 0 < await connection.fetchval(ROWS_READ) - before < 30
