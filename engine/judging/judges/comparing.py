"""The judges that read one answer and compare it with the expected value."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from runstone.engine.domain.case import Case
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import (
    InvalidJudgment,
    NoAnswer,
    ReadAnswer,
    accepted,
    quoted,
    rejected,
)
from runstone.engine.judging.instruments import Instruments
from runstone.engine.judging.judges.base import BaseJudge, Evidence
from runstone.engine.judging.text import with_lf

MAX_ALSO_ACCEPTED = 1_000
_ASKED_CHARACTERS = 20_000

Tolerance = Annotated[float, Meta(ge=0)]


class ComparingJudge(BaseJudge, frozen=True):
    """Its methods are pure. One that is about to take over a millisecond calls `require_side_process`."""

    @property
    def accepts_whole_reply(self) -> bool:
        """Whether a reply that is the expected text passes unread, as "Answer: 5" must where that is it."""
        return False

    def read(self, reply: str, question: Case) -> ReadAnswer:
        """`question` lacks the expected values, or a hedge could be searched for one. Raises NoAnswer."""
        return ReadAnswer(reply, "whole_reply")

    def read_output(self, output: str, question: Case) -> ReadAnswer:
        """As `read`, for what a program printed."""
        return self.read(output, question)

    def difference(self, answer: str, expected: str) -> str | None:
        """Why the answer is wrong, or None."""
        raise NotImplementedError

    def expected_fault(self, expected: str, case: Case) -> str | None:
        """Why this cannot be an expected value, as the rest of a sentence that starts with its name."""
        return None

    def case_faults(self, case: Case) -> Iterator[str]:
        if case.expected is None:
            yield f"expected is missing, and the {self.type_name()} judge needs it"
        elif len(case.also_accepted) > MAX_ALSO_ACCEPTED:
            yield f"also_accepted has over {MAX_ALSO_ACCEPTED:,} values"
        else:
            for index, value in enumerate((case.expected, *case.also_accepted)):
                if fault := self.expected_fault(value, case):
                    yield f"{'also_accepted' if index else 'expected'} {fault}"

    async def verdict(self, evidence: Evidence, instruments: Instruments) -> Verdict:
        from runstone.engine.judging.aside import here_or_aside

        case, outcome = evidence.case, evidence.outcome
        size = len(outcome.stdout if outcome else evidence.candidate.text)
        size *= 1 + len(case.also_accepted) // 10
        return await here_or_aside(evidence.slug, size + len(case.expected or ""), self.decide, evidence)

    def decide(self, evidence: Evidence) -> Verdict:
        try:
            answer = self.answer_in(evidence)
        except NoAnswer as why:
            return rejected(evidence.candidate, str(why), "no_answer")
        reason = self.difference_from_all(answer.text, evidence.case)
        verdict = accepted() if reason is None else rejected(evidence.candidate, reason)
        return replace(verdict, extracted=answer.text, rule=answer.rule)

    def answer_in(self, evidence: Evidence) -> ReadAnswer:
        question = replace(evidence.case, expected=None, also_accepted=())
        if evidence.outcome:
            # Each invalid byte becomes a lone surrogate, which no expected value can hold.
            output = evidence.outcome.stdout.decode(errors="surrogateescape")
            return self.read_output(with_lf(output), question)
        reply, expected = evidence.candidate.text, evidence.case.expected or ""
        if not reply.strip() and expected.strip():
            raise NoAnswer("The reply is empty.")
        if self.accepts_whole_reply:
            # Servers that split off a model's reasoning leave the blank lines that followed it.
            whole = reply if expected.startswith("\n") else reply.lstrip("\n")
            if self.difference_from_all(whole, evidence.case) is None:
                return ReadAnswer(whole, "whole_reply")
        answer = self.read(reply, question)
        if evidence.candidate.truncated and answer.rule == "conclusion":
            raise NoAnswer("It had not yet given an answer.")
        return answer

    def difference_from_all(self, answer: str, case: Case) -> str | None:
        """None where the answer agrees with `expected` or with any of `also_accepted`."""
        if case.expected is None:
            raise InvalidJudgment("The case has no expected value.")
        reason = self.difference(answer, with_lf(case.expected))
        if reason and any(self.difference(answer, with_lf(other)) is None for other in case.also_accepted):
            return None
        return reason


def asked(question: Case) -> str:
    """The question's own words, by which a reader knows what a reply merely repeats."""
    last_turn = question.messages[-1].content if question.messages else None
    return "\n".join(filter(None, (last_turn, question.prompt, question.input)))[-_ASKED_CHARACTERS:]


def extract_faults(extract: str | None) -> Iterator[str]:
    from runstone.engine.judging.patterns import pattern_fault

    if extract is not None and (fault := pattern_fault(extract)):
        yield f"judge.extract {fault}"


def mismatch(place: str, got: str | None, wanted: str | None) -> str:
    shown_got, shown_wanted = ("the end" if text is None else quoted(text) for text in (got, wanted))
    return f"{place}: expected {shown_wanted}, got {shown_got}."
