"""`math`: the answer is mathematically the expected LaTeX."""

from typing import ClassVar

from runstone.engine.domain.case import Case
from runstone.engine.judging.candidate import Answer, shortened
from runstone.engine.judging.judges.comparing import ComparingJudge


class MathJudge(ComparingJudge, frozen=True, tag="math"):
    version: ClassVar[int] = 2

    def answer_request(self, case: Case) -> str:
        return r"Put your final answer in \boxed{}."

    def read(self, reply: str, question: Case) -> Answer:
        _, box, rest = reply.rpartition(r"\boxed{")
        return Answer(rest.rpartition("}")[0], "box") if box else Answer(reply, "whole_reply")

    def difference(self, answer: str, expected: str) -> str | None:
        same = answer.split() == expected.split()
        return None if same else f"Expected {shortened(expected)}, got {shortened(answer)}."
