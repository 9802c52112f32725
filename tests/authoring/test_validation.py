import msgspec
import pytest

from runstone.engine.authoring import validation
from runstone.engine.authoring.validation import validated
from runstone.engine.domain.challenge import Blueprint, Case, Challenge
from runstone.engine.domain.digests import digest_of
from runstone.engine.errors import InvalidInput, TooLarge
from runstone.engine.judging.judges import (
    CheckerJudge,
    CheckJudge,
    ContainsJudge,
    ExactJudge,
    NumericJudge,
    RegexJudge,
    RubricJudge,
    TokensJudge,
)
from runstone.engine.judging.judges.rubric import Dimension

PYTHON = Blueprint("python")
RIGHT = Dimension("right")


def case(**fields):
    return Case(**{"id": "1", "prompt": "Why?", "expected": "7", **fields})


def quiz(*cases, **fields):
    return Challenge(
        **{"slug": "quiz", "title": "Quiz", "judge": ExactJudge(), "cases": cases or (case(),), **fields}
    )


@pytest.mark.parametrize(
    ("challenge", "message"),
    [
        (quiz(cases=()), "there are no cases"),
        (quiz(case(), case(id="1 ")), "row 2: the id '1' is already used by cases row 1"),
        (quiz(case(id="")), "row 1: id is missing"),
        (quiz(case(id="a\0")), "row 1: id .* control character"),
        (quiz(case(id="a" * 201)), "row 1: id is over the limit"),
        (quiz(case(prompt=None)), "nothing to ask"),
        (quiz(case(expected=None)), "row 1: expected is missing"),
        (quiz(case(check="pass")), "would ignore check"),
        (quiz(judge=CheckJudge(), blueprint=PYTHON), "row 1: check is missing"),
        (quiz(case(check="assert ("), judge=CheckJudge(), blueprint=PYTHON), "check is not valid Python"),
        (quiz(case(check="pass"), judge=CheckJudge()), "needs blueprint.sandbox_type"),
        (quiz(judge=CheckerJudge(""), blueprint=PYTHON), "judge.program is missing"),
        (quiz(case(expected=" "), judge=ContainsJudge()), "any answer would pass"),
        (quiz(case(expected="1,5"), judge=NumericJudge()), "not one number; write decimals with a point"),
        (quiz(case(also_accepted=("(",)), judge=RegexJudge()), "also_accepted .* not a valid regular"),
        (quiz(judge=ExactJudge(extract="[")), "judge.extract .* not a valid regular"),
        (quiz(judge=ExactJudge(extract="(?:a{300}){300}")), "repeats too much"),
        (quiz(judge=ExactJudge(extract="(?x)(a{3 00}) #\n{300}")), "repeats too much"),
        (quiz(judge=ExactJudge(extract="(?x)a{1#,\n000000}")), "repeats too much"),
        (quiz(judge=ExactJudge(extract="(a{300}){e<=0}{300}")), "repeats too much"),
        (quiz(judge=ExactJudge(extract="(" * 16 + "a" + "+b)" * 16)), "repeats too much"),
        (quiz(judge=TokensJudge(float_absolute_tolerance=float("inf"))), "finite"),
        (quiz(judge=RubricJudge("", (RIGHT,))), "needs judge.model"),
        (quiz(judge=RubricJudge("lab:judge", ())), "judge.dimensions"),
        (quiz(judge=RubricJudge("lab:judge", (RIGHT, RIGHT))), "same name"),
        (quiz(judge=RubricJudge("lab:judge", (Dimension("a", levels=("ok", "OK")),))), "different levels"),
        (quiz(blueprint=Blueprint("python", 0)), "timeout_seconds"),
        (quiz(slug="submissions"), "reserved"),
        (quiz(slug="ch_1"), "reserved"),
        (quiz(slug="a/b"), "the slug"),
        (quiz(slug="a\n"), "the slug"),
        (quiz(title="\x1b[2J"), "title .* control character"),
    ],
)
def test_a_challenge_that_could_not_be_judged_fairly_is_refused(challenge, message):
    with pytest.raises(InvalidInput, match=message):
        validated(challenge)


def test_a_programs_input_is_limited_in_bytes():
    assert validated(quiz(case(input="語" * 66_666 + "ab"), blueprint=PYTHON))
    with pytest.raises(TooLarge, match="row 1: input is 200,001 bytes"):
        validated(quiz(case(input="語" * 66_667), blueprint=PYTHON))


def test_the_size_limit_is_that_of_the_json_that_is_sent(monkeypatch):
    challenge = quiz(case(), case(id="2"))
    monkeypatch.setattr(validation, "MAX_CHALLENGE_BYTES", len(msgspec.json.encode(challenge)) - 1)
    with pytest.raises(TooLarge, match="row 2: the challenge passes its limit"):
        validated(challenge)


def test_a_refusal_counts_every_problem_and_stays_short():
    with pytest.raises(InvalidInput, match=r"(?s)^5,000 problems.*row 25: .*and 4,975 more$") as refusal:
        validated(quiz(*(case(id=str(number), expected=None) for number in range(5_000))))
    assert len(refusal.value.message) < 3_000


def test_spellings_of_one_challenge_have_one_digest():
    clean = quiz(
        case(prompt="a\nb", expected="\ufffd\n"), judge=RubricJudge("lab:judge", (Dimension("a", 1.0),))
    )
    saved = quiz(
        case(prompt="a\r\nb", input="", expected="\ud83c\r"),
        judge=RubricJudge("lab:judge", (Dimension("a"),)),
    )
    assert (
        digest_of(validated(saved)) == digest_of(validated(clean)) == digest_of(validated(validated(saved)))
    )
