"""A worker's part in trials: it keeps an engine open for them, and makes an attempt at each that it takes."""

import asyncio
import contextlib
from functools import partial

import structlog

from runstone.engine.background import every, in_background, keep_running
from runstone.engine.catalog.assignment import Assignment, load_assignment
from runstone.engine.domain.attempts import Superseded
from runstone.engine.domain.availability import WorkspaceOffer
from runstone.engine.domain.events.trial import TrialPaused, TrialReleased, TrialTaken
from runstone.engine.domain.trial import rules
from runstone.engine.errors import Unavailable, WrongState
from runstone.engine.log.database import OUTAGES
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.trial_journal import TrialJournal
from runstone.engine.trials.attempt import Equipment, TrialAttempt
from runstone.engine.trials.images import SHARE_EVERY_SECONDS, PinnedImages
from runstone.engine.worker import roster, taking
from runstone.engine.worker.taking import Announce, Post, Taker
from runstone.sandbox.workspace.provider import Workspaces, open_workspaces
from runstone.sandbox.workspace.results import WorkspaceLost, WorkspaceUnavailable

ENGINE_RETRY_SECONDS = 10
# A trial mostly waits for its model, so many can share a core.
TRIALS_FOR_A_CORE = 4
# The rest of an engine's memory is left to its host, and to the Python sandbox.
SHARE_OF_MEMORY = 0.75

logger = structlog.get_logger()


class TrialTaker(Taker[TrialJournal]):
    kind = "trial"

    def __init__(self, post: Post) -> None:
        super().__init__(post)
        self._equipment: Equipment | None = None

    def offer(self) -> WorkspaceOffer | None:
        if self.problem or not self._equipment:
            return None
        settings, workspaces = self._node.settings, self._equipment.workspaces
        return WorkspaceOffer(
            engine=workspaces.engine_id,
            places=settings.worker.trials or TRIALS_FOR_A_CORE * workspaces.cpus,
            memory_mb=int(workspaces.memory_mb * SHARE_OF_MEMORY),
            network=settings.workspace.network,
        )

    async def keep_engine(self, announce: Announce) -> None:
        node = self._node
        while node.settings.has_workspaces:
            try:
                async with open_workspaces(node.settings.workspace, installation=node.installation) as opened:
                    images = PinnedImages(node, opened)
                    self._equipment = Equipment(node, self._post.gateway, opened, images)
                    await self._report(None, announce)
                    async with in_background(images=every(SHARE_EVERY_SECONDS, images.share)):
                        while True:
                            await asyncio.sleep(roster.ANNOUNCE_SECONDS)
                            await self._check(opened)
            except WorkspaceUnavailable as problem:
                await self._report(str(problem), announce)
                await asyncio.sleep(ENGINE_RETRY_SECONDS)
            finally:
                self._equipment = None
                self.tested.set()
        await self._report("Workspaces are switched off in its runstone.toml.", announce)

    async def _check(self, workspaces: Workspaces) -> bool:
        self.problem = None if await workspaces.healthy() else "Its Docker engine stopped answering."
        return self.problem is None

    async def _find(self, stream: str) -> tuple[TrialJournal, str]:
        journal = await self._node.journals.trial(stream)
        return journal, journal.state.opened.episode

    async def _attempt(self, journal: TrialJournal) -> float | None:
        if self._draining or self.problem or not (equipment := self._equipment):
            return taking.RETRY_SECONDS
        episode = await self._node.journals.of(journal.state.opened.episode)
        await episode.refresh()
        taken, _ = await journal.decide(
            lambda state: rules.take(state, self._post.id, rules.order_of(episode.state, state))
        )
        if not isinstance(taken, TrialTaken):
            return None
        recorder, broken, delay = Recorder(journal, taken.attempt), False, 0.0
        follow = {
            "trial": partial(journal.follow, self._node.feed),
            "episode": partial(episode.follow, self._node.feed),
        }
        try:
            async with in_background(**follow):
                await self._run_trial(equipment, episode, recorder)
        except Superseded:
            return None
        except WorkspaceLost as lost:
            logger.warning("workspace lost", problem=str(lost))
            broken = await self._check(equipment.workspaces)
        except (*OUTAGES, Unavailable) as outage:
            logger.warning("attempt interrupted", problem=str(outage))
            delay = taking.RETRY_SECONDS
        except Exception:
            logger.exception("attempt failed")
            broken, delay = True, taking.RETRY_SECONDS
        await keep_running("release", partial(_release, recorder, broken))
        return delay if journal.state.needs_worker else None

    async def _run_trial(
        self, equipment: Equipment, episode: Journal, recorder: Recorder[TrialJournal]
    ) -> None:
        try:
            assignment = await load_assignment(
                self._node.log, self._node.challenges, episode.id, episode.state
            )
        except WrongState as erased:
            recorder.record(TrialPaused(recorder.journal.state.private, "content_erased"), erased.message)
            await recorder.durable()
        else:
            await self._run(_kind_of_attempt(assignment)(equipment, episode, assignment, recorder))


def _kind_of_attempt(assignment: Assignment) -> type[TrialAttempt]:
    if not assignment.spec.harness:
        return TrialAttempt
    # It brings the gateway's web server, which no other work should wait for.
    from runstone.engine.trials.harness.attempt import HarnessAttempt

    return HarnessAttempt


async def _release(recorder: Recorder[TrialJournal], broken: bool) -> None:
    """Hands the trial back, unless this attempt has ended it or another has taken over."""
    journal, attempt = recorder.journal, recorder.attempt
    if journal.state.attempt_is_live:
        with contextlib.suppress(Superseded):
            await journal.decide(lambda state: TrialReleased(state.private, attempt, broken))
