"""`regex`: the expected value, a regular expression, is found in the reply."""

from typing import ClassVar

from runstone.engine.domain.case import Case
from runstone.engine.domain.generation import Reply
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.judges.comparing import ComparingJudge


class RegexJudge(ComparingJudge, frozen=True, tag="regex"):
    case_sensitive: bool = True

    version: ClassVar[int] = 2

    def expected_fault(self, expected: str, case: Case) -> str | None:
        from runstone.engine.judging.patterns import pattern_fault

        return pattern_fault(expected) if expected.strip() else "is blank, so any answer would pass"

    def expected_replies(self, case: Case) -> list[Reply]:
        return []

    def difference(self, answer: str, expected: str) -> str | None:
        from runstone.engine.judging.patterns import matches

        held = matches(expected, answer.strip(" \t\n\r\f\v"), case_sensitive=self.case_sensitive)
        return None if held else f"The answer does not match {quoted(expected)}."
