"""Each user's tokens and cost over the last day, shared by all workers through the database."""

import asyncio
import contextlib
import time

from runstone.engine.clock import now_us
from runstone.engine.domain.allowance import DAY_US, MINUTE_US, Use, require_under
from runstone.engine.log.database import OUTAGES, Queryable
from runstone.engine.settings import Limits

# A provider can report any number, and none may overflow a column.
MAX_OF_A_CALL = 2**46
# With room for this many calls, a figure this old will do: no deployment makes so many in that time.
PLENTY_OF_CALLS = 10_000
STALE_SECONDS = 0.25

# Not waiting for the disk loses nothing that matters: the answer's own commit follows, and syncs this too.
_ADD_AND_TOTAL = """
WITH added AS (
    INSERT INTO spending AS old SELECT $1, $2, $3, $4::bigint, $5::bigint WHERE $4 > 0 OR $5 > 0
    ON CONFLICT (owner, minute) DO UPDATE SET latest_us = greatest(old.latest_us, $3),
        tokens = old.tokens + $4, nanodollars = old.nanodollars + $5
)
SELECT coalesce(sum(tokens), 0) + $4, coalesce(sum(nanodollars), 0) + $5,
    set_config('synchronous_commit', 'off', true)
FROM spending WHERE owner = $1 AND minute >= $6 AND latest_us >= $7
"""


async def spending_today(database: Queryable, owner: str) -> tuple[list[Use], list[Use]]:
    """Tokens and nanodollars, oldest first."""
    rows = await database.fetch(
        "SELECT latest_us, tokens, nanodollars FROM spending"
        " WHERE owner = $1 AND minute >= $2 AND latest_us >= $3 ORDER BY minute",
        owner,
        *_since(now_us()),
    )
    return [Use(row[0], row[1]) for row in rows], [Use(row[0], row[2]) for row in rows]


async def require_allowance(database: Queryable, limits: Limits, owner: str) -> None:
    """Raises LimitReached if the user may spend no more today."""
    tokens, costs = await spending_today(database, owner)
    worded = f"{limits.tokens_per_day:,} tokens"
    require_under(limits.tokens_per_day, tokens, now_us(), of=worded, code="DAILY_TOKEN_LIMIT")
    if limits.nanodollars_per_day:
        worded = f"${limits.cost_per_day:g}"
        require_under(limits.nanodollars_per_day, costs, now_us(), of=worded, code="DAILY_COST_LIMIT")


async def forget_old_spending(database: Queryable) -> None:
    await database.execute("DELETE FROM spending WHERE latest_us < $1", now_us() - DAY_US)


class Account:
    """One user's spending, as one worker keeps up with it. All its calls share each round trip."""

    def __init__(self, database: Queryable, limits: Limits, owner: str) -> None:
        self._database, self._limits, self._owner = database, limits, owner
        self._total = self._unwritten = self._dearest = (0, 0)
        self._read_at = -STALE_SECONDS
        self._turn = asyncio.Lock()
        self._writing: asyncio.Task[None] | None = None

    async def require_room(self) -> None:
        """Call it before every call. Raises LimitReached."""
        if self._is_reached(after_calls=PLENTY_OF_CALLS) or time.monotonic() - self._read_at > STALE_SECONDS:
            await self._settle()
            if self._is_reached():
                # Other calls may have ended during that round trip, and the wording reads the table alone.
                await self._settle()
                await require_allowance(self._database, self._limits, self._owner)

    def charge(self, tokens: int, nanodollars: int) -> None:
        tokens, nanodollars = min(tokens, MAX_OF_A_CALL), min(nanodollars, MAX_OF_A_CALL)
        self._unwritten = (self._unwritten[0] + tokens, self._unwritten[1] + nanodollars)
        self._dearest = (max(self._dearest[0], tokens), max(self._dearest[1], nanodollars))
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_soon())

    async def flush(self) -> None:
        if any(self._unwritten):
            await self._settle()

    async def _settle(self) -> None:
        """Writes what was charged, and reads the total as of this call or later."""
        asked_at = time.monotonic()
        async with self._turn:
            if self._read_at > asked_at:
                return
            (tokens, cost), now, began = self._unwritten, now_us(), time.monotonic()
            ((total_tokens, total_cost, _),) = await self._database.fetch(
                _ADD_AND_TOTAL, self._owner, now // MINUTE_US, now, tokens, cost, *_since(now)
            )
            self._unwritten = (self._unwritten[0] - tokens, self._unwritten[1] - cost)
            self._total, self._read_at = (int(total_tokens), int(total_cost)), began

    async def _write_soon(self) -> None:
        # What an outage leaves unwritten goes with the next call, which cannot begin before that.
        with contextlib.suppress(*OUTAGES):
            while any(self._unwritten):
                if not self._is_reached(after_calls=PLENTY_OF_CALLS):
                    await asyncio.sleep(STALE_SECONDS)
                await self.flush()

    def _is_reached(self, after_calls: int = 0) -> bool:
        limits = self._limits.tokens_per_day, self._limits.nanodollars_per_day
        return any(
            limit and total + unwritten + after_calls * dearest >= limit
            for limit, total, unwritten, dearest in zip(
                limits, self._total, self._unwritten, self._dearest, strict=True
            )
        )


def _since(now: int) -> tuple[int, int]:
    return (now - DAY_US) // MINUTE_US, now - DAY_US
