"""A worker: takes episodes and trials from the queue, and hands them back when it drains."""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import structlog

from runstone.engine.background import every, in_background, keep_running
from runstone.engine.domain.environment import environments_with
from runstone.engine.gateway.gateway import Gateway
from runstone.engine.log.database import OUTAGES
from runstone.engine.node import Node
from runstone.engine.providers.client import ModelClient
from runstone.engine.running.base_attempt import BaseAttempt
from runstone.engine.worker import holds, holdups, roster
from runstone.engine.worker.dispatch import Dispatcher
from runstone.engine.worker.episodes import EpisodeTaker
from runstone.engine.worker.jobs import LANES, Takes
from runstone.engine.worker.taking import Post
from runstone.engine.worker.trial_dispatch import SHARED_LANE, TrialDispatcher
from runstone.engine.worker.trials import TrialTaker

logger = structlog.get_logger()


class Worker:
    """`holder` is its id if it takes only its own episodes."""

    def __init__(self, node: Node, models: ModelClient, takes: Takes) -> None:
        self.id = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self.holder = self.id if takes == "its_own" else None
        self._node, self._presence = node, roster.Presence(node, self.id, private=takes != "anyones")
        post = Post(
            self.id, self.holder, node, Gateway(models, node.log, node.settings.limits), self._presence
        )
        self._episodes, self._trials = EpisodeTaker(post), TrialTaker(post)
        # Set once the Python sandbox's self-test has ended, and once Docker has been tried for workspaces.
        self.tested, self.engine_tested = self._episodes.tested, self._trials.tested
        url, settings = node.url, node.settings.worker
        lanes = {"anyones": LANES, "its_own": (self.id,), "none": ()}[takes]
        self._dispatchers = [Dispatcher(url, lane, settings, self._episodes.handle) for lane in lanes]
        if lanes and node.settings.has_workspaces:
            lane = self.holder or SHARED_LANE
            self._dispatchers.append(
                TrialDispatcher(url, lane, settings, self._trials.handle, self._trials.offer)
            )

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.holder:
            # To other homes, the holder of an episode is dead unless it is in the roster.
            await self._announce()
        async with in_background(
            sandbox=partial(self._episodes.keep_sandbox, self._dispatchers, self._announce),
            workspaces=partial(self._trials.keep_engine, self._announce),
            roster=every(self._presence.every_seconds, self._announce),
            holdups=every(roster.ANNOUNCE_SECONDS, self._note_holdups),
        ):
            for dispatcher in self._dispatchers:
                dispatcher.accept(environments_with(None))
            taking = [
                asyncio.create_task(keep_running("dispatch", dispatcher.run))
                for dispatcher in self._dispatchers
            ]
            try:
                yield
            finally:
                await self._drain(taking)
        if self.holder:
            await holds.let_go(self._node, self.id)
        with contextlib.suppress(*OUTAGES):
            await self._presence.withdraw()

    async def _drain(self, taking: list[asyncio.Task[None]]) -> None:
        seconds, episodes, trials = self._node.settings.worker.drain_seconds, self._episodes, self._trials
        for dispatcher in self._dispatchers:
            dispatcher.stop()
        episodes.drain(seconds)
        trials.drain(seconds)
        if episodes.tasks or trials.tasks:
            logger.info("draining", episodes=len(episodes.tasks), trials=len(trials.tasks), seconds=seconds)
        tasks = [*taking, *episodes.tasks.values(), *trials.tasks.values()]
        late = (await asyncio.wait(tasks, timeout=seconds + 2))[1] if tasks else set()
        for task in late:
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)

    async def _announce(self) -> None:
        episodes, trials = self._episodes, self._trials
        await self._presence.announce(
            episodes.runtime, episodes.problem, len(episodes.tasks), trials.offer(), trials.problem
        )

    async def _note_holdups(self) -> None:
        running: list[BaseAttempt[Any]] = [*self._episodes.running, *self._trials.running]
        if held_up := {each.episode_id: holdup for each in running if (holdup := each.holdup())}:
            await holdups.note(self._node.log.pool, held_up)


@contextlib.asynccontextmanager
async def run_worker(node: Node, takes: Takes = "anyones") -> AsyncIterator[Worker]:
    async with ModelClient(node.settings.providers) as models:
        worker = Worker(node, models, takes)
        with holds.showing_life(node.home, worker.id) if worker.holder else contextlib.nullcontext():
            async with worker.running():
                yield worker
