"""`exact`: the lines are equal."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import ClassVar

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.judging.candidate import Answer
from runstone.engine.judging.judges.comparing import ComparingJudge, extract_faults, mismatch

_SPACE = " \t\n\r\f\v"


class ExactJudge(ComparingJudge, frozen=True, tag="exact"):
    """With `normalize` it judges a short answer, however the reply dresses it."""

    extract: str | None = None
    case_sensitive: bool = True
    normalize: bool = False

    version: ClassVar[int] = 2

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        return extract_faults(self.extract)

    def read(self, reply: str, question: Case) -> Answer:
        return self.read_output(reply.lstrip("\n"), question)

    def read_output(self, output: str, question: Case) -> Answer:
        from runstone.engine.judging.patterns import extracted

        if self.extract is None:
            return Answer(output, "whole_reply")
        return extracted(self.extract, output, case_sensitive=self.case_sensitive)

    def difference(self, answer: str, expected: str) -> str | None:
        pairs = zip_longest(answer.rstrip(_SPACE).split("\n"), expected.rstrip(_SPACE).split("\n"))
        for number, (got, wanted) in enumerate(pairs, 1):
            if got != wanted and (None in (got, wanted) or self._plain(got) != self._plain(wanted)):
                return mismatch(f"Line {number}", got, wanted)
        return None

    def _plain(self, line: str) -> str:
        return (line if self.case_sensitive else line.casefold()).rstrip(_SPACE)
