"""A worker's part in episodes: it keeps a sandbox open for them, and makes attempts at them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from functools import partial

import structlog

from runstone.engine.background import in_background, keep_running
from runstone.engine.catalog.assignment import load_assignment
from runstone.engine.domain import events
from runstone.engine.domain.attempts import Superseded
from runstone.engine.domain.environment import environments_with
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.causes import Holdup
from runstone.engine.errors import Unavailable, WrongState
from runstone.engine.log.database import OUTAGES
from runstone.engine.running.attempt import Attempt
from runstone.engine.running.instruments import Executor
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.engine.worker import holdups, roster, taking
from runstone.engine.worker.dispatch import Dispatcher
from runstone.engine.worker.taking import Announce, Post, Taker
from runstone.sandbox.packages.wheel import PackagesUnavailable
from runstone.sandbox.python.pool import Sandbox, open_sandbox
from runstone.sandbox.python.profile import Runtime, SandboxUnavailable

SANDBOX_RETRY_SECONDS = 10

_GETTING_PACKAGES = Holdup("busy", "A worker is fetching the challenge's packages and making their image.")

logger = structlog.get_logger()


class EpisodeTaker(Taker[Journal]):
    kind = "episode"

    def __init__(self, post: Post) -> None:
        super().__init__(post)
        self._sandbox: Sandbox | None = None

    @property
    def runtime(self) -> Runtime | None:
        return self._sandbox.runtime if self._sandbox and not self.problem else None

    async def keep_sandbox(self, dispatchers: Sequence[Dispatcher], announce: Announce) -> None:
        settings = self._node.settings.sandbox
        while settings.enabled:
            try:
                async with open_sandbox(settings, installation=self._node.installation) as self._sandbox:
                    logger.info("sandbox ready", sandbox=self._sandbox.description)
                    for dispatcher in dispatchers:
                        dispatcher.accept(environments_with(self._sandbox.runtime))
                    await self._report(None, announce)
                    while True:
                        await asyncio.sleep(roster.ANNOUNCE_SECONDS)
                        self.problem = (
                            None if await self._sandbox.healthy() else "Its sandbox stopped answering."
                        )
            except SandboxUnavailable as problem:
                if str(problem) != self.problem:
                    logger.warning("no sandbox", problem=str(problem))
                await self._report(str(problem), announce)
                await asyncio.sleep(SANDBOX_RETRY_SECONDS)
            finally:
                self._sandbox = None
                self.tested.set()
        await self._report("Its sandbox is switched off in its runstone.toml.", announce)

    async def _find(self, stream: str) -> tuple[Journal, str]:
        return await self._node.journals.of(stream), stream

    async def _attempt(self, journal: Journal) -> float | None:
        needed = journal.state.spec.environment.runtime
        sandbox = self._sandbox if needed else None
        if self._draining or (needed and (self.problem or not sandbox or sandbox.runtime != needed)):
            return taking.RETRY_SECONDS
        lacking = await _lack_of_packages(sandbox, journal) if sandbox else None
        # No other worker can take a command's own episode, so that one fails where the rest wait.
        if lacking and (lacking is _GETTING_PACKAGES or not self._post.holder):
            await holdups.note(self._node.log.pool, {journal.id: lacking})
            return 0 if lacking is _GETTING_PACKAGES else taking.RETRY_SECONDS
        started, _ = await journal.decide(lambda state: decider.start_attempt(state, self._post.id))
        if not isinstance(started, events.AttemptStarted):
            return None
        if lacking:
            why = lacking.message
            await journal.decide(lambda state: decider.give_up(state, started.attempt, "worker_failure", why))
            return None
        logger.info("attempt started", attempt=started.attempt)
        try:
            async with (
                in_background(follow=partial(journal.follow, self._node.feed)),
                _executor(sandbox, journal) as executor,
            ):
                with contextlib.suppress(Superseded):
                    await self._run_episode(journal, started.attempt, executor)
        except (*OUTAGES, Unavailable) as outage:
            logger.warning("attempt interrupted", problem=str(outage))
            await keep_running("release", partial(_release, journal, started.attempt))
            await asyncio.sleep(taking.RETRY_SECONDS)
        except Exception:
            # Not released, so that a bug which recurs ends the episode as a crash would.
            logger.exception("attempt failed")
            return taking.RETRY_SECONDS
        state = journal.state
        logger.info("attempt ended", attempt=started.attempt, status=state.status)
        return 0 if state.needs_worker and not state.attempt_is_live else None

    async def _run_episode(self, journal: Journal, number: int, executor: Executor | None) -> None:
        node = self._node
        try:
            assignment = await load_assignment(node.log, node.challenges, journal.id, journal.state)
        except WrongState as erased:
            message = erased.message
            await journal.decide(lambda state: decider.give_up(state, number, "worker_failure", message))
            return
        attempt = Attempt(node, assignment, Recorder(journal, number), self._post.gateway, executor)
        try:
            await self._run(attempt)
        except SandboxUnavailable as problem:
            self.problem = str(problem)
            await _release(journal, number)


async def _lack_of_packages(sandbox: Sandbox, journal: Journal) -> Holdup | None:
    """It waits only briefly, so that the episode holds no place here and another worker may take it."""
    try:
        if wheels := journal.state.spec.environment.packages:
            await asyncio.wait_for(sandbox.packages.stock(wheels), roster.ANNOUNCE_SECONDS)
    except TimeoutError:
        return _GETTING_PACKAGES
    except PackagesUnavailable as problem:
        return Holdup("no_environment", f"A worker cannot get the challenge's packages. {problem}")
    return None


@contextlib.asynccontextmanager
async def _executor(sandbox: Sandbox | None, journal: Journal) -> AsyncIterator[Executor | None]:
    if sandbox is None:
        yield None
        return
    async with sandbox.session(journal.id, journal.state.spec.environment.packages) as session:
        session.prewarm(journal.state.layout.steps - journal.state.settled)
        yield Executor(sandbox, session)


async def _release(journal: Journal, attempt: int) -> None:
    """Hands the episode back, and clears it of blame for this attempt's end."""
    with contextlib.suppress(Superseded):
        await journal.decide(lambda state: decider.release(state, attempt))
