"""A worker: takes episodes from the queue, runs an attempt at each, and hands them back when it drains."""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator
from functools import partial
from typing import Literal

import structlog

from runstone.engine.background import every, in_background, keep_running
from runstone.engine.catalog.assignment import load_assignment
from runstone.engine.domain import events
from runstone.engine.domain.environment import environments_with
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.rules import Superseded
from runstone.engine.domain.events import wire
from runstone.engine.errors import NotFound, Unavailable, WrongState
from runstone.engine.gateway.channel import Gateway
from runstone.engine.log.database import OUTAGES
from runstone.engine.node import Node
from runstone.engine.providers.client import ModelClient
from runstone.engine.running.attempt import Attempt
from runstone.engine.running.instruments import Executor
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.engine.worker import holds, holdups, roster
from runstone.engine.worker.dispatch import LANES, Dispatcher, holder_of
from runstone.engine.worker.suspects import Suspects
from runstone.sandbox.python.pool import Sandbox, open_sandbox
from runstone.sandbox.python.profile import SandboxUnavailable

RETRY_SECONDS = 1.0
UNREADABLE_RETRY_SECONDS = 30.0
SANDBOX_RETRY_SECONDS = 10

# Whose episodes a worker takes. A command's takes its own, or none if it is there only to test its sandbox.
Takes = Literal["anyones", "its_own", "none"]

logger = structlog.get_logger()


class Worker:
    """`tested` is set once the sandbox's self-test has ended. `holder` is its id if it takes only its own."""

    def __init__(self, node: Node, models: ModelClient, takes: Takes) -> None:
        self.id = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self.holder = self.id if takes == "its_own" else None
        self.tested = asyncio.Event()
        self._presence = roster.Presence(node, self.id, private=takes != "anyones")
        self._node, self._gateway = node, Gateway(models, node.log, node.settings.limits)
        self._sandbox: Sandbox | None = None
        self._problem: str | None = "Its self-test has not ended yet."
        self._attempts: dict[str, asyncio.Task[float | None]] = {}
        self._running: set[Attempt] = set()
        self._suspects = Suspects()
        self._draining = False
        lanes = {"anyones": LANES, "its_own": (self.id,), "none": ()}[takes]
        self._dispatchers = [Dispatcher(node.url, lane, node.settings.worker, self._handle) for lane in lanes]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.holder:
            # To other homes, the holder of an episode is dead unless it is in the roster.
            await self._announce()
        async with in_background(
            sandbox=self._keep_sandbox,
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
        self._draining, seconds = True, self._node.settings.worker.drain_seconds
        for dispatcher in self._dispatchers:
            dispatcher.stop()
        for attempt in self._running:
            attempt.drain(seconds)
        if self._attempts:
            logger.info("draining", episodes=len(self._attempts), seconds=seconds)
        tasks = [*taking, *self._attempts.values()]
        late = (await asyncio.wait(tasks, timeout=seconds + 2))[1] if tasks else set()
        for task in late:
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)

    async def _keep_sandbox(self) -> None:
        settings = self._node.settings.sandbox
        while settings.enabled:
            try:
                async with open_sandbox(settings, installation=self._node.installation) as self._sandbox:
                    logger.info("sandbox ready", sandbox=self._sandbox.description)
                    for dispatcher in self._dispatchers:
                        dispatcher.accept(environments_with(self._sandbox.runtime))
                    await self._report(None)
                    while True:
                        await asyncio.sleep(roster.ANNOUNCE_SECONDS)
                        self._problem = (
                            None if await self._sandbox.healthy() else "Its sandbox stopped answering."
                        )
            except SandboxUnavailable as problem:
                if str(problem) != self._problem:
                    logger.warning("no sandbox", problem=str(problem))
                await self._report(str(problem))
                await asyncio.sleep(SANDBOX_RETRY_SECONDS)
            finally:
                self._sandbox = None
                self.tested.set()
        await self._report("Its sandbox is switched off in its runstone.toml.")

    async def _report(self, problem: str | None) -> None:
        self._problem = problem
        with contextlib.suppress(*OUTAGES):
            await self._announce()
        self.tested.set()

    async def _announce(self) -> None:
        runtime = self._sandbox.runtime if self._sandbox and not self._problem else None
        await self._presence.announce(runtime, self._problem, len(self._attempts))

    async def _note_holdups(self) -> None:
        if held_up := {each.episode_id: holdup for each in self._running if (holdup := each.holdup())}:
            await holdups.note(self._node.log.pool, held_up)

    async def _handle(self, episode_id: str) -> float | None:
        """A job for an episode that is running here waits for that attempt, and then looks again."""
        while earlier := self._attempts.get(episode_id):
            await asyncio.wait([earlier])
        attempt = self._attempts[episode_id] = asyncio.create_task(self._guarded_attempt(episode_id))
        attempt.add_done_callback(lambda _: self._attempts.pop(episode_id))
        return await asyncio.shield(attempt)

    async def _guarded_attempt(self, episode_id: str) -> float | None:
        structlog.contextvars.bind_contextvars(episode=episode_id)
        try:
            journal = await self._node.journals.of(episode_id)
            if not (await journal.refresh()).needs_worker:
                return None
            if await holder_of(self._node.log.pool, episode_id) != self.holder:
                return None
            # Taking over from a live worker would drop its calls in flight, and so draw them again.
            if journal.state.attempt_is_live and await self._runs_elsewhere(episode_id):
                return RETRY_SECONDS
            async with self._suspects.admit(journal) as admitted:
                return await self._attempt(journal) if admitted else 0
        except NotFound:
            return None
        except (*OUTAGES, Unavailable) as outage:
            logger.warning("attempt interrupted", problem=str(outage))
        except Exception:
            # No attempt began, so none counts against it. A newer release may be able to read it.
            logger.exception("episode unreadable")
            return UNREADABLE_RETRY_SECONDS
        return RETRY_SECONDS

    async def _runs_elsewhere(self, episode_id: str) -> bool:
        starts = await self._node.log.read_stream(episode_id, types=wire.wire_types(events.AttemptStarted))
        latest = starts[-1].decoded().event
        return isinstance(latest, events.AttemptStarted) and await self._presence.must_wait_for(latest.worker)

    async def _attempt(self, journal: Journal) -> float | None:
        needed = journal.state.spec.environment.runtime
        sandbox = self._sandbox if needed else None
        if self._draining or (needed and (self._problem or not sandbox or sandbox.runtime != needed)):
            return RETRY_SECONDS
        started, _ = await journal.decide(lambda state: decider.start_attempt(state, self.id))
        if not isinstance(started, events.AttemptStarted):
            return None
        logger.info("attempt started", attempt=started.attempt)
        try:
            async with (
                in_background(follow=partial(self._follow, journal)),
                _executor(sandbox, journal) as executor,
            ):
                with contextlib.suppress(Superseded):
                    await self._run(journal, started.attempt, executor)
        except (*OUTAGES, Unavailable) as outage:
            logger.warning("attempt interrupted", problem=str(outage))
            await keep_running("release", partial(_release, journal, started.attempt))
            await asyncio.sleep(RETRY_SECONDS)
        except Exception:
            # Not released, so that a bug which recurs ends the episode as a crash would.
            logger.exception("attempt failed")
            return RETRY_SECONDS
        state = journal.state
        logger.info("attempt ended", attempt=started.attempt, status=state.status)
        return 0 if state.needs_worker and not state.attempt_is_live else None

    async def _run(self, journal: Journal, number: int, executor: Executor | None) -> None:
        node = self._node
        try:
            assignment = await load_assignment(node.log, node.challenges, journal.id, journal.state)
        except WrongState as erased:
            message = erased.message
            await journal.decide(lambda state: decider.give_up(state, number, "worker_failure", message))
            return
        attempt = Attempt(node, assignment, Recorder(journal, number), self._gateway, executor)
        self._running.add(attempt)
        if self._draining:
            attempt.drain(0)
        try:
            await attempt.run()
        except SandboxUnavailable as problem:
            self._problem = str(problem)
            await _release(journal, number)
        finally:
            self._running.remove(attempt)

    async def _follow(self, journal: Journal) -> None:
        """Brings in what other processes append: a cancel, a takeover, a runner's answer."""
        with self._node.feed.watch(journal.id) as watch:
            while await watch.until(lambda: watch.version > journal.state.version):
                # Most often this is the notice of our own commit, ahead of its reply.
                if not await journal.changed.until(lambda: journal.state.version >= watch.version, 0.005):
                    await journal.refresh()


@contextlib.asynccontextmanager
async def _executor(sandbox: Sandbox | None, journal: Journal) -> AsyncIterator[Executor | None]:
    if sandbox is None:
        yield None
        return
    async with sandbox.session(journal.id) as session:
        session.prewarm(journal.state.layout.steps - journal.state.settled)
        yield Executor(sandbox, session)


async def _release(journal: Journal, attempt: int) -> None:
    """Hands the episode back, and clears it of blame for this attempt's end."""
    with contextlib.suppress(Superseded):
        await journal.decide(lambda state: decider.release(state, attempt))


@contextlib.asynccontextmanager
async def run_worker(node: Node, takes: Takes = "anyones") -> AsyncIterator[Worker]:
    async with ModelClient(node.settings.providers) as models:
        worker = Worker(node, models, takes)
        with holds.showing_life(node.home, worker.id) if worker.holder else contextlib.nullcontext():
            async with worker.running():
                yield worker
