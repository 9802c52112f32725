"""Replies whose verdict turns on the words around the answer, or on what the question asks. Model-written."""

import pytest

from runstone.engine.judging.judges import ChoiceJudge, ExactJudge, JsonJudge, MathJudge, NumericJudge
from tests.judging.judged import fenced, of_reply

PAGES = "Kim reads 12 pages on Monday and twice as many on Tuesday. How many pages does she read in total?"
RUN = "Tom runs for half an hour on each of 3 days. How many minutes does he run?"


@pytest.mark.parametrize(
    ("question", "expected", "passing", "failing"),
    [
        (PAGES, "36", ["about 36", "It adds up to 36.", "~~30~~ 36"], ["at least 36", "up to 36", ">36"]),
        (PAGES, "36", ["36, at least by my count"], ["36 or more", "36 (or fewer)", "36+", "just under 36"]),
        (PAGES, "36", ["x = 36"], ["2x = 36", "half of 36", "36 dozen", "36 minus 1", "36%", "~~36~~ 30"]),
        ("What is the lowest mark that passes?", "36", ["at least 36", "36 or higher"], ["at most 36"]),
        ("How many boxes can it hold?", "36", ["up to 36", "no more than 36"], ["at least 36"]),
        ("What percentage are hens?", "60", ["60%", "12 hens, or 60%"], ["12, or 40%"]),
        ("If 4x = 72, what is 2x?", "36", ["2x = 36"], ["3x = 36"]),
        ("How much profit did he make?", "70000", ["$70k"], ["a loss of $70,000", "$70"]),
        (RUN, "90", ["1.5 hours (90 minutes)", "90 minutes = 1.5 hours"], ["90 hours"]),
        ("Give 7/3 to two decimals.", "2.33", ["7/3 ≈ 2.33", "2.333, which rounds to 2.33"], ["7/3"]),
    ],
)
def test_a_number_passes_only_as_the_amount_that_was_asked_for(question, expected, passing, failing):
    verdicts = {
        answer: of_reply(NumericJudge(), expected, f"Answer: {answer}", prompt=question).passed
        for answer in (*passing, *failing)
    }
    assert [answer for answer, passed in verdicts.items() if passed] == passing


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("Kim reads **36 pages** in total.\n\n1. **Monday:** 12\n2. **Tuesday:** 2 × 12 = 24", "36"),
        ("**Pages read: 24**\n\nAdding Monday: 12 + 24 = 36", "36"),
        ("Kim reads **30 pages** in total.\n\nWait, let me redo that: 12 + 24 = 36.", "36"),
        ("36 pages in all: 12 on Monday and 24 on Tuesday.", "36"),
        ("She reads 12 pages and 24 pages, for 36 pages in total.", "36"),
        ("So it is **36 pages**.\n\n> **Tip:** twice means times 2.", "36"),
        ("12 + 24 = 36.\n\nI can also work it out for 7 days.", "36"),
        ("She reads 12 plus 24, or 36.", "36"),
        ("That comes to 36, an average of 18 a day.", "36"),
        ("<solution>36</solution>", "36"),
        ("It depends.\n\n- If twice Monday's: **24**\n- If both days count: **36**", None),
        ("I don't think the answer is 36.", None),
        ("36 is wrong.", None),
    ],
)
def test_a_breakdown_a_tip_or_a_doubt_is_not_taken_for_the_number(reply, read):
    assert of_reply(NumericJudge(), "36", reply, prompt=PAGES).extracted == read


@pytest.mark.parametrize(
    ("question", "reply", "passes"),
    [
        ("How many ways are there?", r"\boxed{7\%}", False),
        ("By what percent did it rise?", r"\boxed{7\%}", True),
        ("Solve $2x + 3 = 17$.", r"\boxed{2x=7}", False),
        ("Solve $t^2 = 49$.", r"\boxed{t^2=7}", False),
        ("If 4x = 14, what is 2x?", r"\boxed{2x=7}", True),
        (r"If $x+\frac1x=3$, find $x^2+\frac{1}{x^2}$.", r"\boxed{x^{-2}+x^2=7}", True),
        ("Find the modulus of $z$.", r"\boxed{|z|=7}", True),
        ("Find it.", "We count.\n\nSo the number of primes that are odd is $7$. ∎", True),
        ("Find it.", "We count.\n\nSo the count for which it holds is\n\\[\n7.\n\\]", True),
        ("Find it.", "The area is $7$. This uses the side $s = 1$.", True),
        ("Find it.", "**7**\n\nIt factors as $(x-7)^2 = 0$.", True),
        ("Find it.", "**7**\n\nThe roots are 3 and 5. The sum is $8$.", False),
        ("Find it.", "Answer: $x = 7$ (the root $x=-1$ is extraneous)", True),
        ("Find it.", "We add.\n\nThe area is $x^2 = 7$.", True),
        ("Find it.", "We add.\n\nSo we get $2x = 7$.", False),
        ("Find it.", "I don't think the answer is 7.", False),
    ],
)
def test_a_formula_is_judged_in_the_light_of_its_question(question, reply, passes):
    assert of_reply(MathJudge(), "7", reply, prompt=question).passed == passes


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("✅ **C. Jupiter**\n\nIt is a gas giant.", "C"),
        ("Answer → C", "C"),
        ("The biggest is **C. Jupiter**.\n\nSaturn (D) comes second.", "C"),
        ("Answer: ~~D~~ _C_", "C"),
        ("The answer is C rather than D.", "C"),
        ("It is Jupiter (option C), followed by Saturn (option D).", "C"),
        ("| C | ✓ |\n| D | ✗ |", "C"),
        ("- **A:** Incorrect.\n- **B:** Incorrect.\n- **C:** Correct.", "C"),
        ("Jupiter outgrows each other planet and is largest.", "C"),
        ("None of the options fits exactly, though C is closest.", "C"),
        ("There is no doubt that C is correct.", "C"),
        ("None of the options is right, although C is closest in spelling.", None),
        ("I don't think C is correct.", None),
        ("Neither D nor C is correct.", None),
        ("Either D or C is correct.", None),
        ("The least likely answer is C.", None),
        ("Answer: C and/or D", None),
        ("Answer: C or Saturn", None),
        ("Answer: C, but D is also correct.", None),
        ("Answer: C (by mass) or D (by rings)", None),
        ("Answer: Saturn (C)", None),
        ("Let me first look at option C.", None),
        ("The largest planet is bigger than Jupiter.", None),
    ],
)
def test_an_option_is_chosen_only_where_the_reply_asserts_it(reply, read):
    planets = {"prompt": "Which planet is largest?", "choices": ("Mars", "Venus", "Jupiter", "Saturn")}
    assert of_reply(ChoiceJudge(), "C", reply, **planets).extracted == read


@pytest.mark.parametrize(
    ("question", "expected", "reply", "passes"),
    [
        ("Who wrote Peer Gynt?", "Ibsen", "Ibsen wrote Peer Gynt.", True),
        ("Who wrote Peer Gynt?", "Ibsen", "Sure! It was written by **Ibsen** in **1867**.", True),
        ("Who wrote Peer Gynt?", "Ibsen", "Answer: The author is Ibsen.", True),
        ("Who wrote Peer Gynt?", "Ibsen", "Answer: **Ibsen**'s wife", False),
        ("Who wrote Peer Gynt?", "Ibsen", "It was written by Lie, a friend of **Ibsen**.", False),
        ("Who wrote Peer Gynt?", "Ibsen", "Answer: Ibsen (no, Lie)", False),
        ("Which film?", "Beautiful", "Answer: Life Is Beautiful", False),
        ("In what year?", "1867", "It came out before **1867**.", False),
        ("What is the capital of France?", "Paris", "Answer: Paris, France", True),
        ("What is the capital of France?", "Paris", "Answer: Paris, Texas", False),
        ("Which city?", "Bogota", "Answer: Bogotá", True),
        ("Conjugate it.", "está", "Answer: esta", False),
        ("When?", "2024-03-01", "Answer: March 1, 2024", True),
        ("When?", "2024-03-01", "Answer: 3 January 2024", False),
        ("When?", "October 23, 2018", "Answer: Oct. 23, 2018", True),
        ("How much?", "120,000 euros", "Answer: €120000", True),
        ("How much?", "120,000 euros", "Answer: $120,000", False),
        ("Where?", "dining_room", "Answer: dining room", True),
        ("Who?", "J. K. Rowling", "Answer: J.K. Rowling", True),
        ("Botany is the study of what?", "Plants", "Botany is the study of plants.", True),
        ("How many?", "15", "Answer: fifteen", True),
        ("Is it?", "yes", "Answer: True", True),
        ("Is it?", "yes", "Yes, some say so, but the truth is no.", False),
        ("Classify it.", "positive", "Sentiment: Positive", True),
        ("Which name?", "_private", "Answer: _private", True),
    ],
)
def test_a_short_answer_may_be_dressed_but_not_changed(question, expected, reply, passes):
    assert of_reply(ExactJudge(normalize=True), expected, reply, prompt=question).passed == passes


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ("Answer: `a b`", True),
        ("a b<|im_end|>", True),
        ("Answer: a b\n\nWait, that's wrong. It is b a.", False),
    ],
)
def test_a_text_to_the_letter_is_also_what_the_reply_stands_by(reply, passes):
    assert of_reply(ExactJudge(), "a b", reply).passed == passes


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("<F>json\n[1]\n<F>\nThe schema I used:\n<F>json\n[2]\n<F>", "[1]"),
        ("<F>json\n[2]\n<F>\nFixed to match the schema:\n<F>json\n[1]\n<F>", "[1]"),
        ("<F>json\n[2]\n<F>\nFinal answer: [1]", "[1]"),
        ("[1]\n\nIt is not [2]", "[1]"),
        ("[1]\n\nQuestion: And the next?\n[2]", "[1]"),
        ("Option 1:\n<F>json\n[2]\n<F>\nOption 2:\n<F>json\n[1]\n<F>", None),
    ],
)
def test_json_in_an_aside_or_past_the_turn_is_not_the_answer(reply, read):
    assert of_reply(JsonJudge(), "[1]", fenced(reply)).extracted == read
