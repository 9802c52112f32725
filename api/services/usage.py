"""Each user's limits on episodes and tokens."""

from msgspec.structs import replace

from runstone.api.platform import Platform
from runstone.engine.domain import events
from runstone.engine.domain.events import wire
from runstone.engine.errors import LimitReached
from runstone.engine.log.database import Queryable
from runstone.engine.running.journal import now_us
from runstone.engine.settings import Limits
from runstone.projections.history import queries as history
from runstone.projections.history.queries import RecentUsage

DAY_US = 86_400 * 1_000_000


async def usage_of(platform: Platform, user: str) -> RecentUsage:
    await platform.projector.caught_up("history")
    return await history.usage(platform.pool, user, now_us() - DAY_US)


async def usage_at_most(database: Queryable, user: str) -> RecentUsage:
    """Without waiting for history: episodes that it has not read yet are counted as open."""
    unread = await database.fetch(
        "SELECT type, body FROM events WHERE type = ANY($1) AND position BETWEEN"
        " (SELECT position FROM projection_generations WHERE name = 'history' AND role = 'live')"
        " AND (SELECT size FROM log_head)",
        wire.wire_types(events.Created),
    )
    created = (wire.decode(*row) for row in unread)
    added = sum(isinstance(event, events.Created) and event.spec.owner == user for event in created)
    used = await history.usage(database, user, now_us() - DAY_US)
    return replace(used, open_episodes=used.open_episodes + added, episodes=used.episodes + added)


def require_room(limits: Limits, used: RecentUsage, *, new_episode: bool = True) -> None:
    if used.open_episodes >= limits.concurrent_episodes:
        message = f"You have reached the limit of {limits.concurrent_episodes:,} episodes at once."
        raise LimitReached(message, retry_after=5, code="CONCURRENT_EPISODE_LIMIT")
    falls_in = max(1, ((used.oldest_us or 0) + DAY_US - now_us()) // 1_000_000 + 1)
    if new_episode and used.episodes >= limits.episodes_per_day:
        message = f"You have reached the limit of {limits.episodes_per_day:,} episodes a day."
        raise LimitReached(message, retry_after=falls_in, code="DAILY_EPISODE_LIMIT")
    if used.tokens >= limits.tokens_per_day:
        message = f"You have reached the limit of {limits.tokens_per_day:,} tokens a day."
        raise LimitReached(message, retry_after=falls_in, code="DAILY_TOKEN_LIMIT")
