"""A rejudging or regrade of an agent's run: the files or the answer that each trial left are judged again."""

import asyncio

from msgspec.structs import replace

from runstone.engine.catalog.assignment import Assignment
from runstone.engine.domain import events
from runstone.engine.domain.episode.causes import cause
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.generation import Usage
from runstone.engine.gateway.channel import Channel
from runstone.engine.node import Node
from runstone.engine.running.journal import Journal
from runstone.engine.running.recorder import Recorder
from runstone.engine.solving.copy import Copy
from runstone.engine.solving.solver import DrawnAnswer, Unanswerable
from runstone.engine.solving.trials import Trials

# No later try could grade such a trial.
_CANNOT_MOVE = ("content_erased", "files_not_kept", "network_refused")


class TrialCopy(Trials):
    def __init__(
        self, node: Node, assignment: Assignment, recorder: Recorder[Journal], channel: Channel, copy: Copy
    ) -> None:
        super().__init__(node, assignment, recorder, channel)
        self._copy, self._reading = copy, asyncio.Lock()

    async def answer(self, draw: int) -> DrawnAnswer:
        responded, exchange = await self._original_answer(draw)
        if not self._assignment.spec.has_workspace:
            return DrawnAnswer(responded, exchange)
        assert responded.trial
        work = await self._node.journals.trial(responded.trial.worked_in)
        if not (await work.refresh()).has_all_files:
            raise Unanswerable("files_not_kept", cause("files_not_kept", 1).message)
        try:
            trial = await self._graded(draw, regrades=work.id)
        except Unanswerable as failure:
            if failure.code not in _CANNOT_MOVE:
                self._count_as_begun(draw, failure)
            raise
        assert trial.state.images
        cited = replace(responded.trial, hash=trial.head.hash.hex(), images=trial.state.images)
        return DrawnAnswer(replace(responded, trial=cited), replace(exchange, reward=trial.state.reward))

    async def more_on_record(self) -> bool:
        return await self._copy.more_on_record()

    def ending(self, state: EpisodeState, usual: events.Event) -> events.Event:
        return self._copy.ending(state, usual)

    async def _original_answer(self, draw: int) -> DrawnAnswer:
        try:
            async with self._reading:
                return await self._copy.answer(draw)
        except Unanswerable as failure:
            if draw in self._copy.begun:
                self._count_as_begun(draw, failure)
            raise

    def _count_as_begun(self, draw: int, failure: Unanswerable) -> None:
        """It was a draw on the old board, and leaving it behind could lift the entry."""
        failure.evidence = events.TrialAdvanced(draw, self._assignment.is_private(draw), 0, Usage())
