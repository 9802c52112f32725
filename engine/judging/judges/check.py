"""`check`: the case's code, which can use the program's names, reaches its end."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import InvalidJudgment, accepted, last_line, rejected
from runstone.engine.judging.faults import python_faults
from runstone.engine.judging.instruments import Instruments
from runstone.engine.judging.judges.base import BaseJudge, Evidence, ProgramForm
from runstone.engine.judging.text import with_lf
from runstone.sandbox.python.profile import Execution, Outcome


class CheckJudge(BaseJudge, frozen=True, tag="check"):
    """Under `completes_prompt` a case's prompt is Python source, and the reply's code runs after it."""

    completes_prompt: bool = False
    in_process: bool = False

    version: ClassVar[int] = 2
    reads_check: ClassVar[bool] = True

    @property
    def checks_in_process(self) -> bool:
        return self.in_process

    @property
    def program_form(self) -> ProgramForm:
        return "completion" if self.completes_prompt else "module"

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        if not blueprint.sandboxed:
            yield 'the check judge runs code, so it needs blueprint.sandbox_type = "python"'

    def case_faults(self, case: Case) -> Iterator[str]:
        yield from python_faults("check", case.check or "")
        if self.completes_prompt and not case.prompt:
            yield "prompt is missing, and judge.completes_prompt needs the code to complete"

    def execution(self, source: bytes, case: Case, blueprint: Blueprint) -> Execution:
        from runstone.engine.judging.judges.check_names import names_apart

        check, apart = case.check or "", None
        if not self.in_process:
            apart = names_apart(check, with_lf(case.prompt or ""), is_code=self.completes_prompt)
        return replace(super().execution(source, case, blueprint), check=check.encode(), apart=apart)

    def unfinished(self, evidence: Evidence, outcome: Outcome) -> Verdict | None:
        error = last_line(outcome.stderr)
        if outcome.status == "runtime_error" and error.startswith("AssertionError"):
            return rejected(evidence.candidate, f"The check failed. {error}")
        return super().unfinished(evidence, outcome)

    async def verdict(self, evidence: Evidence, instruments: Instruments) -> Verdict:
        if evidence.outcome is None:
            raise InvalidJudgment("This judge needs a sandbox, and the challenge has none.")
        if evidence.outcome.check_reached_end:
            return accepted()
        return rejected(evidence.candidate, "The program exited before the check reached its end.")
