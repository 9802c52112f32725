"""`tokens`: the words between whitespace are equal."""

import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import ClassVar

from runstone.engine.domain.case import Case
from runstone.engine.judging.candidate import ReadAnswer
from runstone.engine.judging.judges.comparing import ComparingJudge, Tolerance, asked, mismatch
from runstone.engine.judging.text import composed

_STRETCH = re.compile(r".{1,100000}\S*", re.ASCII | re.DOTALL)


class TokensJudge(ComparingJudge, frozen=True, tag="tokens"):
    case_sensitive: bool = True
    float_absolute_tolerance: Tolerance | None = None
    float_relative_tolerance: Tolerance | None = None

    version: ClassVar[int] = 2

    @property
    def accepts_whole_reply(self) -> bool:
        return True

    def read(self, reply: str, question: Case) -> ReadAnswer:
        from runstone.engine.judging.reading.short_text import marked_text

        return marked_text(reply, asked(question))

    def read_output(self, output: str, question: Case) -> ReadAnswer:
        return ReadAnswer(output, "whole_reply")

    def difference(self, answer: str, expected: str) -> str | None:
        if answer == expected:
            return None
        for number, pair in enumerate(zip_longest(_split(answer), _split(expected)), 1):
            if pair[0] != pair[1]:
                got, wanted = (token.decode(errors="surrogateescape") if token else None for token in pair)
                if got is None or wanted is None or not self._same(got, wanted):
                    return mismatch(f"Token {number}", got, wanted)
        return None

    def _same(self, got: str, wanted: str) -> bool:
        from runstone.engine.judging.tolerance import is_close, token_number

        got, wanted = composed(got), composed(wanted)
        if got == wanted or (not self.case_sensitive and got.casefold() == wanted.casefold()):
            return True
        absolute, relative = self.float_absolute_tolerance, self.float_relative_tolerance
        if absolute is None and relative is None:
            return False
        answer, expected = token_number(got), token_number(wanted)
        return answer is not None and expected is not None and is_close(answer, expected, absolute, relative)


def _split(text: str) -> Iterator[bytes]:
    """A stretch at a time, since a list of short tokens takes twenty times the memory of their text."""
    # As bytes, because `str.split` also cuts at separators that no contest judge takes for space.
    stretches = (found[0].encode(errors="surrogateescape") for found in _STRETCH.finditer(text))
    return chain.from_iterable(map(bytes.split, stretches))
