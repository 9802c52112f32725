"""`numeric`: the number given as the answer equals the expected one."""

import re
from collections.abc import Iterator
from typing import ClassVar

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.judging.candidate import InvalidJudgment, ReadAnswer, quoted, shortened
from runstone.engine.judging.judges.comparing import ComparingJudge, Tolerance, asked, extract_faults


class NumericJudge(ComparingJudge, frozen=True, tag="numeric"):
    extract: str | None = None
    float_absolute_tolerance: Tolerance | None = None
    float_relative_tolerance: Tolerance | None = None

    version: ClassVar[int] = 2

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        return extract_faults(self.extract)

    def expected_fault(self, expected: str, case: Case) -> str | None:
        from runstone.engine.judging.reading.numbers import lone_number

        if lone_number(expected):
            return None
        advice = "; write decimals with a point" if re.search(r"\d,\d", expected) else ""
        return f"{quoted(expected)} is not one number{advice}"

    def read(self, reply: str, question: Case) -> ReadAnswer:
        from runstone.engine.judging.reading.numbers import number_in

        if self.extract is None:
            return number_in(reply, asked(question))
        from runstone.engine.judging.patterns import extracted

        return ReadAnswer(number_in(extracted(self.extract, reply).text).text, "extract")

    def difference(self, answer: str, expected: str) -> str | None:
        if answer == expected or self._agrees(answer, expected):
            return None
        return f"Expected {shortened(expected.strip())}, got {shortened(answer)}."

    def _agrees(self, answer: str, expected: str) -> bool:
        from runstone.engine.judging.reading.notation import value_of
        from runstone.engine.judging.reading.numbers import lone_number
        from runstone.engine.judging.tolerance import is_close

        got, wanted = value_of(answer), lone_number(expected)
        if wanted is None:
            raise InvalidJudgment(f"The expected value {quoted(expected)} is not a number.")
        if got is None:
            return False
        # A scale such as `%` or `million` may be left to the question on one side, but two must agree.
        pairs = [(got[1], wanted[1])]
        if got[0] == got[1] or wanted[0] == wanted[1]:
            pairs.append((got[0], wanted[0]))
        return any(
            is_close(*pair, self.float_absolute_tolerance, self.float_relative_tolerance) for pair in pairs
        )
