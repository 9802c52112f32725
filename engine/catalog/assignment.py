"""What one episode is to do, loaded from the versions that it began with."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from runstone.engine.catalog.challenges import ChallengeCatalog, Suite
from runstone.engine.catalog.skills import skill_instructions
from runstone.engine.domain import events
from runstone.engine.domain.challenge import Case, Definition, Judge
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.generation import Message, ModelRequest, Reply
from runstone.engine.domain.subset import Places, tasks_at
from runstone.engine.errors import WrongState
from runstone.engine.judging.step import Evaluator
from runstone.engine.log.store import EventLog


class Assignment:
    def __init__(
        self, state: EpisodeState, evaluator: Evaluator, tasks: list[list[Case]], skill: str | None
    ) -> None:
        self.spec, self.layout, self.evaluator = state.spec, state.layout, evaluator
        self._tasks = tasks
        self._system = () if skill is None else (Message("system", skill),)

    def cases_of(self, draw: int) -> Sequence[Case]:
        return self._tasks[draw % len(self._tasks)]

    def case_of(self, draw: int, step: int) -> Case:
        return self.cases_of(draw)[step - self.layout.steps_of(draw).start]

    def is_private(self, draw: int) -> bool:
        return is_private_task(self.cases_of(draw))

    def request(self, draw: int) -> ModelRequest:
        cases = self.cases_of(draw)
        messages = (*self._system, *self.evaluator.messages(cases))
        return ModelRequest(messages, self.spec.settings, tools=cases[0].tools)

    def exchange(self, draw: int, reply: Reply) -> Exchange:
        return Exchange.of(self.evaluator.messages(self.cases_of(draw)), reply)


def is_private_task(cases: Sequence[Case]) -> bool:
    """A task with a public case shows the model nothing that the case does not show anyone."""
    return all(case.visibility == "private" for case in cases)


def tasks_of(suite: Suite, runner: events.RunnerKind) -> list[list[Case]]:
    return suite.all_tasks if runner == "platform" else suite.public_tasks


async def creation_of(log: EventLog, episode_id: str) -> events.Created:
    created = (await log.read_versions(episode_id, [1], content=False))[1].decoded().event
    assert isinstance(created, events.Created)
    return created


async def load_tasks(
    log: EventLog, suite: Suite, episode_id: str, spec: events.EpisodeSpec
) -> list[list[Case]]:
    """One repeat of the episode, which may be a subset."""
    if (subset := spec.subset) is None:
        return tasks_of(suite, spec.runner)
    private: tuple[int, ...] | None = ()
    if subset.private_cases:
        private = await log.read_content(subset.listed_in or episode_id, 1, tuple[int, ...])
    if private is None:
        raise WrongState("This subset's list of cases was erased.", code="CONTENT_ERASED")
    places = Places((await creation_of(log, episode_id)).public_places, private)
    return await asyncio.to_thread(lambda: tasks_at(suite.challenge, suite.ordinals, places))


async def load_evaluator(log: EventLog, suite: Suite, episode_id: str, spec: events.EpisodeSpec) -> Evaluator:
    definition: Definition = suite.challenge
    if spec.has_own_judge:
        judge: Judge | None = await log.read_content(episode_id, 1, Judge)
        if judge is None:
            raise WrongState("This episode's judge was erased.", code="CONTENT_ERASED")
        definition = replace(definition, judge=judge)
    return Evaluator(definition, spec.environment.evaluator)


async def load_assignment(
    log: EventLog, challenges: ChallengeCatalog, episode_id: str, state: EpisodeState
) -> Assignment:
    spec = state.spec
    suite = await challenges.suite(spec.challenge)
    skill = await skill_instructions(log, spec.skill) if spec.skill else None
    tasks = await load_tasks(log, suite, episode_id, spec)
    return Assignment(state, await load_evaluator(log, suite, episode_id, spec), tasks, skill)
