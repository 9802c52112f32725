"""Reading boards as of a position: which there are, and each one's table."""

import asyncio
from collections import OrderedDict
from typing import cast

import msgspec
from msgspec import Struct

from runstone.engine.domain import events
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.events import wire
from runstone.engine.domain.ranking.draws import EntryDraws, assess
from runstone.engine.domain.ranking.entries import Board, Entry
from runstone.engine.domain.ranking.rows import Table
from runstone.engine.log.database import Queryable
from runstone.projections.leaderboard.projection import LEADERBOARD, decode_draws
from runstone.projections.rows import END_OF_LOG

TABLES_IN_MEMORY = 64

decode_entry = msgspec.json.Decoder(Entry).decode
_decode_board = msgspec.json.Decoder(Board).decode
_tables: OrderedDict[tuple[tuple[bytes, int], int], Table] = OrderedDict()


class Revision(Struct, frozen=True):
    """A board as the event at `position` left it. `source` names the deployment and the generation."""

    board: Board
    number: int
    position: int
    time_us: int
    schema: str
    source: tuple[bytes, int]
    environment: Environment


async def revisions(
    database: Queryable, challenge: str | None, as_of: int = END_OF_LOG, schema: str = LEADERBOARD.name
) -> list[Revision]:
    """The boards of one challenge, or of all, latest version first.

    Within a version the board on which a run was last started leads. Its last change would not do, since
    disqualifying or resuming an old run changes an old board.
    """
    rows = await database.fetch(
        f"SELECT b.definition, b.number, last.position, last.time_us, first.hash, b.tableoid,"
        f" first.type, first.body"
        f" FROM {schema}.boards b JOIN events first ON first.position = b.number"
        f" JOIN events last ON last.position ="
        f"  (SELECT max(position) FROM {schema}.tallies WHERE board = b.number AND position <= $1)"
        f" {'' if challenge is None else 'WHERE b.challenge = $2'} ORDER BY ("
        f"  SELECT position FROM {schema}.tallies t WHERE board = b.number AND position <= $1"
        f"  AND (SELECT version FROM events WHERE position = t.position) = 1 ORDER BY position DESC LIMIT 1"
        f" ) DESC",
        as_of,
        *(() if challenge is None else (challenge,)),
    )
    found = []
    for row in rows:
        environment = cast("events.Created", wire.decode(*row[6:])).spec.environment
        found.append(Revision(_decode_board(row[0]), row[1], row[2], row[3], schema, row[4:6], environment))
    return sorted(found, key=lambda each: -each.board.challenge.version)


async def read_draws(
    database: Queryable, revision: Revision, *, as_of: int, changed_after: int = -1
) -> list[tuple[Entry, EntryDraws]]:
    rows = await database.fetch(
        f"SELECT definition, tally FROM {revision.schema}.entries, LATERAL ("
        f"  SELECT tally FROM {revision.schema}.tallies WHERE entry = number AND position <= $2"
        f"  AND position > $3 ORDER BY position DESC LIMIT 1"
        f") latest WHERE board = $1 AND number <= $2",
        revision.number,
        as_of,
        changed_after,
    )
    return [(decode_entry(definition), decode_draws(tally)) for definition, tally in rows]


async def stored_draws(database: Queryable, revision: Revision, entries: list[str]) -> dict[str, bytes]:
    """Of those entries alone, by their ids, and not yet decoded."""
    rows = await database.fetch(
        f"SELECT id, (SELECT tally FROM {revision.schema}.tallies WHERE entry = number AND position <= $2"
        f" ORDER BY position DESC LIMIT 1) FROM {revision.schema}.entries WHERE id = ANY($1::text[])",
        entries,
        revision.position,
    )
    return dict(map(tuple, rows))


async def read_table(database: Queryable, revision: Revision) -> Table:
    """Straight from the stored rows."""
    return await _advance(database, revision, -1, Table(()))


async def remembered_table(database: Queryable, revision: Revision) -> Table:
    """A revision never changes, so its table is kept, and the next one assesses only the entries that did."""
    key = (revision.source, revision.position)
    if key not in _tables:
        earlier = (at for source, at in _tables if source == revision.source and at < revision.position)
        start = max(earlier, default=-1)
        _tables[key] = await _advance(
            database, revision, start, _tables.get((revision.source, start), Table(()))
        )
    _tables.move_to_end(key)
    while len(_tables) > TABLES_IN_MEMORY:
        _tables.popitem(last=False)
    return _tables[key]


async def _advance(database: Queryable, revision: Revision, start: int, table: Table) -> Table:
    changed = await read_draws(database, revision, as_of=revision.position, changed_after=start)
    # A large board's first reading would otherwise hold up every other request.
    return await asyncio.to_thread(lambda: table.updated([assess(revision.board, *each) for each in changed]))


async def position_at(database: Queryable, time_us: int) -> int:
    """The last position written by that time, or -1. The log's time never goes back, so this bisects."""
    position: int = await database.fetchval(
        """
        WITH RECURSIVE search (low, high) AS (
            SELECT 0::bigint, size FROM log_head
            UNION ALL
            SELECT CASE WHEN early THEN middle + 1 ELSE low END, CASE WHEN early THEN high ELSE middle END
            FROM search, LATERAL (
                SELECT position AS middle, time_us <= $1 AS early FROM events
                WHERE position = (low + high) / 2 LIMIT 1
            ) probe WHERE low < high
        )
        SELECT max(low) - 1 FROM search
        """,
        time_us,
    )
    return position
