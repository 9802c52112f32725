"""The Merkle tree in PostgreSQL. Appends know nothing of it: it is grown afterwards, from the events."""

from collections.abc import Sequence

from runstone.engine.domain.events import chain
from runstone.engine.errors import Unavailable
from runstone.engine.log.database import Queryable
from runstone.engine.proof import merkle
from runstone.engine.proof.leaves import cover_of, leaf_of
from runstone.engine.proof.merkle import Span

SMALLEST_STORED = 256
# Few enough that hashing a page does not hold up the process's other work.
PAGE_LEAVES = 16 * SMALLEST_STORED


async def grow(database: Queryable, size: int) -> None:
    """Stores every large subtree of the first `size` events. Processes may do so side by side."""
    start = await database.fetchval(
        "SELECT coalesce(max(start) + $1, 0) FROM subtrees WHERE width = $1", SMALLEST_STORED
    )
    while (stop := min(start + PAGE_LEAVES, size - size % SMALLEST_STORED)) > start:
        known = await _stored(database, list(merkle.full_subtrees((0, start))))
        leaves = await leaf_hashes(database, start, stop)
        made: dict[Span, bytes] = {}
        for end in range(start + SMALLEST_STORED, stop + 1, SMALLEST_STORED):
            width = SMALLEST_STORED
            hashed = made[end - width, end] = merkle.root_of(leaves[end - width - start : end - start])
            while end % (2 * width) == 0:
                left = (end - 2 * width, end - width)
                hashed, width = merkle.node_hash(made.get(left) or known[left], hashed), 2 * width
                made[end - width, end] = hashed
        await database.execute(
            "INSERT INTO subtrees SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bytea[])"
            " ON CONFLICT DO NOTHING",
            *_columns(list(made)),
            list(made.values()),
        )
        start = stop


async def hashes(database: Queryable, spans: Sequence[Span]) -> list[bytes]:
    """The hashes of nodes of a tree that has been grown. A proof reads at most 512 events."""
    parts = {part for span in spans for part in merkle.full_subtrees(span)}
    small = {(start, stop) for start, stop in parts if stop - start < SMALLEST_STORED}
    found = await _stored(database, list(parts - small))
    for tile in {start // SMALLEST_STORED for start, _ in small}:
        within = [(start, stop) for start, stop in small if start // SMALLEST_STORED == tile]
        first = min(start for start, _ in within)
        leaves = await leaf_hashes(database, first, max(stop for _, stop in within))
        for start, stop in within:
            found[start, stop] = merkle.root_of(leaves[start - first : stop - first])
    return [merkle.join([found[part] for part in merkle.full_subtrees(span)]) for span in spans]


async def _stored(database: Queryable, spans: Sequence[Span]) -> dict[Span, bytes]:
    rows = await database.fetch(
        "SELECT start, width, root FROM subtrees"
        " JOIN unnest($1::bigint[], $2::bigint[]) wanted (width, start) USING (width, start)",
        *_columns(spans),
    )
    if len(rows) < len(spans):
        message = "The stored Merkle tree has gaps. Empty the table `subtrees`, and it will fill again."
        raise Unavailable(message, code="LOG_DAMAGED")
    return {(start, start + width): hashed for start, width, hashed in rows}


async def first_marked(database: Queryable) -> int:
    """The size that the log had when its leaves began to have marks."""
    return int(await database.fetchval("SELECT marked_from FROM installation"))


async def leaf_hashes(database: Queryable, start: int, stop: int) -> list[bytes]:
    marked_from = await first_marked(database)
    rows = await database.fetch(
        "SELECT position, salt, time_us, hash, previous_hash,"
        " CASE version WHEN 1 THEN type ELSE '' END, CASE version WHEN 1 THEN body ELSE '' END FROM events"
        " WHERE position >= $1 AND position < $2 ORDER BY position",
        start,
        stop,
    )
    if len(rows) < stop - start:
        message = f"Events are missing from the log between positions {start} and {stop - 1}."
        raise Unavailable(message, code="LOG_DAMAGED")
    leaves = []
    for position, salt, time_us, hashed, previous, wire_type, body in rows:
        time, marked = chain.time_commitment(salt, time_us), position >= marked_from
        leaves.append(leaf_of(position, cover_of(time, hashed, previous, wire_type, body, marked=marked)))
    return leaves


def _columns(spans: Sequence[Span]) -> tuple[list[int], list[int]]:
    return [stop - start for start, stop in spans], [start for start, _ in spans]
