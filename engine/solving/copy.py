"""A rejudging: each answer is a copy of the one that the original episode recorded."""

from collections.abc import Sequence

from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events.content import Exchange
from runstone.engine.halting import Halt
from runstone.engine.log.store import EventLog, StoredEvent
from runstone.engine.running.journals import Journals
from runstone.engine.solving.solver import Answer, Solver, Unanswerable

ANSWERS_PER_READ = 100


class Copy(Solver):
    lanes = 1

    def __init__(self, log: EventLog, journals: Journals, original: str) -> None:
        super().__init__(Halt())
        self._log, self._journals, self._original = log, journals, original
        self._answered_at: Sequence[int] = ()
        self._read: dict[int, StoredEvent] = {}
        self._erased = 0

    async def answer(self, draw: int) -> Answer:
        if not self._answered_at:
            original = await self._journals.of(self._original)
            self._answered_at = await self._find_answers(await original.refresh())
        answered_at = self._answered_at
        if not (version := answered_at[draw]):
            raise Unanswerable("no_answer", f"{self._original} has no answer here.")
        if version not in self._read:
            self._read = await self._log.read_versions(
                self._original, answered_at[draw : draw + ANSWERS_PER_READ]
            )
        responded, exchange = self._read[version].decoded().event, self._read[version].content_as(Exchange)
        assert isinstance(responded, events.ModelResponded)
        if exchange is None:
            self._erased += 1
            raise Unanswerable("content_erased", "The recorded answer was erased.")
        return Answer(replace(responded, claim=None, copied=True), exchange)

    async def _find_answers(self, original: EpisodeState) -> Sequence[int]:
        """For each draw, the version of the original's stream that holds its answer, or 0."""
        return original.answered_at[:]
