"""What someone with full rights over the test's database can do to it."""

from runstone.engine.domain.events import chain


async def execute(log, statement, *arguments):
    async with log.transaction() as connection:
        await connection.execute("SET LOCAL session_replication_role = replica")
        await connection.execute(statement, *arguments)


async def restore_to(log, size):
    """As if from a backup taken when the log had `size` events, before any was signed."""
    await execute(
        log,
        f"DELETE FROM events WHERE position >= {size}; DELETE FROM blobs WHERE position >= {size};"
        f"UPDATE log_head SET size = {size}; TRUNCATE subtrees, latest_checkpoint",
    )


async def rewrite(log, stream, change):
    """Passes each body through `change(wire_type, body)`, mends every hash and forgets what was signed."""
    previous = chain.NO_HASH
    for row in await log.read_stream(stream):
        body = change(row.wire_type, row.body)
        committed = chain.commitment(row.salt, body)
        hashed = chain.event_hash(
            previous, stream, row.version, row.wire_type, committed, row.content_commitment
        )
        statement = "UPDATE events SET body = $2, previous_hash = $3, hash = $4 WHERE position = $1"
        await execute(log, statement, row.position, body, previous, hashed)
        previous = hashed
    await execute(log, "TRUNCATE subtrees, latest_checkpoint")
