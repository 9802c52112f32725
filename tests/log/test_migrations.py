import asyncio

import asyncpg
import pytest

from runstone.engine.errors import Unavailable
from runstone.engine.log import migrate as module
from runstone.engine.log.database import own_connection
from runstone.engine.log.migrate import migrate, migrations


async def applied(database):
    return await database.fetchval("SELECT array_agg(number ORDER BY number) FROM migrations")


def test_no_two_migrations_share_a_number():
    assert len(list((module.files(module.__package__) / "migrations").iterdir())) == len(migrations())


async def test_processes_that_start_together_migrate_once(databases):
    async with databases.fresh(migrated=False) as url, own_connection(url) as connection:
        await asyncio.gather(*(migrate(url) for _ in range(3)))
        assert await applied(connection) == sorted(migrations())
        assert await connection.fetchval("SELECT count(*) FROM pgqueuer") == 0


async def test_starting_on_a_current_database_waits_for_no_one_who_is_using_it(database_url, log):
    async with log.transaction() as connection:
        await connection.execute("LOCK events, pgqueuer, pgqueuer_log IN ROW EXCLUSIVE MODE")
        await asyncio.wait_for(migrate(database_url), 8)
        assert await applied(connection) == sorted(migrations())


async def test_a_migration_that_fails_leaves_nothing_and_can_be_run_again(database_url, pool, monkeypatch):
    known = migrations() | {9999: "CREATE TABLE added (); SELECT 1 / 0"}
    monkeypatch.setattr(module, "migrations", lambda: known)
    with pytest.raises(asyncpg.DivisionByZeroError):
        await migrate(database_url)
    known[9999] = "CREATE TABLE added ()"
    await migrate(database_url)
    assert await applied(pool) == sorted(known)


async def test_a_database_from_a_newer_release_is_refused(database_url, pool):
    await pool.execute("INSERT INTO migrations (number) VALUES (9999)")
    with pytest.raises(Unavailable, match="newer Runstone"):
        await migrate(database_url)


async def test_a_start_with_nothing_to_migrate_waits_for_no_lock(database_url):
    async with own_connection(database_url) as stuck:
        await stuck.execute("SELECT pg_advisory_lock(hashtext('runstone migrations'))")
        await asyncio.wait_for(migrate(database_url), 20)
