"""Remembers which episode a command was answering, so that the same command goes on with it."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from runstone.api.views.episodes import Episode
from runstone.api.views.runs import NewRun
from runstone.cli.client import Client
from runstone.cli.output import note
from runstone.cli.own_machine.unsent import Unsent, keeping_unsent
from runstone.engine.domain.digests import derived_id
from runstone.engine.errors import Forbidden, NotFound
from runstone.engine.home import home


@contextlib.contextmanager
def run_to_answer(client: Client, run: NewRun, *identity: object) -> Iterator[tuple[Episode, Unsent]]:
    """`identity` is whatever else must be the same for answers given before to belong with new ones."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    path = home() / "own-machine" / derived_id("run", run, *identity)
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as bookmark:
        try:
            fcntl.flock(bookmark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        except BlockingIOError:
            is_ours = False
        if not is_ours:
            # The same command is running now, and this one is another attempt beside it.
            yield client.runs.start(run), {}
            return
        episode = _unfinished(client, path) or client.runs.start(run)
        path.write_text(episode.id)
        with keeping_unsent(path.with_suffix(".unsent"), episode.id) as unsent:
            yield episode, unsent
            if client.episodes.get(episode.id).status in ("completed", "cancelled"):
                unsent.clear()
                path.unlink()


def _unfinished(client: Client, path: Path) -> Episode | None:
    if not (episode_id := path.read_text()):
        return None
    try:
        episode = client.episodes.get(episode_id)
        if episode.is_open:
            client.runs.release(episode_id)
        elif episode.status == "failed" and not episode.disqualified_for:
            episode = client.episodes.resume(episode_id)
        else:
            return None
    except (NotFound, Forbidden):
        return None
    note(f"Going on with {episode_id}, which was interrupted. Cancel it to start afresh.")
    return episode
