"""Episodes that belong to one command, which runs them with its own environment, or else no one does.

On its own home a command shows that it lives by a file lock, which no outage of the database disturbs and
the kernel frees at once. Seen from another home, it lives while its worker is heard from.
"""

import contextlib
import fcntl
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events import wire
from runstone.engine.errors import InvalidInput, Unavailable
from runstone.engine.log.database import OUTAGES, Queryable, own_connection
from runstone.engine.node import Node
from runstone.engine.worker import jobs, roster

ABANDONED_AFTER_SECONDS = 30

_FOLDER = "commands"
_HELD = (
    "SELECT episode, (SELECT type FROM events WHERE stream = episode ORDER BY version DESC LIMIT 1)"
    " FROM holds WHERE worker = $1"
)


@contextlib.contextmanager
def showing_life(home: Path, worker: str) -> Iterator[None]:
    """The file stays until `let_go`, since an unlocked one is proof of the command's end."""
    path = _lock_file(home, worker)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        file = path.with_suffix(".new").open("ab")
    except OSError as error:
        raise InvalidInput(f"Cannot write to {path.parent}: {error.strerror}. Set RUNSTONE_HOME.") from None
    with file:
        fcntl.flock(file, fcntl.LOCK_EX)
        Path(file.name).rename(path)
        yield


@contextlib.asynccontextmanager
async def changing_hands(url: str, episode_id: str) -> AsyncIterator[None]:
    """One process at a time. The lock has its own connection, since its holder goes on to use the pool."""
    async with own_connection(url) as connection:
        await connection.execute("SELECT pg_advisory_lock(6, hashtext($1))", episode_id)
        yield


async def take(database: Queryable, episode_id: str, worker: str | None) -> None:
    """None gives the episode to whichever server or worker is free."""
    if worker is None:
        await database.execute("DELETE FROM holds WHERE episode = $1", episode_id)
    else:
        await database.execute(
            "INSERT INTO holds VALUES ($1, $2) ON CONFLICT (episode) DO UPDATE SET worker = $2",
            episode_id,
            worker,
        )


async def end_abandoned(node: Node) -> None:
    """Fails the open episodes of commands that were killed."""
    holders = {worker for (worker,) in await node.log.pool.fetch("SELECT DISTINCT worker FROM holds")}
    for worker in holders | {path.stem for path in (node.home / _FOLDER).glob("*.lock")}:
        if not await _lives(node, worker):
            await let_go(node, worker)


async def let_go(node: Node, worker: str) -> None:
    """What the database refuses now is left for the next process to do."""
    with contextlib.suppress(*OUTAGES, Unavailable, wire.UnreadableEvent):
        for episode_id, latest in await node.log.pool.fetch(_HELD, worker):
            # The row stays locked until the episode has failed, so one that was resumed since is spared.
            async with node.log.transaction() as connection:
                release = "DELETE FROM holds WHERE episode = $1 AND worker = $2 RETURNING true"
                is_ours = await connection.fetchval(release, episode_id, worker)
                if is_ours and latest not in wire.wire_types(events.Completed):
                    await (await node.journals.of(episode_id)).decide(_interrupt)
        await jobs.empty_lane(node.log.pool, worker)
        _lock_file(node.home, worker).unlink(missing_ok=True)


def _interrupt(state: EpisodeState) -> events.Failed | None:
    message = "The command that was running it ended first."
    return decider.fail(state, "interrupted", message) if state.is_open else None


async def _lives(node: Node, worker: str) -> bool:
    try:
        with _lock_file(node.home, worker).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return await roster.may_be_alive(node.log.pool, worker, ABANDONED_AFTER_SECONDS)
    return False


def _lock_file(home: Path, worker: str) -> Path:
    return home / _FOLDER / f"{worker}.lock"
