"""A rejudging: each answer is a copy of the one that the original episode recorded."""

from collections.abc import Sequence

from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events.content import Exchange
from runstone.engine.halting import Halt
from runstone.engine.log.store import EventLog, StoredEvent
from runstone.engine.running.journal import ANSWERS_PER_READ
from runstone.engine.running.journals import Journals
from runstone.engine.solving.solver import DrawnAnswer, Solver, Unanswerable


class Copy(Solver):
    lanes = 1

    def __init__(self, log: EventLog, journals: Journals, original: str) -> None:
        super().__init__(Halt())
        self._log, self._journals, self._original = log, journals, original
        self._answered_at: Sequence[int] = ()
        self._read: dict[int, StoredEvent] = {}
        # Draws whose trials the original began and did not finish.
        self.begun: set[int] = set()

    async def _find_answers(self) -> None:
        if not self._answered_at:
            original = await (await self._journals.of(self._original)).refresh()
            draws = await self._original_draws(original)
            self._answered_at = [0 if each is None else original.answered_at[each] for each in draws]
            self.begun = {draw for draw, each in enumerate(draws) if each in original.begun}

    async def answer(self, draw: int) -> DrawnAnswer:
        await self._find_answers()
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
            raise Unanswerable("content_erased", "The recorded answer was erased.")
        return DrawnAnswer(replace(responded, claim=None, copied=True), exchange)

    async def _original_draws(self, original: EpisodeState) -> Sequence[int | None]:
        """For each draw, the original's that asked the same."""
        return range(original.layout.draws)
