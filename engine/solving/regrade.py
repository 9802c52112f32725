"""A regrade: each answer is a copy of the one that a run on an earlier board gave to the same prompt."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from runstone.engine.catalog.assignment import Assignment
from runstone.engine.catalog.matching import Asking, matching_tasks
from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.scoring import tally
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events import wire
from runstone.engine.errors import WrongState
from runstone.engine.node import Node
from runstone.engine.solving.copy import Copy
from runstone.engine.solving.solver import DrawnAnswer


class RegradeCopy(Copy):
    def __init__(self, node: Node, assignment: Assignment, original: str) -> None:
        super().__init__(node.log, node.journals, original)
        self._challenges, self._assignment = node.challenges, assignment
        self._cancelled: events.Cancelled | None = None
        self._version_copied: int | None = None

    async def answer(self, draw: int) -> DrawnAnswer:
        responded, exchange = await super().answer(draw)
        return DrawnAnswer(replace(responded, draw=draw, private=self._assignment.is_private(draw)), exchange)

    async def more_on_record(self) -> bool:
        """There never is. But this is the last chance to learn how the original ended."""
        await self._find_answers()
        original = await (await self._journals.of(self._original)).refresh()
        is_all_copied = not original.landing and self._version_copied in (None, original.version)
        if original.status == "cancelled" and is_all_copied:
            (ending,) = await self._log.read_stream(self._original, types=wire.wire_types(events.Cancelled))
            cancelled = ending.decoded().event
            self._cancelled = cancelled if isinstance(cancelled, events.Cancelled) else None
        return False

    def ending(self, state: EpisodeState, usual: events.Event) -> events.Event:
        """A run that was cancelled stays so, once every answer that it gave has a verdict."""
        if not isinstance(usual, events.Ending):
            return usual
        lost = sum(
            bool(at) and not state.answered_at[draw] and draw not in state.begun
            for draw, at in enumerate(self._answered_at)
        )
        if lost:
            fate = "erased, or too large to keep" if state.spec.has_workspace else "erased"
            return decider.fail(
                state, "erased", f"{lost:,} of its answers were {fate}, and cannot be regraded."
            )
        if tally(state).unjudged > len(self.begun & state.begun.keys()):
            return usual
        if self._cancelled:
            return decider.cancel(state, self._cancelled.by, force=False)
        message = f"The run that it regrades has no answer for {state.unanswered:,} of its draws."
        return replace(usual, message=message) if isinstance(usual, events.Failed) else usual

    async def _original_draws(self, original: EpisodeState) -> Sequence[int | None]:
        self._version_copied = original.version
        earlier, later = original.spec, self._assignment.spec
        try:
            askings = [
                Asking(await self._challenges.suite(spec.challenge), spec.environment.evaluator, spec.runner)
                for spec in (earlier, later)
            ]
        except WrongState:
            # The earlier version's cases were erased meanwhile, so no answer can be placed.
            return [None] * self._assignment.layout.draws
        tasks = await asyncio.to_thread(matching_tasks, *askings)
        assert tasks
        per_repeat = original.layout.tasks
        return [repeat * per_repeat + task for repeat in range(later.repeats) for task in tasks]
