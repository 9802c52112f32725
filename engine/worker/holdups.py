"""What running episodes are waiting for. It passes, so it is kept beside the log and not in it."""

from collections.abc import Mapping, Sequence

from runstone.engine.domain.availability import LiveWorker
from runstone.engine.domain.episode.causes import NO_WORKER, Holdup, no_environment
from runstone.engine.domain.events import EpisodeSpec
from runstone.engine.log.database import Queryable
from runstone.engine.worker.roster import ANNOUNCE_SECONDS, is_recent, live_workers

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


async def of(database: Queryable, episodes: Mapping[str, EpisodeSpec]) -> dict[str, Holdup]:
    """Of episodes that need a worker, those that are held up."""
    ids = list(episodes)
    rows = await database.fetch(
        f"SELECT episode, code, message FROM holdups WHERE episode = ANY($2) AND {is_recent('noted_at')}",
        _LASTS_SECONDS,
        ids,
    )
    held_up = {episode: Holdup(code, message) for episode, code, message in rows}
    holds = await database.fetch("SELECT episode, worker FROM holds WHERE episode = ANY($1)", ids)
    holders = {row["episode"]: row["worker"] for row in holds}
    commands = set(holders.values())
    live = await live_workers(database, commands)
    shared = [worker for worker in live if worker.id not in commands]
    for episode, spec in episodes.items():
        takers = [each for each in live if each.id == holders[episode]] if episode in holders else shared
        if lacking := _lacking(spec, takers):
            held_up[episode] = lacking
    return held_up


def _lacking(spec: EpisodeSpec, workers: Sequence[LiveWorker]) -> Holdup | None:
    if not workers:
        return NO_WORKER
    runtime = spec.environment.runtime
    if runtime and all(worker.runtime != runtime for worker in workers):
        return no_environment("has the sandbox that this run began with", workers[0].problem)
    if spec.runs_trials and not any(worker.workspaces for worker in workers):
        return no_environment("can open a workspace", workers[0].workspace_problem)
    return None
