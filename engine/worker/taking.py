"""What a worker does with the job of an episode or a trial: see if an attempt is due, and make it."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple

import structlog

from runstone.engine.errors import NotFound, Unavailable
from runstone.engine.gateway.gateway import Gateway
from runstone.engine.log.database import OUTAGES
from runstone.engine.node import Node
from runstone.engine.running.base_attempt import BaseAttempt
from runstone.engine.running.recorder import J
from runstone.engine.worker.jobs import holder_of
from runstone.engine.worker.roster import Presence
from runstone.engine.worker.suspects import Suspects

RETRY_SECONDS = 1.0
UNREADABLE_RETRY_SECONDS = 30.0

# Writes the worker's line in the roster.
Announce = Callable[[], Awaitable[None]]

logger = structlog.get_logger()


class Post(NamedTuple):
    """Who and where a worker is. `holder` is its id if it takes only its own episodes."""

    id: str
    holder: str | None
    node: Node
    gateway: Gateway
    presence: Presence


class Taker(ABC, Generic[J]):
    """`tasks` has one task for each stream in hand. Each gives None, or in how many seconds to try again.

    `problem` is why it cannot run code, and `tested` is set once that is first known.
    """

    # What a job names, for the process's own log.
    kind: str

    def __init__(self, post: Post) -> None:
        self.tasks: dict[str, asyncio.Task[float | None]] = {}
        self.running: set[BaseAttempt[J]] = set()
        self.problem: str | None = "Its self-test has not ended yet."
        self.tested = asyncio.Event()
        self._post, self._node = post, post.node
        self._suspects = Suspects()
        self._draining = False

    @abstractmethod
    async def _find(self, stream: str) -> tuple[J, str]:
        """Its journal, and the id of the episode that it belongs to."""

    @abstractmethod
    async def _attempt(self, journal: J) -> float | None: ...

    async def handle(self, stream: str) -> float | None:
        """A job for a stream that is in hand here waits for that attempt, and then looks again."""
        while earlier := self.tasks.get(stream):
            await asyncio.wait([earlier])
        task = self.tasks[stream] = asyncio.create_task(self._guarded_attempt(stream))
        task.add_done_callback(lambda _: self.tasks.pop(stream))
        return await asyncio.shield(task)

    def drain(self, seconds: float) -> None:
        self._draining = True
        for attempt in self.running:
            attempt.drain(seconds)

    async def _report(self, problem: str | None, announce: Announce) -> None:
        self.problem = problem
        with contextlib.suppress(*OUTAGES):
            await announce()
        self.tested.set()

    async def _run(self, attempt: BaseAttempt[J]) -> None:
        self.running.add(attempt)
        if self._draining:
            attempt.drain(0)
        try:
            await attempt.run()
        finally:
            self.running.remove(attempt)

    async def _guarded_attempt(self, stream: str) -> float | None:
        structlog.contextvars.bind_contextvars(**{self.kind: stream})
        try:
            journal, episode_id = await self._find(stream)
            if not (await journal.refresh()).needs_worker:
                return None
            if await holder_of(self._node.log.pool, episode_id) != self._post.holder:
                return None
            # Taking over from a live worker would drop its calls in flight, and so draw them again.
            if journal.state.attempt_is_live and await self._post.presence.must_wait_for(
                await journal.latest_worker()
            ):
                return RETRY_SECONDS
            async with self._suspects.admit(journal) as admitted:
                return await self._attempt(journal) if admitted else 0
        except NotFound:
            return None
        except (*OUTAGES, Unavailable) as outage:
            logger.warning("attempt interrupted", problem=str(outage))
        except Exception:
            # No attempt began, so none counts against it. A newer release may be able to read it.
            logger.exception(f"{self.kind} unreadable")
            return UNREADABLE_RETRY_SECONDS
        return RETRY_SECONDS
