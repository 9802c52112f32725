"""`math`: the answer is mathematically the expected LaTeX."""

from typing import ClassVar

from runstone.engine.domain.case import Case
from runstone.engine.judging.candidate import Answer, shortened
from runstone.engine.judging.judges.comparing import ComparingJudge


class MathJudge(ComparingJudge, frozen=True, tag="math"):
    version: ClassVar[int] = 2

    def answer_request(self, case: Case) -> str:
        return r"Put your final answer in \boxed{}."

    def expected_fault(self, expected: str, case: Case) -> str | None:
        return None if expected.strip() else "is empty"

    def read(self, reply: str, question: Case) -> Answer:
        from runstone.engine.judging.maths import boxed_answer

        boxed = boxed_answer(reply)
        return Answer(boxed, "box") if boxed else Answer(reply, "whole_reply")

    def difference(self, answer: str, expected: str) -> str | None:
        from runstone.engine.judging.maths import equivalent
        from runstone.engine.judging.side_process import require_side_process

        if equivalent(expected, answer, before_long_work=require_side_process):
            return None
        return f"Expected {shortened(expected.strip())}, got {shortened(answer)}."
