"""The judges that compare an answer with an expected value. Each gives why they differ, or None."""

from itertools import zip_longest

from runstone.engine.domain.challenge import Case
from runstone.engine.judging.candidate import InvalidJudgment
from runstone.engine.judging.judges import ContainsJudge, ExactJudge, NumericJudge, RegexJudge, TokensJudge
from runstone.engine.judging.v1 import numbers, patterns
from runstone.engine.judging.v1.text import with_lf
from runstone.engine.judging.v1.verdicts import quoted, shortened

ComparingJudge = ExactJudge | TokensJudge | NumericJudge | ContainsJudge | RegexJudge

_SPACE = " \t\n\r\f\v"


def difference(judge: ComparingJudge, case: Case, answer: str) -> str | None:
    """None where the answer agrees with `expected` or with any of `also_accepted`."""
    if case.expected is None:
        raise InvalidJudgment("The case has no expected value.")
    answer = with_lf(answer)
    if isinstance(judge, ExactJudge | NumericJudge) and judge.extract is not None:
        case_sensitive = not isinstance(judge, ExactJudge) or judge.case_sensitive
        found = patterns.extracted(judge.extract, answer, case_sensitive=case_sensitive)
        if found is None:
            return f"Nothing in the answer matches {quoted(judge.extract)}."
        answer = found
    reason = _compare(judge, answer, with_lf(case.expected))
    if reason and any(_compare(judge, answer, with_lf(other)) is None for other in case.also_accepted):
        return None
    return reason


def _compare(judge: ComparingJudge, answer: str, expected: str) -> str | None:
    match judge:
        case ExactJudge():
            return _exact(judge, answer, expected)
        case TokensJudge():
            return _tokens(judge, answer, expected)
        case NumericJudge():
            return _numeric(judge, answer, expected)
        case ContainsJudge():
            held = _folded(expected.strip(_SPACE), judge) in _folded(answer, judge)
            return None if held else f"The answer does not contain {quoted(expected)}."
        case RegexJudge():
            held = patterns.matches(expected, answer.strip(_SPACE), case_sensitive=judge.case_sensitive)
            return None if held else f"The answer does not match {quoted(expected)}."


def _exact(judge: ExactJudge, answer: str, expected: str) -> str | None:
    pairs = zip_longest(answer.rstrip(_SPACE).split("\n"), expected.rstrip(_SPACE).split("\n"))
    for number, (got, wanted) in enumerate(pairs, 1):
        if got == wanted:
            continue
        if None in (got, wanted) or _folded(got, judge).rstrip(_SPACE) != _folded(wanted, judge).rstrip(
            _SPACE
        ):
            return _mismatch(f"Line {number}", got, wanted)
    return None


def _tokens(judge: TokensJudge, answer: str, expected: str) -> str | None:
    got_tokens, wanted_tokens = _split(answer), _split(expected)
    if got_tokens == wanted_tokens:
        return None
    for number, pair in enumerate(zip_longest(got_tokens, wanted_tokens), 1):
        if pair[0] != pair[1]:
            got, wanted = (token.decode(errors="surrogateescape") if token else None for token in pair)
            if got is None or wanted is None or not _same_token(judge, got, wanted):
                return _mismatch(f"Token {number}", got, wanted)
    return None


def _split(text: str) -> list[bytes]:
    # As bytes, because `str.split` also cuts at separators that no contest judge takes for space.
    return text.encode(errors="surrogateescape").split()


def _same_token(judge: TokensJudge, got: str, wanted: str) -> bool:
    if _folded(got, judge) == _folded(wanted, judge):
        return True
    if judge.float_absolute_tolerance is None and judge.float_relative_tolerance is None:
        return False
    answer, expected = numbers.token_number(got), numbers.token_number(wanted)
    return answer is not None and expected is not None and numbers.is_close(answer, expected, judge)


def _numeric(judge: NumericJudge, answer: str, expected: str) -> str | None:
    wanted = numbers.prose_number(numbers.last_number(expected) or "")
    if wanted is None:
        raise InvalidJudgment(f"The expected value {quoted(expected)} is not a number.")
    spelling = numbers.last_number(answer)
    if spelling is None:
        return "The answer holds no number."
    got = numbers.prose_number(spelling)
    if got is not None and numbers.is_close(got, wanted, judge):
        return None
    return f"Expected {shortened(expected.strip())}, got {shortened(spelling)}."


def _folded(text: str, judge: ExactJudge | TokensJudge | ContainsJudge) -> str:
    return text if judge.case_sensitive else text.casefold()


def _mismatch(place: str, got: str | None, wanted: str | None) -> str:
    shown_got, shown_wanted = ("the end" if text is None else quoted(text) for text in (got, wanted))
    return f"{place}: expected {shown_wanted}, got {shown_got}."
