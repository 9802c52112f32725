"""`math`: the answer is mathematically the expected LaTeX."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from runstone.engine.domain.case import Case, accepted_by
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import ReadAnswer, shortened
from runstone.engine.judging.judges.base import Evidence
from runstone.engine.judging.judges.comparing import ComparingJudge, asked

# Each comparison has its own allowance of work, and all must fit in the time that one verdict may take.
_MOST_ALSO_ACCEPTED = 30


class MathJudge(ComparingJudge, frozen=True, tag="math"):
    version: ClassVar[int] = 2
    reads_tolerance: ClassVar[bool] = True

    def answer_request(self, case: Case) -> str:
        return r"Put your final answer in \boxed{}."

    def example_reply(self, case: Case) -> str | None:
        return case.expected and rf"\boxed{{{case.expected}}}"

    def case_faults(self, case: Case) -> Iterator[str]:
        if len(case.also_accepted) > _MOST_ALSO_ACCEPTED:
            yield f"also_accepted has over {_MOST_ALSO_ACCEPTED} values, the most that the math judge takes"
        else:
            yield from super().case_faults(case)

    def expected_fault(self, expected: str, case: Case) -> str | None:
        return None if expected.strip() else "is empty"

    def read(self, reply: str, question: Case) -> ReadAnswer:
        from runstone.engine.judging.reading.formulas import formula_in

        return formula_in(reply, asked(question), _equivalent)

    def answer_in(self, evidence: Evidence) -> ReadAnswer:
        """An expected value may be a sentence, which the reader would cut down to its last words."""
        reply, case = evidence.candidate.text.strip(), evidence.case
        if not evidence.outcome and reply in ((case.expected or "").strip(), *case.also_accepted):
            return ReadAnswer(reply, "whole_reply")
        return super().answer_in(evidence)

    def decide(self, evidence: Evidence) -> Verdict:
        from runstone.engine.judging.maths import offers_several

        verdict = super().decide(evidence)
        if verdict.kind == "wrong_answer" and offers_several(
            evidence.case.expected or "", verdict.extracted or ""
        ):
            reason = f"The reply gives several answers: {shortened(verdict.extracted or '')}."
            return replace(verdict, kind="no_answer", reason=reason)
        return verdict

    def difference_from_all(self, answer: str, case: Case) -> str | None:
        if case.expected is None:
            return super().difference_from_all(answer, case)
        if any(_equivalent(each, answer, case.tolerance, asked(case)) for each in accepted_by(case)):
            return None
        return f"Expected {shortened(case.expected.strip())}, got {shortened(answer)}."


def _equivalent(expected: str, answer: str, tolerance: float | None = None, question: str = "") -> bool:
    from runstone.engine.judging.maths import equivalent
    from runstone.engine.judging.side_process import require_side_process

    return equivalent(expected, answer, require_side_process, tolerance, question)
