"""How many episodes wait for a worker, and how many are running."""

from runstone.api.platform import Platform
from runstone.engine.log.database import done_within
from runstone.engine.worker.jobs import episodes_in_hand
from runstone.projections.history import queries as history

CATCH_UP_SECONDS = 2


async def queue_depth(platform: Platform) -> tuple[int, int]:
    """An episode whose lease has run out is waiting again. A stopped one runs until it lands."""
    # An operator needs the figures most when a projection is behind or halted.
    await done_within(CATCH_UP_SECONDS, platform.projector.caught_up("history"))
    episodes = await history.unfinished_episodes(platform.pool)
    in_hand = await episodes_in_hand(platform.pool, platform.settings.worker.lease_seconds)
    wanting = [episode for episode in episodes if episode.needs_worker]
    queued = sum(episode.is_open and episode.id not in in_hand for episode in wanting)
    return queued, sum(episode.id in in_hand for episode in wanting)
