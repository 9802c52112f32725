import msgspec
import pytest

from runstone.engine.domain.generation import Reply
from runstone.engine.judging import patterns
from runstone.engine.judging.candidate import InvalidJudgment
from runstone.engine.judging.judges import (
    CheckJudge,
    ContainsJudge,
    ExactJudge,
    NumericJudge,
    RegexJudge,
    TokensJudge,
)
from runstone.engine.judging.step import Evaluator
from tests.judging.judged import of_program, of_reply, outcome
from tests.support import datasets

CLOSE = TokensJudge(float_absolute_tolerance=1e-6, float_relative_tolerance=1e-6)
COMPARING = [ExactJudge(), TokensJudge(), NumericJudge(), ContainsJudge(), RegexJudge()]


@pytest.mark.parametrize(
    ("judge", "expected", "answer", "passes"),
    [
        (ExactJudge(), "a\nb\n", "a  \r\nb", True),
        (ExactJudge(), "a\r\nb\r\n", "a\nb\n\n", True),
        (ExactJudge(), "a b", "a  b", False),
        (ExactJudge(), "a", " a", False),
        (ExactJudge(), "a\nb", "a\fb", False),
        (ExactJudge(), "a\nb", "a\u2028b", False),
        (ExactJudge(), "a", "a\nb", False),
        (ExactJudge(), "007", "7", False),
        (ExactJudge(), "Paris", "paris", False),
        (ExactJudge(case_sensitive=False), "Straße", "STRASSE", True),
        (ExactJudge(extract="Answer: (.*)"), "B", "Answer: A\nNo.\nAnswer: B\n", True),
        (ExactJudge(extract="Answer: (.*)"), "B", "B", False),
        (TokensJudge(), "1 2\r\n3", " 1\t2 3\n", True),
        (TokensJudge(), "1 2", "1 2 3", False),
        (TokensJudge(), "1 2", "1\u00a02", False),
        (TokensJudge(), "1.0", "1", False),
        (TokensJudge(), "YES", "yes", False),
        (TokensJudge(case_sensitive=False), "YES", "yes", True),
        (CLOSE, "0.142857143", "0.1428571", True),
        (CLOSE, "0.142857143", "0.1428", False),
        (CLOSE, "1000000007", "1000000008", False),
        (CLOSE, "1000000007.0", "1000000008", True),
        (CLOSE, "0.5", "nan", False),
        (CLOSE, "10", "1_0", False),
        (CLOSE, "10", "１０", False),
        (CLOSE, "10", "1e1", True),
        (CLOSE, "10", "1e999999999", False),
        (NumericJudge(), "1200", "3 of them cost 1,200.", True),
        (NumericJudge(), "1,200", "**$1200.00**", True),
        (NumericJudge(), "1200", "1200, or rather 1300", False),
        (NumericJudge(), "-5", "It is -$5", True),
        (NumericJudge(), "5", "It is -5", False),
        (NumericJudge(), "5", "pages 3-5", False),
        (NumericJudge(), "0.5", r"\boxed{\frac{1}{2}}", True),
        (NumericJudge(), "0.5", r"\boxed{\frac12}", True),
        (NumericJudge(), "2", "1/2", False),
        (NumericJudge(), "0", "1/0", False),
        (NumericJudge(), "0", "none", False),
        (NumericJudge(), "9007199254740993", "9007199254740992", False),
        (NumericJudge(float_absolute_tolerance=0.1), "0.3", "0.4", True),
        (NumericJudge(extract="A: (.*)"), "7", "A: 7\nThat took 3 steps", True),
        (ContainsJudge(), "Paris", "It is Paris.", True),
        (ContainsJudge(), "Paris", "It is paris.", False),
        (ContainsJudge(case_sensitive=False), "Paris", "It is paris.", True),
        (RegexJudge(), r"^\d{3}$", "123\n", True),
        (RegexJudge(), r"^\d{3}$", "123\n456", False),
        (RegexJudge(case_sensitive=False), "yes|no", "No.", True),
    ],
)
def test_a_reply_and_a_programs_output_are_compared_alike(judge, expected, answer, passes):
    assert of_reply(judge, expected, answer).passed is passes
    assert of_program(judge, expected, outcome(answer.encode())).passed is passes


def test_blank_lines_before_a_reply_are_ignored_but_not_those_that_a_program_prints():
    assert of_reply(ExactJudge(), "7", "\n\n7").passed
    assert not of_program(ExactJudge(), "7", outcome(b"\n\n7")).passed


def test_any_accepted_value_passes():
    assert of_reply(ExactJudge(), "UK", "Britain", also_accepted=("GB", "Britain")).passed
    assert not of_reply(ExactJudge(), "UK", "France", also_accepted=("GB", "Britain")).passed


@pytest.mark.parametrize("judge", COMPARING)
def test_damaged_text_is_judged_as_usual_and_its_reason_can_be_stored(judge):
    for verdict in (
        of_reply(judge, "7", "8\0\ud83c"),
        of_program(judge, "7", outcome(b"8\0\xff\xed\xa0\xbc")),
    ):
        assert verdict.kind == "wrong_answer"
        assert msgspec.json.decode(msgspec.json.encode(verdict))["reason"] == verdict.reason


def test_a_lone_surrogate_is_the_replacement_character_but_an_invalid_byte_is_not():
    assert of_reply(ExactJudge(), "a\ufffd\0", "a\ud83c\0").passed
    assert not of_program(ExactJudge(), "a\ufffd", outcome(b"a\xff")).passed


@pytest.mark.parametrize("judge", [*COMPARING, CheckJudge()])
@pytest.mark.parametrize("status", ["runtime_error", "timeout", "output_limit"])
def test_the_right_output_fails_unless_the_program_completed(judge, status):
    verdict = of_program(judge, "7", outcome(b"7", status, exit_code=1, check_reached_end=True))
    assert (verdict.kind, verdict.points) == (status, 0)


def test_a_check_passes_only_by_reaching_its_end():
    assert of_program(CheckJudge(), None, outcome(check_reached_end=True)).passed
    assert of_program(CheckJudge(), None, outcome(b"passed")).kind == "wrong_answer"


@pytest.mark.parametrize("judge", [RegexJudge(), ExactJudge(extract="(a|aa)+$")])
def test_a_regular_expression_that_would_never_end_leaves_the_step_unscored(judge):
    with pytest.raises(InvalidJudgment, match="did not finish"):
        of_reply(judge, "(a|aa)+$", "a" * 60 + "!")


@pytest.mark.parametrize(("model", "passes"), datasets.GSM8K_PASSES.items())
async def test_gsm8k_is_judged_as_its_publishers_judged_it(model, passes):
    gsm8k, replies = datasets.gsm8k(), datasets.gsm8k_replies(model)
    evaluator, verdicts = Evaluator(gsm8k), {}
    for case in gsm8k.cases:
        reply = Reply(replies[evaluator.messages([case])[0].content])
        verdicts[case.id] = (await evaluator.judge(case, evaluator.read(reply, [case]), None))[0].passed
    assert verdicts == datasets.gsm8k_verdicts(model)
    assert sum(verdicts.values()) == passes


def test_everyday_patterns_are_within_the_size_limit():
    uuid = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    address = r"(?x) (?: \d{1,3} \. ){3} \d{1,3}  # four parts"
    everyday = (uuid, address, r"\\frac\{3550000\}\{113\}", r"(?s).{2000,}", r"\p{Lu}+ +\w+" * 20)
    assert [patterns.pattern_fault(pattern) for pattern in everyday] == [None] * 5


def test_long_outputs_are_compared_token_by_token_however_they_are_spaced():
    tokens = [str(number) for number in range(50_000)]
    expected = " ".join(tokens)

    assert TokensJudge().difference("\n\n".join(tokens), expected) is None
    assert TokensJudge().difference("\n\n".join(tokens) + "0", expected).startswith("Token 50000: ")


def test_long_outputs_are_compared_line_by_line_with_their_blank_lines():
    lines = [str(number) if number % 3 else "" for number in range(50_000)]
    expected = "\n".join(lines)

    assert ExactJudge().difference(" \n".join(lines), expected) is None
    assert ExactJudge().difference(" \n".join(lines) + "0", expected).startswith("Line 50000: ")
