"""Episodes from run history, and each as one caller may read it."""

from collections.abc import AsyncIterator

from runstone.api.paging import MAX_LIMIT
from runstone.api.platform import Platform
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.privacy import Access, reads_everything
from runstone.engine.log.database import Queryable
from runstone.engine.running.journals import no_such_episode
from runstone.projections.history import queries as history


def is_keeper(caller: Caller, keeper: str) -> bool:
    return reads_everything(caller.user, operator=caller.operator, keeper=keeper)


def access_to(caller: Caller, summary: Summary) -> Access:
    return Access(summary, is_keeper(caller, summary.spec.challenge.owner))


async def read_episode(platform: Platform, caller: Caller, episode_id: str, *also: str) -> Access:
    """Up to date in history, and in the projections that `also` names. Owners can always follow their own."""
    await platform.projector.caught_up("history", *also)
    summary = await history.episode(platform.pool, episode_id)
    if not (summary and summary.spec.owner == caller.user and caller.has("run:episodes")):
        caller.require("read:episodes")
    if summary is None:
        raise no_such_episode(episode_id)
    return access_to(caller, summary)


async def episodes_before(
    database: Queryable, challenge_id: str | None, position: int
) -> AsyncIterator[list[Summary]]:
    """A page at a time, newest first."""
    while page := await history.episodes(
        database, challenge_id=challenge_id, before=position, limit=MAX_LIMIT
    ):
        yield page
        position = page[-1].position
