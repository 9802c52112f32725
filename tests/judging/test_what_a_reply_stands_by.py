"""Replies that hold the expected value and another, so that only their wording tells which is the answer."""

import pytest

from runstone.engine.judging.judges import ChoiceJudge, ExactJudge, JsonJudge, MathJudge, NumericJudge
from tests.judging.judged import fenced, of_reply

BAKER = "A baker packs 48 rolls in bags of 6, at $5 a bag. How many dollars does the baker earn a day?"
PLANETS = {"prompt": "Which planet is largest?", "choices": ("Mars", "Venus", "Jupiter", "Saturn")}


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("The baker earns $40 a day. He sells 8 bags at $5 each.", "40"),
        ("The baker earns $40 a day.\n\nHe fills 48 / 6 = 8 bags.", "40"),
        ("The baker earns $40 a day. A rival would earn $50.", "40"),
        ("TL;DR: $40.\n\nHe has 8 bags.", "40"),
        ("So the baker earns $40 a day, which is $280 a week.", "40"),
        ("It is $40. If he didn't bag them, he would get $30.", "40"),
        ("He has $40 after selling 8.", "40"),
        ("The baker earns $35 a day from 7 bags. The last bag gives $40.", "40"),
        ("The baker earns $35 a day at first. Adding a bag makes it $40.", "40"),
        ("The baker earns $35 a day. 35 + 5 = 40", "40"),
        ("So $N \\equiv 40 \\pmod{1000}$.", "40"),
        ("Answer: 45\n\nOops, I miscounted: there are 8 bags, so he earns $40.", "40"),
        ("Answer: 45\n\nNo, that's wrong. It comes to $40.", "40"),
        ("Answer: 40\n\nCould it be 48? No, that is wrong, since 48 counts rolls.", "40"),
        ("Answer: 40\n\nWait, let me check that I made no mistake. 40 / 5 = 8 bags.", "40"),
        ("Some people say the answer is 45. It comes to 40.", "40"),
        ("Answer: 40 cents", "0.40"),
        ("Answer: $40 million", "40000000"),
        ("Answer: 40\n\nHmm, that's not right.", None),
        ("The answer is 40 if all sell, and 35 otherwise.", None),
        ("Maybe 35? Or perhaps 40.", None),
        ("It is one of these:\n- 35\n- 40", None),
        ("I can't determine this. For example, if he had 8 bags he'd get $40.", None),
    ],
)
def test_the_number_read_is_the_one_that_the_reply_stands_by(reply, read):
    verdict = of_reply(NumericJudge(), "40", reply, prompt=BAKER)
    assert (verdict.extracted, verdict.passed) == (read, read == "40")


def test_a_scale_may_be_left_to_a_question_that_counts_in_it():
    assert of_reply(NumericJudge(), "6", "Answer: $6 million", prompt="Triple $2 million.").passed


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("Answer: D\n\nWait, that's wrong. It is Jupiter.", "C"),
        ("Answer: C\n\nHmm, actually it's D.", "D"),
        ("Answer: C. Actually it is a gas giant.", "C"),
        ("The answer is C.\n\nA. Mars? No, this is incorrect.", "C"),
        ("Answer: C\n\nTake D.\nNo, that is not correct.", "C"),
        ("Options A, B and D are smaller, leaving C.", "C"),
        ("It's Jupiter.", "C"),
        ("Answer: C (Saturn)", None),
        ("It could be D, but it could also be C.", None),
    ],
)
def test_the_option_read_is_the_one_that_the_reply_stands_by(reply, read):
    assert of_reply(ChoiceJudge(), "C", reply, **PLANETS).extracted == read


@pytest.mark.parametrize(
    "reply",
    [
        "\\boxed{5}\n\nWait, that double counts. The correct count is 4.",
        "If the side is 1, \\boxed{3}.\n\nIf the side is 2, \\boxed{5}.",
    ],
)
def test_a_box_that_is_taken_back_or_is_one_of_two_cases_does_not_pass(reply):
    assert not of_reply(MathJudge(), "5", reply).passed


@pytest.mark.parametrize(
    ("answer", "passes"),
    [("\\pi", True), ("3.24", True), ("3.25", False), ("\\infty", False), ("3+i", False), ("3.14x", False)],
)
def test_a_case_s_tolerance_lets_near_numbers_pass_and_nothing_else(answer, passes):
    assert of_reply(MathJudge(), "3.14", f"\\boxed{{{answer}}}", tolerance=0.1).passed == passes


@pytest.mark.parametrize(
    ("question", "expected", "reply", "passes"),
    [
        ("How many yards was it?", "3", "Answer: 3 yards", True),
        ("How many field goals were there?", "2", "Answer: two field goals.", True),
        ("He ran 3 yards. How long was it?", "3", "It was 3 yards.", True),
        ("How many days is it?", "30 days", "Answer: 30", True),
        ("He is 6 feet tall. How many yards was it?", "3", "Answer: 3 feet", False),
        ("How many of the million were there?", "3", "Answer: 3 million", False),
        ("It takes days or weeks. How long is it?", "30 days", "Answer: 30", False),
        ("How many days or weeks is it?", "3 days", "Answer: 3 weeks", False),
        ("Which city?", "Oslo", "It's **Oslo**, not Bergen.", True),
        ("Which city?", "Oslo", "Answer: Oslo 🇳🇴", True),
        ("Which city?", "Oslo", "It is Bergen, although many say **Oslo**.", False),
        ("Which city?", "Oslo", "Answer: Oslo (incorrect; it's Bergen)", False),
        ("Which city?", "Oslo", "Answer: Oslo\n\nWait, that's wrong. It is Bergen.", False),
        ("Who?", "Sammy Davis Jr.", "Answer: Sammy Davis, Jr.", True),
    ],
)
def test_a_short_answer_is_judged_by_what_it_asserts(question, expected, reply, passes):
    assert of_reply(ExactJudge(normalize=True), expected, reply, prompt=question).passed == passes


def test_json_that_the_reply_only_supposes_is_not_its_answer():
    reply = fenced('<F>json\n{"n": 1}\n<F>\nIf there were none, I would give:\n<F>json\n{"n": 0}\n<F>')
    assert of_reply(JsonJudge(), '{"n": 0}', reply).extracted == '{"n": 1}'
