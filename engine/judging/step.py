"""The one way in to judging, for the runner, a replay, the API and `challenge check`."""

from collections.abc import Sequence
from typing import Protocol

from runstone.engine.domain.challenge import Case, Definition
from runstone.engine.domain.generation import Message, Reply
from runstone.engine.domain.verdict import Reward, Verdict
from runstone.engine.judging import evaluator
from runstone.engine.judging.aside import here_or_aside
from runstone.engine.judging.candidate import Candidate
from runstone.engine.judging.instruments import Instruments
from runstone.engine.judging.versions import evaluator_version
from runstone.sandbox.python.profile import Execution, Outcome


class _Rules(Protocol):
    """The module that holds one version's rules."""

    def can_judge(self, definition: Definition, cases: Sequence[Case]) -> bool: ...
    def task_messages(self, definition: Definition, cases: Sequence[Case]) -> tuple[Message, ...]: ...
    def read_reply(self, definition: Definition, reply: Reply, cases: Sequence[Case]) -> Candidate: ...
    def execution_for(self, definition: Definition, case: Case, candidate: Candidate) -> Execution | None: ...
    async def judge_step(
        self, definition: Definition, case: Case, candidate: Candidate, instruments: Instruments
    ) -> tuple[Verdict, Outcome | None]: ...


class Evaluator:
    """One challenge's judging under one evaluator version: what is asked, what is read, and the verdict."""

    def __init__(self, definition: Definition, version: str | None = None) -> None:
        """With no version, the judge's newest rules."""
        # Less its cases, which would otherwise travel to a side process.
        fields = {name: getattr(definition, name) for name in Definition.__struct_fields__}
        self.definition = Definition(**fields)
        self.version = version or evaluator_version(definition.judge.type_name())
        self._rules = _rules_of(self.version)

    @property
    def judge_model(self) -> str | None:
        """The model that this judge calls, if it calls one."""
        return self.definition.judge.judge_model

    @property
    def checks_in_process(self) -> bool:
        """Whether a check shares a process with the program, which could then tamper with it."""
        judge = self.definition.judge
        return judge.reads_check if self.version == "1" else judge.checks_in_process

    def can_judge(self, cases: Sequence[Case]) -> bool:
        """False where the challenge uses something that came after this version."""
        return self._rules.can_judge(self.definition, cases)

    def messages(self, cases: Sequence[Case]) -> tuple[Message, ...]:
        """What the model is asked for one task, less the skill."""
        return self._rules.task_messages(self.definition, cases)

    def read(self, reply: Reply, cases: Sequence[Case], reward: Reward | None = None) -> Candidate:
        """Once for a task, whose cases all share the result. A long reply can take seconds.

        Of a trial, only its `reward` is read.
        """
        return (
            Candidate("", reward=reward) if reward else self._rules.read_reply(self.definition, reply, cases)
        )

    async def read_aside(
        self, reply: Reply, cases: Sequence[Case], reward: Reward | None = None
    ) -> Candidate:
        """As `read`, for a server: a long reply is read off the event loop."""
        if reward:
            return self.read(reply, cases, reward)
        definition, read = self.definition, self._rules.read_reply
        return await here_or_aside(definition.slug, len(reply.text), read, definition, reply, cases)

    def execution_for(self, case: Case, candidate: Candidate) -> Execution | None:
        """What `judge` has the sandbox run, if anything."""
        return self._rules.execution_for(self.definition, case, candidate)

    async def judge(
        self, case: Case, candidate: Candidate, instruments: Instruments
    ) -> tuple[Verdict, Outcome | None]:
        """Raises InvalidJudgment, or whatever an instrument raises: then the step has no score."""
        return await self._rules.judge_step(self.definition, case, candidate, instruments)


def _rules_of(version: str) -> _Rules:
    if version != "1":
        return evaluator
    from runstone.engine.judging.v1 import step

    return step
