"""A trial's journal."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from runstone.engine.domain.attempts import require_attempt
from runstone.engine.domain.events import Event, wire
from runstone.engine.domain.events.trial import (
    CallAnswered,
    CallResult,
    HarnessEnded,
    HarnessOutput,
    TokensCounted,
    TrialOpened,
    Turn,
    TurnTaken,
)
from runstone.engine.domain.transcript import RecordedCall
from runstone.engine.domain.trial.rules import admit_to_trial
from runstone.engine.domain.trial.state import TrialState, evolve_trial
from runstone.engine.errors import WrongState
from runstone.engine.log.appending import Head
from runstone.engine.log.store import EventLog
from runstone.engine.running.base_journal import BaseJournal

EVENTS_PER_READ = 200


class TrialJournal(BaseJournal[TrialState]):
    _admit, _evolve = staticmethod(admit_to_trial), staticmethod(evolve_trial)

    def __init__(self, log: EventLog, head: Head, opened: TrialOpened) -> None:
        super().__init__(log, head, TrialState(opened))

    def reported(self, state: TrialState, attempt: int, result: Event) -> Event:
        require_attempt(state, attempt)
        return result

    async def latest_worker(self) -> str:
        return self.state.worker

    async def transcript(self) -> AsyncIterator[Turn | CallResult]:
        """In order. Raises WrongState if any of it was erased."""
        if self.state.turns:
            async for content in self._contents({TurnTaken: Turn, CallAnswered: CallResult}):
                yield content

    async def relayed_calls(self) -> AsyncIterator[RecordedCall]:
        """A harness's, in order. Raises WrongState if any was erased."""
        async for content in self._contents({TurnTaken: Turn, TokensCounted: RecordedCall}):
            is_turn = isinstance(content, Turn)
            yield replace(content.relayed, reply=content.reply) if is_turn else content

    async def harness_ending(self, version: int) -> tuple[HarnessEnded, HarnessOutput | None]:
        (row,) = (await self._log.read_versions(self.id, [version])).values()
        ended = row.decoded().event
        assert isinstance(ended, HarnessEnded)
        return ended, row.content_as(HarnessOutput)

    async def _contents(self, shapes: dict[type[Event], type]) -> AsyncIterator[Any]:
        after, types = 0, wire.wire_types(*shapes)
        read = partial(self._log.read_stream, self.id, limit=EVENTS_PER_READ, types=types, content=True)
        while page := await self._log.outages.outlast(partial(read, after=after)):
            for row in page:
                if (content := row.content_as(shapes[type(row.decoded().event)])) is None:
                    raise WrongState("Part of the trial's transcript was erased.", code="CONTENT_ERASED")
                yield content
            after = page[-1].version
