"""A cap on the cost of several episodes together, which all workers keep through the database."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from runstone.engine.gateway.budget import OverBudget
from runstone.engine.gateway.spending import MAX_OF_A_CALL
from runstone.engine.halting import Halt
from runstone.engine.log.database import OUTAGES, Queryable
from runstone.engine.log.feed import Signal

_SET = """
WITH cap AS (
    INSERT INTO shared_caps AS old VALUES ($1, $3, $4)
    ON CONFLICT (id) DO UPDATE SET cap = $3, spent = greatest(old.spent, $4)
)
INSERT INTO cap_sharers SELECT unnest($2::text[]), $1 ON CONFLICT DO NOTHING
"""
# Not waiting for the disk loses nothing that matters: the answer's own commit follows, and syncs this too.
_ADD = """
UPDATE shared_caps SET spent = spent + $2 WHERE id = $1
RETURNING cap, spent, set_config('synchronous_commit', 'off', true)
"""
# It is public, and part of a challenge's export, so it names neither the others nor the amount.
_REACHED = "The episode reached a cap on cost that it shares with others. Resume them together to go on."


async def set_shared_cap(
    database: Queryable, cap_id: str, episodes: Sequence[str], cap: int, *, spent: int
) -> None:
    """`spent` is what the log records. Workers also count calls whose answers a crash lost."""
    await database.execute(_SET, cap_id, episodes, cap, spent)


async def spent_under(database: Queryable, cap_id: str) -> int:
    return await database.fetchval("SELECT spent FROM shared_caps WHERE id = $1", cap_id) or 0


async def shared_cap_of(database: Queryable, episode_id: str) -> str | None:
    found: str | None = await database.fetchval(
        "SELECT shared_cap FROM cap_sharers WHERE episode = $1", episode_id
    )
    return found


class SharedCap:
    """One worker's view of it. Every `reserve` that returns must be followed by one `free`."""

    def __init__(self, database: Queryable, cap_id: str) -> None:
        self._database, self._id = database, cap_id
        self._cap = self._written = self._unwritten = self._in_flight = 0
        self._dearest: int | None = None
        self._read_at = 0.0
        self._turn, self._freed = asyncio.Lock(), Signal()
        self._writing: asyncio.Task[None] | None = None

    async def reserve(self, halt: Halt) -> None:
        """Returns when one more call may begin. Raises OverBudget, or Halted."""
        while True:
            await self.confirm()
            halt.check()
            if self._has_room():
                self._in_flight += 1
                return
            async with halt.interrupting():
                await self._freed.until(self._has_room)

    async def confirm(self) -> None:
        """Raises OverBudget if the calls that have ended, on any worker, reach the cap."""
        await self._settle()
        if self._written + self._unwritten >= self._cap:
            raise OverBudget("cost_limit", _REACHED)

    def charge(self, nanodollars: int) -> None:
        nanodollars = min(nanodollars, MAX_OF_A_CALL)
        self._unwritten += nanodollars
        self._dearest = max(self._dearest or 0, nanodollars)
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write())

    def free(self) -> None:
        self._in_flight -= 1
        self._freed.fire()

    def _has_room(self) -> bool:
        """Until a call's cost is known, the episodes' own caps let each have one call in flight."""
        expected = self._in_flight * (self._dearest or 0)
        return not expected or self._written + self._unwritten + expected < self._cap

    async def _settle(self) -> None:
        """Writes what was charged, and reads the total as of this call or later, in a shared round trip."""
        asked_at = time.monotonic()
        async with self._turn:
            if self._read_at <= asked_at:
                cost, began = self._unwritten, time.monotonic()
                ((self._cap, self._written, _),) = await self._database.fetch(_ADD, self._id, cost)
                self._unwritten, self._read_at = self._unwritten - cost, began

    async def _write(self) -> None:
        # What an outage leaves unwritten goes with the next call, which cannot begin before that.
        with contextlib.suppress(*OUTAGES):
            while self._unwritten:
                await self._settle()
