"""Keeps the live projections up with the log. Any number of processes may run one on a database."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Sequence

from runstone.engine.errors import Unavailable
from runstone.engine.log.feed import Feed
from runstone.engine.log.store import EventLog
from runstone.projections import generations
from runstone.projections.advancing import advance
from runstone.projections.generations import Generation
from runstone.projections.jobs import Jobs
from runstone.projections.projection import Projection
from runstone.projections.registry import PROJECTIONS

# With no reader waiting, events gather this long: a batch costs much the same for one as for a hundred.
GATHER_SECONDS = 0.25
POLL_SECONDS = 2.0
WAIT_SECONDS = 5.0
# What halted a projection may be gone: an older process during an upgrade, say.
RETRY_HALTED_SECONDS = 30.0


class Projector:
    def __init__(self, log: EventLog, feed: Feed, projections: Sequence[Projection] = PROJECTIONS) -> None:
        self._pool = log.pool
        self._feed = feed
        self._projections = {projection.name: projection for projection in projections}
        self._awaited: Counter[str] = Counter()
        self._step: asyncio.Task[dict[str, Generation]] | None = None
        self.jobs = Jobs(log.pool, projections)

    async def prepare(self) -> None:
        """Builds each projection that is missing or was built by older code, and retries the halted."""
        await self.jobs.build_outdated()
        await self._retry_halted()

    async def run(self) -> None:
        """Raises when the database is lost."""
        retry_at = time.monotonic() + RETRY_HALTED_SECONDS
        while True:
            self._feed.appended.clear()
            live = await generations.read(self._pool, "live")
            healthy = [each for each in live.values() if not self._fault(each) and each.lag]
            await self._reach(healthy)
            if time.monotonic() > retry_at:
                await self._retry_halted()
                retry_at = time.monotonic() + RETRY_HALTED_SECONDS
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._feed.appended.wait()
            await asyncio.sleep(GATHER_SECONDS)

    async def close(self) -> None:
        """Stops the work that goes on apart from any caller."""
        if self._step:
            self._step.cancel()
            await asyncio.wait([self._step])
        await self.jobs.close()

    async def caught_up(self, *names: str) -> None:
        """Returns once these projections, or all with none named, have read what the log holds now."""
        live = await generations.read(self._pool, "live")
        wanted = [live[name] for name in names or self._projections]
        if any(each.lag and not self._fault(each) for each in wanted):
            try:
                async with asyncio.timeout(WAIT_SECONDS):
                    wanted = await self._reach(wanted)
            except TimeoutError:
                message = (
                    f"Still catching up with {max(each.lag for each in wanted):,} events. Try again shortly."
                )
                raise Unavailable(message, code="PROJECTION_BEHIND") from None
        for generation in wanted:
            if fault := self._fault(generation):
                raise Unavailable(f"The {generation.name} projection {fault}", code="PROJECTION_HALTED")

    def _fault(self, generation: Generation) -> str | None:
        projection = self._projections.get(generation.name)
        if projection is None or projection.code_version != generation.code_version:
            return "was built by another release of Runstone. Upgrade this process, or rebuild it."
        if generation.halted:
            return (
                f"has halted at event {generation.position}."
                " An operator can see why with `runstone projections status`."
            )
        return None

    async def _reach(self, wanted: list[Generation]) -> list[Generation]:
        """Takes each to the size that the log had when it was read, or to its fault."""
        target = max((each.log_size for each in wanted), default=0)
        while behind := Counter(
            each.name for each in wanted if each.position < target and not self._fault(each)
        ):
            self._awaited += behind
            try:
                # One step serves everyone who is waiting, and outlives a reader who gives up.
                if self._step is None or self._step.done():
                    self._step = asyncio.create_task(self._advance(self._awaited))
                    self._step.add_done_callback(lambda step: step.cancelled() or step.exception())
                moved = await asyncio.shield(self._step)
            finally:
                self._awaited -= behind
            wanted = [moved.get(each.name, each) for each in wanted]
        return wanted

    async def _advance(self, names: Iterable[str]) -> dict[str, Generation]:
        async with self._pool.acquire() as connection:
            return await advance(connection, [self._projections[name] for name in names], "live")

    async def _retry_halted(self) -> None:
        for generation in (await generations.read(self._pool, "live")).values():
            if generation.halted and generation.name in self._projections:
                await self._advance([generation.name])
