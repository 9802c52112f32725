"""`choice`: the one option chosen is the expected letter."""

import re
from typing import ClassVar

from runstone.engine.domain.case import CHOICE_LETTERS, Case
from runstone.engine.judging.candidate import ReadAnswer, quoted
from runstone.engine.judging.judges.comparing import ComparingJudge, asked

_LETTER = r"\s*+[(\[]?([A-Za-z])[)\].]?\s*+"


class ChoiceJudge(ComparingJudge, frozen=True, tag="choice"):
    """The options are a case's `choices`, or else they stand in its prompt."""

    version: ClassVar[int] = 2

    def expected_fault(self, expected: str, case: Case) -> str | None:
        letters = CHOICE_LETTERS[: len(case.choices) or None]
        if (letter := _letter(expected)) and letter in letters:
            return None
        return f"{quoted(expected)} is not the letter of an option, from A to {letters[-1]}"

    def answer_request(self, case: Case) -> str:
        return 'End your reply with the line "Answer: X", where X is the letter of the one option you choose.'

    def example_reply(self, case: Case) -> str | None:
        return case.expected and f"Answer: {case.expected.strip().strip('().').upper()}"

    def read(self, reply: str, question: Case) -> ReadAnswer:
        from runstone.engine.judging.reading.choices import choice_in

        return choice_in(reply, asked(question), question.choices)

    def difference(self, answer: str, expected: str) -> str | None:
        return None if answer == _letter(expected) else f"Expected {_letter(expected)}, got {answer}."


def _letter(text: str) -> str | None:
    found = re.fullmatch(_LETTER, text)
    return found[1].upper() if found else None
