"""Limits over the last 24 hours: whether one is reached, and when it lifts."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from runstone.engine.errors import LimitReached

MINUTE_US = 60_000_000
DAY_US = 1_440 * MINUTE_US


class Use(NamedTuple):
    """What was used within one minute. All of it counts until a day after `latest_us`."""

    latest_us: int
    amount: int


def require_under(limit: int, uses: Sequence[Use], now_us: int, *, of: str, code: str) -> None:
    """`uses` are those of the last day, oldest first. `of` words the limit, such as "500 tokens"."""
    left = sum(use.amount for use in uses)
    if left < limit:
        return
    for use in uses:
        if (left := left - use.amount) < limit:
            break
    lifts_us = use.latest_us + DAY_US
    lifts = datetime.fromtimestamp(-(-lifts_us // MINUTE_US) * 60, UTC)
    message = f"You have reached the limit of {of} a day. It lifts by {lifts:%Y-%m-%d %H:%M} UTC."
    raise LimitReached(message, retry_after=max(1, (lifts_us - now_us) // 1_000_000 + 1), code=code)
