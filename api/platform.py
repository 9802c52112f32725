"""What an API process holds, and the loops that it runs."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from runstone.api.housekeeping import keep_house
from runstone.api.locks import Locks
from runstone.api.rate import RequestRate
from runstone.engine.background import in_background
from runstone.engine.domain import availability
from runstone.engine.log.feed import Watch
from runstone.engine.node import Node
from runstone.engine.proof.notary import Notary
from runstone.engine.worker import holds, roster
from runstone.engine.worker.jobs import Takes
from runstone.projections.projector import Projector

if TYPE_CHECKING:
    from runstone.engine.worker.worker import Worker


class Platform:
    """`operator_secret` is a key that lasts as long as this process, for commands run on its home."""

    def __init__(self, node: Node) -> None:
        self.home, self.settings, self.url = node.home, node.settings, node.url
        self.log, self.pool, self.feed = node.log, node.log.pool, node.feed
        self.journals, self.challenges = node.journals, node.challenges
        self.projector = Projector(node.log, node.feed)
        self.notary = Notary(node.log, node.home)
        self.request_rate = RequestRate(node.settings.limits.requests_per_second)
        self.admissions = Locks()
        self.large_bodies, self.decodings, self.publications = Locks(), Locks(), Locks()
        self.operator_secret = f"rsl_{secrets.token_urlsafe(32)}"
        self.worker: Worker | None = None
        self.public_url = ""
        self.adopted: set[str] = set()
        self.closing = False
        self._waits: list[Watch] = []

    @property
    def holder(self) -> str | None:
        """The worker that alone may run what is started here, where this is a command's own server."""
        return self.worker.holder if self.worker else None

    async def workers(self) -> list[availability.LiveWorker]:
        """Those whose sandboxes count for an episode that is started here."""
        live = await roster.live_workers(self.pool, [self.worker.id] if self.worker else [])
        return [worker for worker in live if self.holder in (None, worker.id)]

    async def self_tested(self) -> None:
        if self.worker:
            await self.worker.tested.wait()
            await self.engine_tested()

    async def engine_tested(self) -> None:
        if self.worker:
            await self.worker.engine_tested.wait()

    async def wait_for_event(
        self, watch: Watch, after: int, seconds: float, types: Sequence[str] = ()
    ) -> bool:
        """For requests that stay open. It gives up when the server closes, so that none blocks a shutdown."""

        def has_come() -> bool:
            return watch.version > after and (not types or watch.wire_type in types)

        self._waits.append(watch)
        try:
            await watch.until(lambda: self.closing or has_come(), seconds)
        finally:
            self._waits.remove(watch)
        return has_come()

    def close_waits(self) -> None:
        self.closing = True
        for watch in self._waits:
            watch.fire()


@contextlib.asynccontextmanager
async def open_platform(node: Node, takes: Takes | None) -> AsyncIterator[Platform]:
    """With a worker, unless `takes` is None."""
    platform = Platform(node)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(platform.projector.close)
        await holds.end_abandoned(node)
        if takes:
            # A worker's libraries take longer to import than a command that only reads takes to run.
            from runstone.engine.worker.worker import run_worker

            platform.worker = await stack.enter_async_context(run_worker(node, takes))
        await platform.projector.prepare()
        housekeeping = partial(keep_house, node)
        loops = in_background(
            projector=platform.projector.run, notary=platform.notary.run, housekeeping=housekeeping
        )
        await stack.enter_async_context(loops)
        yield platform
