import pytest

from runstone.engine.judging.judges import ChoiceJudge
from tests.judging.judged import of_reply

OPTIONS = ("Lyon", "Paris", "Vitamins A and D", "B cells", "Both (A) and (B)", "12", "Nice", "Metz", "Lille")
LISTED = "A. Lyon\nB. Paris\nC. Vitamins A and D\n"


def chosen(reply, **case):
    return of_reply(ChoiceJudge(), "A", reply, **{"choices": OPTIONS, **case}).extracted


@pytest.mark.parametrize(
    "reply",
    [
        "B",
        "(b)",
        "**B**",
        "B. Paris",
        "B) Paris\n\nLyon (A) is smaller.",
        "**B. Paris**\n\nWhy not the others:\n- A. Lyon is smaller.\n- C. Those are vitamins.",
        "Paris",
        "The capital is Paris.",
        "Answer: B",
        "ANSWER: $B$",
        "answer: b",
        "**Answer:** B) Paris",
        "**Correct Answer: B**",
        "## Answer\n\n**B. Paris**",
        "Answer: Option B",
        "Answer: Paris",
        "Answer: Paris (B)",
        "Answer: B because A and C are wrong.",
        "Answer: B. A and C are wrong.",
        "Answer: B, and C is a distractor.",
        "The answer is (B), not (A).",
        "The answer is B as it is the capital.",
        "The answer is B given the map.",
        'The answer is "B".',
        "The correct answer is:\n\n**(B) Paris**",
        "The best answer is B",
        "The final answer is $\\boxed{\\text{B}}$.",
        "\\boxed{\\textbf{(B)}\\ \\text{Paris}}",
        "\\boxed{B: Paris}",
        "The answer is (A). Wait, Lyon is not the capital. The answer is (B).",
        "Answer: A\n\nSorry, I misread the question.\n\nAnswer: B",
        "Answer: B\n\nA common wrong answer is (A).",
        "The answer is (B). If it asked for the largest port, the answer would be (A).",
        "The answer is not (A). It must be option B.",
        "The answer is not listed, but the closest option is (B).",
        f"{LISTED}\nThe correct option is **B**.",
        f"{LISTED}\nTherefore, option B is correct.",
        f"{LISTED}\n**B**",
        "Option A is incorrect. Option B is correct. Option C is incorrect.",
        "It is on the Seine, which corresponds to option B.",
        "I would go with B.",
        "I think it's B.",
        "A) Lyon ❌\nB) Paris ✅",
        '{"choice": "B"}',
        "The answer is (A)? No. The answer is (B).",
        "Lyon is too small.\n\nTherefore, the capital is **B. Paris**.",
        "答案是B。",
        "故选B",
        "La réponse est B.",
        "The answer is (B).\n\nQuestion: Which is a fish?\nOptions:\nA. Cod\nThe answer is (A).",
        'I end with "Answer: X", as asked.\n\nAnswer: B',
    ],
)
def test_the_option_that_a_reply_chooses_is_read(reply):
    assert chosen(reply) == "B"


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("Answer: C. Vitamins A and D", "C"),
        ("Answer: B cells", "D"),
        ("The answer is (E) Both (A) and (B).", "E"),
        ("Answer: Both (A) and (B)", "E"),
        ("\\boxed{12}", "F"),
        ("Hence $12$ is the answer.", "F"),
        ("Answer: I", "I"),
        ("Answer: A Lyon", "A"),
    ],
)
def test_an_options_own_text_is_not_taken_for_other_letters(reply, letter):
    assert chosen(reply) == letter


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is (D) and (E).",
        "Answer: A or B",
        "Answer: A, B",
        "Answer: A/B",
        "Answer: AB",
        "Answer: B (or maybe C)",
        "The answer is either (A) or (B).",
        "The answer is (A) Lyon and (B) Paris.",
        "\\boxed{A}, \\boxed{B}",
        "Answer: A\nAnswer: B",
        "The correct answers are A and B.",
        "(A) is correct. (B) is correct.",
        "Both A and B are correct.",
        "The answer is not (A).",
        "Answer: A city on the Seine.",
        "A city on the Seine.",
        "I think that nobody knows.",
        "Answer: Z",
        "Answer: None of the above.",
        "It is Lyon or Paris.",
        "It is not Paris.",
        LISTED,
        "(A) is too small. (B) is large.",
        "Answer: B C",
        "Hard to say.\n\nQuestion: Which fish swims upstream?\nAnswer: A",
    ],
)
def test_several_options_or_none_are_no_answer(reply):
    assert of_reply(ChoiceJudge(), "A", reply, choices=OPTIONS).kind == "no_answer"


def test_options_may_stand_in_the_prompt_and_the_key_in_brackets():
    prompt = "Which?\nOptions:\n(A) Lyon\n(B) Paris"
    for reply in ("B", "(B)", "So the answer is Paris."):
        assert of_reply(ChoiceJudge(), "(B)", reply, prompt=prompt).passed
