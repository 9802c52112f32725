"""The one way in to judging, for the runner, a replay, the API and `challenge check`."""

from collections.abc import Sequence

from runstone.engine.domain.challenge import Case, Definition
from runstone.engine.domain.generation import Message, Reply
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging import evaluator, prompts
from runstone.engine.judging.aside import here_or_aside
from runstone.engine.judging.candidate import Candidate
from runstone.engine.judging.instruments import Instruments
from runstone.engine.judging.v1 import step as v1
from runstone.engine.judging.versions import evaluator_version
from runstone.sandbox.python.profile import Outcome


class Evaluator:
    """One challenge's judging under one evaluator version: what is asked, what is read, and the verdict."""

    def __init__(self, definition: Definition, version: str | None = None) -> None:
        """With no version, the judge's newest rules."""
        # Less its cases, which would otherwise travel to a side process.
        self.definition = Definition(**{name: getattr(definition, name) for name in _DEFINITION})
        self.version = version or evaluator_version(definition.judge.type_name())
        frozen = self.version == "1"
        self._messages = v1.task_messages if frozen else prompts.task_messages
        self._read = v1.read_reply if frozen else evaluator.read_reply
        self._judge = v1.judge_step if frozen else evaluator.judge_step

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
        return self.version != "1" or v1.can_judge(self.definition, cases)

    def messages(self, cases: Sequence[Case]) -> tuple[Message, ...]:
        """What the model is asked for one task, less the skill."""
        return self._messages(self.definition, cases)

    def read(self, reply: Reply, cases: Sequence[Case]) -> Candidate:
        """Once for a task, whose cases all share the result. A long reply can take seconds."""
        return self._read(self.definition, reply, cases)

    async def read_aside(self, reply: Reply, cases: Sequence[Case]) -> Candidate:
        """As `read`, for a server: a long reply is read off the event loop."""
        definition = self.definition
        return await here_or_aside(definition.slug, len(reply.text), self._read, definition, reply, cases)

    async def judge(
        self, case: Case, candidate: Candidate, instruments: Instruments
    ) -> tuple[Verdict, Outcome | None]:
        """Raises InvalidJudgment, or whatever an instrument raises: then the step has no score."""
        return await self._judge(self.definition, case, candidate, instruments)


_DEFINITION = Definition.__struct_fields__
