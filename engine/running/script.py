"""What an episode runs, loaded from the versions that it began with."""

from collections.abc import Sequence

from msgspec.structs import replace

from runstone.engine.catalog.challenges import Challenges, Suite
from runstone.engine.catalog.skills import skill_instructions
from runstone.engine.domain.challenge import Case, Definition, Judge
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events import EpisodeSpec
from runstone.engine.domain.generation import Message
from runstone.engine.errors import WrongState
from runstone.engine.judging.step import Evaluator
from runstone.engine.log.store import EventLog


class Script:
    def __init__(self, state: EpisodeState, definition: Definition, suite: Suite, system: str | None) -> None:
        self.spec, self.layout, self.definition = state.spec, state.layout, definition
        self.evaluator = Evaluator(definition, state.spec.environment.evaluator)
        self._tasks = tasks_of(suite, state.spec.runner)
        self._system = () if system is None else (Message("system", system),)

    def cases_of(self, call: int) -> Sequence[Case]:
        return self._tasks[call % len(self._tasks)]

    def case_of(self, call: int, step: int) -> Case:
        return self.cases_of(call)[step - self.layout.steps_of(call).start]

    def is_private(self, call: int) -> bool:
        """A task with a public case shows the model nothing that the case does not show anyone."""
        return all(case.visibility == "private" for case in self.cases_of(call))

    def messages(self, call: int) -> tuple[Message, ...]:
        return (*self._system, *self.evaluator.messages(self.cases_of(call)))


def tasks_of(suite: Suite, runner: str) -> list[list[Case]]:
    return suite.all_tasks if runner == "platform" else suite.public_tasks


async def load_script(log: EventLog, challenges: Challenges, episode_id: str, state: EpisodeState) -> Script:
    spec: EpisodeSpec = state.spec
    suite = await challenges.suite(spec.challenge)
    definition: Definition = suite.challenge
    if spec.rejudges:
        judge: Judge | None = await log.read_content(episode_id, 1, Judge)
        if judge is None:
            raise WrongState("This episode's judge was erased.", code="CONTENT_ERASED")
        definition = replace(definition, judge=judge)
    return Script(state, definition, suite, await skill_instructions(log, spec.skill) if spec.skill else None)
