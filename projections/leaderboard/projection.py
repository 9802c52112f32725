"""Keeps each entry's tally after every event that changed it. Rows are only ever added.

Ranks and intervals are left to readers, so an event costs the same however long the history is.
"""

from collections.abc import Sequence

import msgspec

from runstone.engine.domain import events
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.ranking.entries import place_of
from runstone.engine.domain.ranking.fold import RANKED_EVENTS, Ranking
from runstone.engine.domain.ranking.tally import Tally
from runstone.engine.log.database import Connection
from runstone.engine.log.store import decode_rows
from runstone.projections.projection import Projection
from runstone.projections.rows import copy

# A board or an entry is numbered by the position of its first event.
TABLES = """
CREATE TABLE {schema}.boards (
    number bigint PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    challenge text COLLATE "C" NOT NULL,
    definition bytea NOT NULL
);
CREATE TABLE {schema}.entries (
    number bigint PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    board bigint NOT NULL,
    definition bytea NOT NULL
);
CREATE TABLE {schema}.tallies (
    entry bigint NOT NULL,
    position bigint NOT NULL,
    board bigint NOT NULL,
    is_creation boolean NOT NULL,
    tally bytea NOT NULL,
    PRIMARY KEY (entry, position)
);
"""
INDEXES = """
CREATE INDEX ON {schema}.boards (challenge);
CREATE INDEX ON {schema}.entries (board, number);
CREATE INDEX ON {schema}.tallies (board, position);
"""

_encode = msgspec.json.Encoder().encode
decode_tally = msgspec.json.Decoder(Tally).decode


async def apply(connection: Connection, schema: str, batch: Sequence[Recorded]) -> None:
    ranking = Ranking()
    for recorded in await _earlier_events(connection, batch):
        ranking.feed(recorded)
    places = (place_of(each.event) for each in batch if isinstance(each.event, events.Created))
    board_of = {entry.id: entry.board for entry in ranking.entries.values()}
    board_of |= {place[1].id: place[1].board for place in places if place}
    numbers = await _restore(connection, schema, ranking, board_of)

    boards, entries, tallies = [], [], []
    for recorded in batch:
        if (entry := ranking.feed(recorded)) is None:
            continue
        position = recorded.position
        if entry.board not in numbers:
            board, numbers[entry.board] = ranking.boards[entry.board], position
            boards.append((position, board.id, board.challenge.id, _encode(board)))
        if entry.id not in numbers:
            numbers[entry.id] = position
            entries.append((position, entry.id, numbers[entry.board], _encode(entry)))
        tally = _encode(ranking.tallies[entry.id])
        tallies.append((numbers[entry.id], position, numbers[entry.board], recorded.version == 1, tally))
    for table, records in (("boards", boards), ("entries", entries), ("tallies", tallies)):
        await copy(connection, schema, table, records)


async def _earlier_events(connection: Connection, batch: Sequence[Recorded]) -> list[Recorded]:
    """Of episodes that began before the batch: the creation, and any ending that the batch takes back."""
    first_seen = {recorded.stream: recorded for recorded in reversed(batch)}
    wanted = [(stream, 1) for stream, first in first_seen.items() if first.version > 1]
    wanted += [
        (stream, first.version - 1)
        for stream, first in first_seen.items()
        if isinstance(first.event, events.Resumed | events.Disqualified)
    ]
    if not wanted:
        return []
    rows = await connection.fetch(
        "SELECT position, time_us, stream, version, type, body"
        " FROM unnest($1::text[], $2::integer[]) AS wanted (stream, version)"
        " JOIN events USING (stream, version) ORDER BY position",
        *zip(*wanted, strict=True),
    )
    return decode_rows(rows)


async def _restore(
    connection: Connection, schema: str, ranking: Ranking, board_of: dict[str, str]
) -> dict[str, int]:
    """Gives the ranking the entries' stored tallies. Returns the numbers of known boards and entries."""
    rows = await connection.fetch(
        f"SELECT id, number, NULL FROM {schema}.boards WHERE id = ANY($1::text[]) UNION ALL"
        f" SELECT id, number, (SELECT tally FROM {schema}.tallies WHERE entry = number"
        f" ORDER BY position DESC LIMIT 1) FROM {schema}.entries WHERE id = ANY($2::text[])",
        list(set(board_of.values())),
        list(board_of),
    )
    ranking.tallies = {row[0]: decode_tally(row[2]) for row in rows if row[2] is not None}
    return {row[0]: row[1] for row in rows}


LEADERBOARD = Projection("leaderboard", 1, RANKED_EVENTS, TABLES, apply, INDEXES)
