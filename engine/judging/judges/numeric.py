"""`numeric`: the number given as the answer equals the expected one."""

import re
from collections.abc import Iterator
from typing import ClassVar

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.judging.candidate import Answer, InvalidJudgment, NoAnswer, quoted, shortened
from runstone.engine.judging.judges.comparing import ComparingJudge, Tolerance, extract_faults


class NumericJudge(ComparingJudge, frozen=True, tag="numeric"):
    extract: str | None = None
    float_absolute_tolerance: Tolerance | None = None
    float_relative_tolerance: Tolerance | None = None

    version: ClassVar[int] = 2

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        return extract_faults(self.extract)

    def expected_fault(self, expected: str, case: Case) -> str | None:
        from runstone.engine.judging.reading.numbers import numbers_in, prose_number

        numbers = numbers_in(expected)
        if len(numbers) == 1 and prose_number(numbers[0]) is not None:
            return None
        advice = "; write decimals with a point" if re.search(r"\d,\d", expected) else ""
        return f"{quoted(expected)} is not one number{advice}"

    def read(self, reply: str, question: Case) -> Answer:
        from runstone.engine.judging.patterns import extracted
        from runstone.engine.judging.reading.numbers import last_number

        spelling = last_number(extracted(self.extract, reply).text if self.extract else reply)
        if spelling is None:
            raise NoAnswer("The answer holds no number.")
        return Answer(spelling, "last_number")

    def difference(self, answer: str, expected: str) -> str | None:
        from runstone.engine.judging.reading.numbers import last_number, prose_number
        from runstone.engine.judging.tolerance import is_close

        got, wanted = prose_number(answer), prose_number(last_number(expected) or "")
        if wanted is None:
            raise InvalidJudgment(f"The expected value {quoted(expected)} is not a number.")
        absolute, relative = self.float_absolute_tolerance, self.float_relative_tolerance
        if got is not None and is_close(got, wanted, absolute, relative):
            return None
        return f"Expected {shortened(expected.strip())}, got {shortened(answer)}."
