import gzip
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runstone.engine.judging.judges import MathJudge
from runstone.engine.judging.maths import boxed_answer, equivalent, is_readable
from tests.judging.judged import of_reply
from tests.support.shared_data import shared_data


def table():
    for line in Path(__file__).with_name("maths_answers.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            expected, *rest = re.split(" (==|!=) ", line)
            marked = zip(rest[::2], rest[1::2], strict=True)
            yield expected, [(answer, mark == "==") for mark, answer in marked]


TABLE = list(table())


def verdict(expected, reply, **case):
    return of_reply(MathJudge(), expected, reply, **case)


@pytest.mark.parametrize(("expected", "answers"), TABLE, ids=[expected for expected, _ in TABLE])
def test_a_boxed_answer_passes_only_if_it_is_mathematically_the_expected_one(expected, answers):
    found = [(answer, verdict(expected, f"So it is $\\boxed{{{answer}}}$.").passed) for answer, _ in answers]
    assert found == answers


@pytest.mark.parametrize("form", ["{}", "\\boxed{{{}}}", "Some working.\n\n**Answer:** ${}$"])
def test_every_expected_value_passes_as_its_own_answer(form):
    values = [expected for expected, _ in TABLE] + [
        "$n$ is even",
        "All odd primes",
        "Player 1 wins",
        "no solution",
    ]
    assert [value for value in values if not verdict(value, form.format(value)).passed] == []


@pytest.mark.parametrize(
    ("expected", "reply"),
    [
        (r"\frac12", "Final Answer: The final answer is $\\frac{1}{2}$. I hope it is correct."),
        (r"\frac12", "## Step 3\nThe final answer is: $\\boxed{0.5}$"),
        (r"\frac12", "First $\\boxed{3}$. Wait, I divided wrongly.\n\n\\[\n\\boxed{\\dfrac{1}{2}}\n\\]"),
        (r"\frac12", "$\\boxed{3}$\n\nWait, that is a mistake. The answer is $1/2$."),
        (r"\frac12", "<think>\\boxed{3}</think>It is $\\boxed{\\frac12}$, or $\\boxed{0.5}$."),
        (r"\frac12", "\\boxed{\\frac12}\n\nI have put my answer in \\boxed{}, as in \\boxed{answer}."),
        (r"\frac12", "\\boxed{\\frac12}\n\nQuestion: What is 1 + 2?\nAnswer: \\boxed{3}"),
        (r"\frac13", "$\\boxed{\\frac13}$\n\n**Answer:** about 0.33"),
        (r"\frac13", "$p = \\boxed{\\frac13} \\approx \\boxed{0.33}$"),
        (r"\frac13", '{"reasoning": "One of 3.", "answer": "\\\\frac{1}{3}"}'),
        (r"\frac13", "<answer>\n\\frac{1}{3}\n</answer>"),
        (r"\frac13", "We count 2 of 6.\n\nThe probability is **1/3**."),
        (r"\frac13", "We count 2 of 6.\n\nTherefore, the probability is:\n\\[\n\\frac{1}{3}\n\\]"),
        (r"\frac13", "We count 2 of 6. So $p = \\frac{2}{6} = \\frac13$.\n\nLet me know if you need step 2!"),
        (r"\frac13", "所以答案是 $\\frac{1}{3}$。"),
        (r"3\sqrt2", "The answer is $3\\sqrt{2}$ cm, since the side is 3."),
        (r"3\sqrt2", "**Final Answer:** The diagonal of $ABCD$ is \\(\\sqrt{18}\\) units."),
        ("12", "She began with 20.\nShe now has 12 apples left."),
        ("12", "$\\boxed 12$"),
        (">", "The sign is $\\boxed{>}$."),
        ("12", "We add 5 and 7\nA: 12"),
        ("12", 'So the final answer is "12".'),
        ("12", "We add them up.\n\nThere are 12 red blocks in the tower."),
        ("1,-2", "The roots are $\\boxed{1}$ and $\\boxed{-2}$."),
        ("1,-2", "The roots:\n\n- $x = \\boxed{-2}$\n- $x = \\boxed{1}$"),
        ("1,-2", "Answer: $x = 1$ or $x = -2$"),
        ("(1,2)", "Thus $x = \\boxed{1}, y = \\boxed{2}$."),
        ("(1,2]", "The answer is the interval $(1, 2]$."),
        (r"\text{even}", "We have f(-x) = f(x). The function is even."),
    ],
)
def test_the_declared_answer_is_read_as_models_write_it(expected, reply):
    assert verdict(expected, reply).passed


@pytest.mark.parametrize(
    "reply",
    [
        "It is $\\boxed{3}$ or $\\boxed{4}$.",
        "\\boxed{3}\n\\boxed{4}",
        "The answer is 3 or 4.",
        "The answer is **4** or 5.",
        "The answer is not 4.",
        "The answer is at least 4.",
        "So x cannot be 4.",
        "We try it.\n\nIt is not **4**.",
        "The answer is 4 or more.",
        "We need more than 4 of them.",
        "We get 4 first, but $\\boxed{5}$.",
        "The answer is $2\\sqrt{4}x$.",
    ],
)
def test_a_hedge_or_a_mention_does_not_pass(reply):
    assert not verdict("4", reply).passed


@pytest.mark.parametrize(
    "reply",
    ["", "We try again, and x is 4.\n" * 40, "We expand it.\nThen the next term is 4", "<think>\\boxed{4}"],
)
def test_a_reply_that_never_concludes_has_no_answer(reply):
    assert verdict("4", reply).kind == "no_answer"


def test_an_expected_sentence_passes_as_a_whole_reply():
    assert verdict("The second player is the winner", "The second player is the winner\n").passed
    assert not verdict("The second player is the winner", "The first player is the winner").passed


def test_a_statement_about_another_letter_does_not_pass():
    assert [verdict("A is larger", f"Answer: {letter} is larger").passed for letter in "AB"] == [True, False]


def test_several_answers_are_no_answer_where_one_is_expected():
    reply = "It is $\\boxed{3}$ or $\\boxed{4}$."
    assert [verdict(expected, reply).kind for expected in ("4", "4, 5", "4, 3")] == [
        "no_answer",
        "wrong_answer",
        "passed",
    ]


def test_real_replies_get_their_labels_and_real_expected_values_are_readable():
    with gzip.open(shared_data("replies/maths.jsonl.gz")) as lines:
        rows = [json.loads(line) for line in lines]
    differing = [
        row
        for row in rows
        if verdict(row["expected"], row["reply"], prompt=row["prompt"]).passed != row["correct"]
    ]
    # That reply answers 20/3, so its label is wrong.
    assert [(row["expected"], row["correct"]) for row in differing] == [("6\\frac23", False)]
    assert all(is_readable(row["expected"]) for row in rows)


def test_a_verdict_shows_what_was_read_and_by_which_rule():
    found = verdict("2", "So $\\boxed{5\\sqrt{2}}$.")
    assert (found.kind, found.extracted, found.rule) == ("wrong_answer", "5\\sqrt{2}", "box")
    assert verdict("2", "\\boxed{3}", also_accepted=("\\sqrt9",)).passed


@pytest.mark.parametrize(
    "answer",
    [
        "9^{9^{9^9}}",
        "100000!",
        "\\binom{10^9}{10^8}",
        "\\sin(10^{9000})",
        "e^{e^{e^{e^9}}}",
        "(" * 900 + "1" + ")" * 900,
        "1^" * 900 + "1",
        "2999!+" * 300 + "1",
        "\\{\\pm1\\pm1\\pm1," * 20 + "1" + "\\}" * 20,
        "1+" * 1_000_000 + "1",
        "\\boxed{" * 300_000,
    ],
    ids=lambda answer: answer[:20],
)
def test_an_answer_too_large_to_work_out_is_scored_and_equals_only_itself(answer):
    assert verdict("\\pi + x", f"\\boxed{{{answer}}}").kind in ("wrong_answer", "no_answer")
    assert equivalent(answer, answer)


PIECES = [piece for expected, answers in TABLE for piece in re.findall(r"\\?[a-z]+|\S", expected)]


@given(st.sampled_from(TABLE), st.lists(st.sampled_from(sorted(set(PIECES))), max_size=10).map(" ".join))
def test_no_text_raises_and_any_that_is_readable_equals_itself_in_a_box(row, text):
    equivalent(row[0], text)
    assert not is_readable(text) or equivalent(text, f"\\boxed{{{text}}}")


def test_an_importer_can_tell_maths_and_take_it_from_a_worked_solution():
    assert [is_readable(text) for text in ("\\frac{1}{2}", "[1, 2)", "\\frac{1}", "50 @ 3")] == [1, 1, 0, 0]
    assert boxed_answer("First $\\boxed{1}$, so $\\boxed{\\{\\frac{1}{2}\\}}$.") == "\\{\\frac{1}{2}\\}"
    assert boxed_answer("They are $\\boxed{1}$ and $\\boxed{2}$.") == "1, 2"
    assert boxed_answer("It is $\\boxed 9$.") == "9"
    assert boxed_answer("It is 9, or \\boxed{") is None
