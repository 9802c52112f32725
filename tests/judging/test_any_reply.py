"""Whatever a model writes is scored: a reply that broke a judge would escape its zero."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runstone.engine.domain.challenge import Blueprint, Case
from runstone.engine.judging.candidate import Candidate
from runstone.engine.judging.judges import ChoiceJudge, ExactJudge, JsonJudge, NumericJudge, TokensJudge
from runstone.engine.judging.judges.base import Evidence
from tests.judging.judged import of_reply

PIECES = [
    *'0179 .,:;/^-+=!%$*_|({[]})"\'`\\\nxeABİſ½²٣万≈√\0',
    *("\n\n", "**", "```", "####", "Answer: ", "The answer is ", '"answer": ', "\\boxed{", "\\frac", "\\u"),
    *("<answer>", "</answer>", "\nQuestion:", " or ", "So ", "(A)", "one ", " million", "e999999999", ":00"),
]  # fmt: skip
JUDGED = [
    (NumericJudge(float_relative_tolerance=0.1), "7"),
    (ChoiceJudge(), "A"),
    (ExactJudge(), "7"),
    (ExactJudge(normalize=True), "7"),
    (TokensJudge(), "7"),
    (JsonJudge(), "[7]"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join))
def test_any_reply_gets_a_verdict_that_can_be_stored(reply):
    for judge, expected in JUDGED:
        case = Case("1", "Why?", expected=expected, choices=("7", "x"))
        verdict = judge.decide(Evidence("quiz", "", Blueprint(), case, Candidate(reply), None))
        assert msgspec.json.decode(msgspec.json.encode(verdict))["kind"] == verdict.kind


@pytest.mark.parametrize(
    "expected",
    [
        "1e-5",
        "$1,200.50",
        "12 m",
        "-3/4",
        "50%",
        "x = 5",
        ".5",
        "+4",
        "5.",
        "3 x 10^8",
        r"\frac{1}{3}",
        "7\n",
    ],
)
def test_an_expected_number_passes_as_its_own_reply(expected):
    assert [*NumericJudge().case_faults(Case("1", expected=expected))] == []
    assert of_reply(NumericJudge(), expected, expected).passed
