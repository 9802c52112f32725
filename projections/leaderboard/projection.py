"""Keeps the sum of each entry's draws after every event that changed it. Rows are only ever added.

Ranks and intervals are left to readers, so an event costs the same however long the history is.
"""

from collections.abc import Iterable, Sequence

import msgspec

from runstone.engine.domain import events
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.ranking.draws import EntryDraws
from runstone.engine.domain.ranking.v2 import RANKED_EVENTS, Ranking, Variant, entry_of, variant_of
from runstone.engine.log.database import Connection
from runstone.projections.leaderboard.episodes import earlier_events, with_released_tallies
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
-- `is_change` marks the events that the board's history lists.
CREATE TABLE {schema}.tallies (
    entry bigint NOT NULL,
    position bigint NOT NULL,
    board bigint NOT NULL,
    is_change boolean NOT NULL,
    tally bytea NOT NULL,
    PRIMARY KEY (entry, position)
);
CREATE TABLE {schema}.variants (
    id text COLLATE "C" PRIMARY KEY,
    position bigint NOT NULL,
    took_effect text[] NOT NULL
);
-- An episode, by the position of its first event, joins (+1) or leaves (-1) an entry.
CREATE TABLE {schema}.members (
    entry bigint NOT NULL,
    episode bigint NOT NULL,
    sign smallint NOT NULL
);
"""
INDEXES = """
CREATE INDEX ON {schema}.boards (challenge);
CREATE INDEX ON {schema}.entries (board, number);
CREATE INDEX ON {schema}.tallies (board, position);
CREATE INDEX ON {schema}.members (entry, episode);
CREATE INDEX ON {schema}.members (episode);
"""

_encode = msgspec.json.Encoder().encode
decode_draws = msgspec.json.Decoder(EntryDraws).decode


async def apply(connection: Connection, schema: str, batch: Sequence[Recorded]) -> None:
    ranking = Ranking()
    earlier = await with_released_tallies(connection, await earlier_events(connection, batch))
    batch = await with_released_tallies(connection, batch)
    created = {each.stream: each for each in (*earlier, *batch) if each.version == 1}
    stored_variants = await _variants(connection, schema, created.values())
    ranking.variants = stored_variants.copy()
    for recorded in earlier:
        ranking.feed(recorded)
    numbers = await _restore(connection, schema, ranking, created, batch)
    boards, entries, tallies, members = [], [], [], []
    for recorded in batch:
        position, changed = recorded.position, ranking.feed(recorded)
        for entry in changed:
            if entry.board not in numbers:
                board, numbers[entry.board] = ranking.boards[entry.board], position
                boards.append((position, board.id, board.challenge.id, _encode(board)))
            if entry.id not in numbers:
                numbers[entry.id] = position
                entries.append((position, entry.id, numbers[entry.board], _encode(entry)))
            number, is_own = numbers[entry.id], entry is changed[-1]
            is_change = is_own and recorded.version > 1
            tallies.append(
                (number, position, numbers[entry.board], is_change, _encode(ranking.drawn[entry.id]))
            )
            if recorded.version == 1 or len(changed) > 1:
                members.append((number, created[recorded.stream].position, 1 if is_own else -1))
    for table, records in (
        ("boards", boards),
        ("entries", entries),
        ("tallies", tallies),
        ("members", members),
        (
            "variants",
            [(name, *each) for name, each in ranking.variants.items() if name not in stored_variants],
        ),
    ):
        await copy(connection, schema, table, records)


async def _variants(connection: Connection, schema: str, created: Iterable[Recorded]) -> dict[str, Variant]:
    names = {variant_of(each.event) for each in created if isinstance(each.event, events.Created)} - {None}
    query = f"SELECT id, position, took_effect FROM {schema}.variants WHERE id = ANY($1::text[])"
    rows = await connection.fetch(query, list(names)) if names else []
    return {name: Variant(position, tuple(took_effect)) for name, position, took_effect in rows}


async def _restore(
    connection: Connection,
    schema: str,
    ranking: Ranking,
    created: dict[str, Recorded],
    batch: Sequence[Recorded],
) -> dict[str, int]:
    """Gives the ranking the stored sums of every entry that the batch can touch.

    Returns the numbers of the boards and entries that are stored already.
    """
    board_of = {entry: board for board, entries in ranking.entries.items() for entry in entries}
    for recorded in batch:
        event, first = recorded.event, created[recorded.stream].event
        if isinstance(first, events.Created) and (event is first or isinstance(event, events.Ending)):
            _, entry = entry_of(first, event.took_effect if isinstance(event, events.Ending) else ())
            board_of[entry.id] = entry.board
            if event is not first and (variant := ranking.variants.get(variant_of(first) or "")):
                board_of[entry_of(first, variant.took_effect)[1].id] = entry.board
    rows = await connection.fetch(
        f"SELECT id, number, NULL FROM {schema}.boards WHERE id = ANY($1::text[]) UNION ALL"
        f" SELECT id, number, (SELECT tally FROM {schema}.tallies WHERE entry = number"
        f" ORDER BY position DESC LIMIT 1) FROM {schema}.entries WHERE id = ANY($2::text[])",
        list(set(board_of.values())),
        list(board_of),
    )
    ranking.drawn = {row[0]: decode_draws(row[2]) for row in rows if row[2] is not None}
    return {row[0]: row[1] for row in rows}


LEADERBOARD = Projection("leaderboard", 3, RANKED_EVENTS, TABLES, apply, INDEXES)
