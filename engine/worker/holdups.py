"""What running episodes are waiting for. It passes, so it is kept beside the log and not in it."""

from collections.abc import Mapping, Sequence

from runstone.engine.domain.episode.causes import NO_WORKER, Holdup
from runstone.engine.log.database import Queryable
from runstone.engine.worker.roster import ANNOUNCE_SECONDS, is_anyone_alive

# A holdup lapses unless its worker goes on noting it.
_LASTS_SECONDS = 1.5 * ANNOUNCE_SECONDS


async def note(database: Queryable, holdups: Mapping[str, Holdup]) -> None:
    await database.execute(
        "WITH lapsed AS"
        " (DELETE FROM holdups WHERE noted_at < now() - interval '1 minute' AND episode <> ALL($1))"
        " INSERT INTO holdups SELECT * FROM unnest($1::text[], $2::text[], $3::text[]) ON CONFLICT (episode)"
        " DO UPDATE SET code = excluded.code, message = excluded.message, noted_at = now()",
        list(holdups),
        [each.code for each in holdups.values()],
        [each.message for each in holdups.values()],
    )


async def of(database: Queryable, episodes: Sequence[str]) -> dict[str, Holdup]:
    """Of episodes that need a worker, those that are held up."""
    if not await is_anyone_alive(database):
        return dict.fromkeys(episodes, NO_WORKER)
    rows = await database.fetch(
        "SELECT episode, code, message FROM holdups"
        " WHERE episode = ANY($1) AND abs(extract(epoch FROM now() - noted_at)) < $2::float8",
        episodes,
        _LASTS_SECONDS,
    )
    return {episode: Holdup(code, message) for episode, code, message in rows}
