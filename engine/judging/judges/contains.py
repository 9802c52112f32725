"""`contains`: the reply holds the expected text."""

from typing import ClassVar

from runstone.engine.domain.case import Case
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.judges.comparing import ComparingJudge
from runstone.engine.judging.text import composed


class ContainsJudge(ComparingJudge, frozen=True, tag="contains"):
    case_sensitive: bool = True

    version: ClassVar[int] = 2

    def expected_fault(self, expected: str, case: Case) -> str | None:
        return None if expected.strip() else "is blank, so any answer would pass"

    def difference(self, answer: str, expected: str) -> str | None:
        answer, wanted = composed(answer), composed(expected.strip())
        held = wanted in answer if self.case_sensitive else wanted.casefold() in answer.casefold()
        return None if held else f"The answer does not contain {quoted(expected)}."
