"""`exact`: the lines are equal."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import ClassVar

from runstone.engine.domain.case import Blueprint, Case, accepted_by
from runstone.engine.judging.candidate import ReadAnswer
from runstone.engine.judging.judges.comparing import ComparingJudge, asked, extract_faults, mismatch
from runstone.engine.judging.text import composed

_SPACE = " \t\n\r\f\v"
_STRETCH_CHARACTERS = 100_000


class ExactJudge(ComparingJudge, frozen=True, tag="exact"):
    """With `normalize` it judges a short answer, however the reply dresses it."""

    extract: str | None = None
    case_sensitive: bool = True
    normalize: bool = False

    version: ClassVar[int] = 2

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        return extract_faults(self.extract)

    @property
    def accepts_whole_reply(self) -> bool:
        return self.extract is None

    def answer_request(self, case: Case) -> str | None:
        if self.normalize and self.extract is None:
            return 'End your reply with the line "Answer: X", where X is the answer alone.'
        return None

    def example_reply(self, case: Case) -> str | None:
        if self.answer_request(case):
            return case.expected and f"Answer: {case.expected}"
        return super().example_reply(case)

    def read(self, reply: str, question: Case) -> ReadAnswer:
        from runstone.engine.judging.reading.short_text import marked_text
        from runstone.engine.judging.reading.stated_text import short_text_in

        if self.extract is not None:
            return self.read_output(reply, question)
        if self.normalize:
            return short_text_in(reply, asked(question))
        return marked_text(reply, asked(question))

    def read_output(self, output: str, question: Case) -> ReadAnswer:
        if self.extract is None:
            return ReadAnswer(output, "whole_reply")
        from runstone.engine.judging.patterns import extracted

        return extracted(self.extract, output, case_sensitive=self.case_sensitive)

    def difference(self, answer: str, expected: str) -> str | None:
        if self.normalize:
            from runstone.engine.judging.reading.short_text import is_same_text

            return None if is_same_text(answer, expected) else mismatch("The answer", answer, expected)
        pairs = zip_longest(_lines(answer), _lines(expected))
        for number, (got, wanted) in enumerate(pairs, 1):
            if got != wanted and (None in (got, wanted) or self._plain(got) != self._plain(wanted)):
                return mismatch(f"Line {number}", got, wanted)
        return None

    def difference_from_all(self, answer: str, case: Case) -> str | None:
        reason = super().difference_from_all(answer, case)
        if reason and self.normalize:
            from runstone.engine.judging.reading.short_text import is_same_given

            return None if is_same_given(asked(case), answer, accepted_by(case)) else reason
        return reason

    def _plain(self, line: str) -> str:
        return composed(line if self.case_sensitive else line.casefold()).rstrip(_SPACE)


def _lines(text: str) -> Iterator[str]:
    """A stretch at a time, since a list of short lines takes twenty times the memory of their text."""
    text, start = text.rstrip(_SPACE), 0
    while (stop := text.find("\n", start + _STRETCH_CHARACTERS)) >= 0:
        yield from text[start:stop].split("\n")
        start = stop + 1
    yield from text[start:].split("\n")
