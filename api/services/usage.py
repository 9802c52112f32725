"""Each user's limits, when an episode starts or resumes. Workers check spending again at each call."""

from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.engine.accounts.caller import Caller
from runstone.engine.clock import now_us
from runstone.engine.domain import events
from runstone.engine.domain.allowance import DAY_US, Use, require_under
from runstone.engine.domain.episode.lifecycle import roughly
from runstone.engine.domain.events import wire
from runstone.engine.errors import InvalidInput, LimitReached
from runstone.engine.gateway.spending import require_allowance, spending_today
from runstone.engine.log.database import Queryable
from runstone.engine.providers.settings import price_of
from runstone.engine.settings import Limits, Settings
from runstone.engine.wording import counted
from runstone.projections.history import queries as history


class RecentUse(NamedTuple):
    """`episodes`, `tokens` and `cost_usd` are those of the last 24 hours."""

    open_episodes: int
    episodes: int
    tokens: int
    cost_usd: float


async def usage_of(platform: Platform, caller: Caller) -> RecentUse:
    user = caller.user
    await platform.projector.caught_up("history")
    starts = await history.starts(platform.pool, user, now_us() - DAY_US)
    spent = await spending_today(platform.pool, user)
    episodes, tokens, nanodollars = (sum(use.amount for use in uses) for uses in (starts, *spent))
    if not caller.operator:
        # The exact figures would give away what each call on a private case has spent.
        tokens, nanodollars = roughly(tokens), roughly(nanodollars)
    return RecentUse(await history.count_open(platform.pool, user), episodes, tokens, nanodollars / 1e9)


async def require_room(
    database: Queryable, limits: Limits, user: str, *, episodes: int = 1, new_episode: bool = True
) -> int:
    """Returns how many open episodes the user has. Those that history has yet to read count as open."""
    _require_fit(episodes, limits.concurrent_episodes, "at once")
    if new_episode:
        _require_fit(episodes, limits.episodes_per_day, "a day")
    unread = await database.fetch(
        "SELECT type, body FROM events WHERE type = ANY($1) AND position BETWEEN"
        " (SELECT position FROM projection_generations WHERE name = 'history' AND role = 'live')"
        " AND (SELECT size FROM log_head)",
        wire.wire_types(events.Created),
    )
    created = (wire.decode(*row) for row in unread)
    added = sum(isinstance(event, events.Created) and event.spec.owner == user for event in created)
    open_episodes, now = await history.count_open(database, user) + added, now_us()
    if open_episodes + episodes > limits.concurrent_episodes:
        reach = "You have reached" if episodes == 1 else f"With {episodes:,} more you would pass"
        message = f"{reach} the limit of {counted(limits.concurrent_episodes, 'episode')} at once."
        raise LimitReached(message, retry_after=5, code="CONCURRENT_EPISODE_LIMIT")
    if new_episode:
        starts = [*await history.starts(database, user, now - DAY_US), Use(now, added + episodes - 1)]
        worded = counted(limits.episodes_per_day, "episode")
        require_under(limits.episodes_per_day, starts, now, of=worded, code="DAILY_EPISODE_LIMIT")
    await require_allowance(database, limits, user)
    return open_episodes


def _require_fit(episodes: int, limit: int, per: str) -> None:
    """Not a `LimitReached`, which tells its caller to wait and try again."""
    if episodes > limit:
        raise InvalidInput(
            f"This takes {episodes:,} episodes, and your limit is {limit:,} {per}, so waiting will not help. "
            "Ask for fewer, or have an operator raise the limit.",
            code="TOO_MANY_EPISODES",
        )


def cost_cap(
    settings: Settings, dollars: float | None, spec: events.EpisodeSpec, judge_model: str | None
) -> int | None:
    """In nanodollars. Refused wherever Runstone could not tell what a call had cost."""
    if dollars is None:
        return None
    if spec.runner != "platform":
        raise InvalidInput("Runstone does not make an own-machine run's calls, so it cannot cap their cost.")
    for model in filter(None, (None if spec.rejudges else spec.model, judge_model)):
        if price_of(settings.providers, model) is None:
            raise InvalidInput(
                f"The cost of {model} cannot be capped, since it has no price. An operator can give it one "
                "under its provider's `prices` in runstone.toml.",
                code="MODEL_HAS_NO_PRICE",
            )
    return round(dollars * 1e9)
