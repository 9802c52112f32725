"""What every judge answers. A judge is a frozen struct of its options, which are a stored shape."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from msgspec import Struct

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.generation import Reply
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import Candidate, last_line, rejected
from runstone.engine.judging.instruments import Instruments
from runstone.sandbox.python.profile import Execution, Outcome

# A script reads standard input, a module is called by a check, and a completion continues the prompt's code.
ProgramForm = Literal["script", "module", "completion"]


class Evidence(Struct, frozen=True):
    """One step as its judge sees it. `outcome` is that of the reply's program, and None with no sandbox."""

    slug: str
    instructions: str
    blueprint: Blueprint
    case: Case
    candidate: Candidate
    outcome: Outcome | None


class BaseJudge(Struct, frozen=True, tag_field="type", forbid_unknown_fields=True):
    # The evaluator version in which this judge's prompts or verdicts last changed.
    version: ClassVar[int]
    # A text option that only the challenge's owner and operators may read. Others get it empty.
    private_option: ClassVar[str | None] = None
    # Whether a step can score between 0 and 100.
    partial_scores: ClassVar[bool] = False
    # Whether it needs a sandbox for code of its own, even where the answer is no program.
    runs_code: ClassVar[bool] = False
    reads_check: ClassVar[bool] = False
    reads_tolerance: ClassVar[bool] = False
    reads_tool_calls: ClassVar[bool] = False
    # Whether an answer is a whole trial in a workspace, and not one reply.
    grades_trials: ClassVar[bool] = False
    # Whether `expected` is JSON, which a file of cases may then hold as a value and not only as text.
    expects_json: ClassVar[bool] = False

    @classmethod
    def type_name(cls) -> str:
        return str(cls.__struct_config__.tag)

    @property
    def judge_model(self) -> str | None:
        """The model that it calls, if it calls one."""
        return None

    @property
    def own_program(self) -> str | None:
        """The Python source that it runs, if its options hold one."""
        return None

    @property
    def checks_in_process(self) -> bool:
        return False

    @property
    def program_form(self) -> ProgramForm:
        return "script"

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        """Why these options may not be published."""
        yield from ()

    def case_faults(self, case: Case) -> Iterator[str]:
        """Why this case may not be published."""
        yield from ()

    def answer_request(self, case: Case) -> str | None:
        """What the prompt says of the answer's form, where the answer is no program."""
        return None

    def markdown(self) -> list[str]:
        """Blocks that tell a solver more about it, for the challenge's description."""
        return []

    def expected_replies(self, case: Case) -> list[Reply]:
        """The expected answer alone, and then as prompts ask for one. Empty where it is no reply."""
        if case.expected is None or getattr(self, "extract", None):
            return []
        return [Reply(form.replace("X", case.expected)) for form in ("X", "Answer: X", r"\boxed{X}")]

    def example_reply(self, case: Case) -> str | None:
        """The expected answer in the form that `answer_request` asks for. None where it is no reply."""
        return next((reply.text for reply in self.expected_replies(case)), None)

    def execution(self, source: bytes, case: Case, blueprint: Blueprint) -> Execution:
        """How the reply's program is run."""
        stdin = (case.input or "").encode()
        return Execution(source, stdin, blueprint.timeout_seconds, max_io_bytes=blueprint.max_io_bytes)

    def unfinished(self, evidence: Evidence, outcome: Outcome) -> Verdict | None:
        """The verdict on a program that did not complete, or None to have `verdict` decide."""
        candidate, blueprint = evidence.candidate, evidence.blueprint
        if outcome.status == "timeout":
            reason = f"The program was still running after {blueprint.timeout_seconds} s."
        elif outcome.status == "output_limit":
            reason = f"The program wrote over {blueprint.max_io_bytes:,} bytes."
        elif outcome.out_of_memory:
            return rejected(candidate, "The program ran out of memory, and was stopped.", "runtime_error")
        else:
            reason = f"The program ended with exit code {outcome.exit_code}. {last_line(outcome.stderr)}"
            return rejected(candidate, reason.rstrip(), "runtime_error")
        return rejected(candidate, reason, outcome.status)

    async def verdict(self, evidence: Evidence, instruments: Instruments) -> Verdict:
        """Raises InvalidJudgment where there is none."""
        raise NotImplementedError
