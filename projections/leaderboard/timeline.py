"""A board's past, newest first: the events that moved its ranks, and each entry's episodes."""

from collections.abc import Sequence

from msgspec import Struct

from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.ranking.moves import Ladder, Shift
from runstone.engine.log.database import Queryable
from runstone.projections.history.projection import decode_summary
from runstone.projections.leaderboard.boards import Revision, decode_entry, read_draws
from runstone.projections.leaderboard.projection import LEADERBOARD, decode_draws


class BoardChange(Struct, frozen=True):
    position: int
    time_us: int
    event: str
    episode: str
    shift: Shift


async def changes(
    database: Queryable, revision: Revision, *, before: int, limit: int, following: str | None = None
) -> list[BoardChange]:
    """Every ending, landing, resumption and disqualification. A creation can move no score."""
    rows = await database.fetch(
        f"SELECT position, time_us, split_part(type, '/', 1), stream, definition, tally FROM ("
        f"  SELECT position, entry, tally FROM {revision.schema}.tallies"
        f"  WHERE board = $1 AND position < $2 AND is_change ORDER BY position DESC LIMIT $3"
        f") t JOIN {revision.schema}.entries ON number = entry JOIN events USING (position)"
        f" ORDER BY position",
        revision.number,
        min(before, revision.position + 1),
        limit,
    )
    if not rows:
        return []
    earlier = await read_draws(database, revision, as_of=rows[0]["position"] - 1)
    ladder = Ladder((entry, drawn.score(revision.board)) for entry, drawn in earlier)
    found = [
        BoardChange(position, time_us, event, episode, ladder.shift(entry, score, following))
        for position, time_us, event, episode, definition, tally in rows
        for entry, score in [(decode_entry(definition), decode_draws(tally).score(revision.board))]
    ]
    return found[::-1]


async def episodes_of(
    database: Queryable, challenge: str, entry: str, *, before: int, limit: int
) -> list[Summary] | None:
    """As run history has them. None where the challenge has no such entry."""
    schema = LEADERBOARD.name
    number = await database.fetchval(
        f"SELECT e.number FROM {schema}.entries e JOIN {schema}.boards b ON b.number = e.board"
        f" WHERE e.id = $1 AND b.challenge = $2",
        entry,
        challenge,
    )
    if number is None:
        return None
    rows = await database.fetch(
        f"SELECT document FROM ("
        f"  SELECT episode AS position FROM {schema}.members WHERE entry = $1 AND episode < $2"
        f"  GROUP BY episode HAVING sum(sign) > 0 ORDER BY episode DESC LIMIT $3"
        f") t JOIN events USING (position) JOIN history.episodes ON id = stream ORDER BY t.position DESC",
        number,
        before,
        limit,
    )
    return [decode_summary(document) for (document,) in rows]


async def entries_of(database: Queryable, episodes: Sequence[Summary]) -> dict[int, str]:
    """The id of each one's entry, by the episode's position."""
    schema = LEADERBOARD.name
    rows = await database.fetch(
        f"SELECT episode, id FROM (SELECT episode, entry FROM {schema}.members"
        f" WHERE episode = ANY($1::bigint[]) GROUP BY 1, 2 HAVING sum(sign) > 0) m"
        f" JOIN {schema}.entries ON number = entry",
        [each.position for each in episodes],
    )
    return dict(map(tuple, rows))
