"""Replies that declare no answer, and state it as people do. Model-written."""

import pytest

from runstone.engine.judging.judges import ChoiceJudge, ExactJudge, JsonJudge, MathJudge, NumericJudge
from tests.judging.judged import definition, fenced, of_reply, read


def passing(judge, expected, replies, question, **case):
    return [reply for reply in replies if of_reply(judge, expected, reply, prompt=question, **case).passed]


@pytest.mark.parametrize(
    ("question", "expected", "right", "wrong"),
    [
        (
            "What is the capital of Canada?",
            "Ottawa",
            [
                "The capital is Ottawa, located in Ontario.",
                "While Toronto is larger, the capital is Ottawa.",
                "Many assume Toronto, but the capital is Ottawa.",
                "Ottawa serves as the capital of Canada.",
                "Capital: Ottawa",
                "La capitale du Canada est Ottawa.",
            ],
            [
                "The capital is Toronto, near Ottawa.",
                "It might be Ottawa, or it might be Toronto.",
                "Some candidates:\n- Ottawa\n- Toronto",
                "Answer: Ottawa, as well as Toronto",
                "Answer: Ottawa - or maybe Toronto",
                "Answer: Ottawa in summer and Toronto in winter",
                "Answer: somewhere outside Ottawa",
            ],
        ),
        (
            "Who painted The Scream?",
            "Edvard Munch",
            ["Edvard Munch painted it around 1893.", "It is by the Norwegian painter Edvard Munch."],
            ["It was painted by a student of Edvard Munch.", "Edvard Munch did not paint it."],
        ),
        (
            "Is the review positive or negative?",
            "positive",
            ["It's a positive review.", "I would classify it as positive.", '{"label": "positive"}'],
            [
                "It is far from positive.",
                "Positive: 30%\nNegative: 70%",
                "It sounds positive, but is a joke.",
            ],
        ),
        (
            "Is 17 a prime?",
            "yes",
            ["It has no divisor, so yes.", "Let's try 2 and 3.\n\n**Yes**, it is.", "Yes it is."],
            ["Yes. Wait, that's wrong. So no."],
        ),
        (
            "In which year did the Titanic sink?",
            "1912",
            ["It sank on 15 April 1912.", "Answer: April 15, 1912"],
            ["It was built in 1912, and it sank in 1913.", "It sank a year after 1912."],
        ),
        (
            "Today is Christmas Eve 2020. What is the date tomorrow?",
            "12/25/2020",
            ["Today is 12/24/2020. Tomorrow is 12/25/2020."],
            ["Today is 12/25/2020. Tomorrow is 12/26/2020."],
        ),
        ("Sort: pear fig", "fig pear", ["Sorted:\n\nfig, pear", "1. fig\n2. pear"], ["1. pear\n2. fig"]),
        ("What is the longest river?", "Nile", ["It is the Nile River."], ["It is the Blue Nile."]),
        ("Which state lies west of Maryland?", "Virginia", [], ["The state lies in West Virginia."]),
        ("Which gas is most common?", "nitrogen", ["The most common gas is nitrogen."], []),
        ("Which film?", "Star Wars", [], ["Answer: Star Wars: A New Hope"]),
        ("中国的首都是哪里？", "北京", ["中国的首都是北京。"], ["中国的首都是上海。"]),
    ],
)
def test_a_short_answer_is_what_the_main_clause_adds_to_the_question(question, expected, right, wrong):
    assert passing(ExactJudge(normalize=True), expected, right + wrong, question) == right


@pytest.mark.parametrize("judge", [NumericJudge(), MathJudge()])
def test_the_value_of_another_formula_is_not_the_one_asked_for(judge):
    right = [r"\boxed{a+b=5}", r"\boxed{b+a=5}", r"\boxed{S=5}"]
    wrong = [r"\boxed{a-b=5}", "So $a - b = 5$.", "a = 5"]
    assert passing(judge, "5", right + wrong, "If $a=4$ and $b=1$, find $a+b$.") == right


@pytest.mark.parametrize(
    ("question", "expected", "right", "wrong"),
    [
        ("What do the glasses cost in total?", "64", ["$64, at $4 each."], ["They cost $64 each."]),
        ("What does a glass cost?", "64", ["They cost $64 each."], []),
        ("Ann is twice as old as Ben. How old is Ann?", "14", ["Ann is 14 and Ben is 7."], ["Ben is 14."]),
        ("If x + y = 10 and x - y = 2, what is y?", "4", ["y = 4, x = 6"], ["y = 6, x = 4"]),
        (
            "A farm has hens and goats. How many goats are there?",
            "8",
            ["There are 8 goats and 12 hens.", "Goats: 8\nHens: 12"],
            ["There are 8 hens and 12 goats.", "Goats: 12\nHens: 8"],
        ),
        ("In what year was the landing?", "1969", ["Apollo 11 landed on July 20, 1969."], []),
        (
            "What is its area?",
            "36",
            ["The area is 36 m², and the perimeter is 26 m."],
            ["The area is 26 m² and the perimeter is 36 m."],
        ),
        ("How many does he have now?", "20", ["He lost 30 and has 20 now."], ["He lost 20 and has 30 now."]),
        ("How cold is it?", "-5", ["It is 5 degrees below zero."], ["It is 5 degrees."]),
        ("How many hours?", "2.5", ["Two and a half hours."], ["2,5"]),
        ("Wie viel kosten die Äpfel?", "1200.5", ["1.200,50 Euro", "1200.5"], ["1.200 Euro"]),
    ],
)
def test_a_number_counts_only_for_what_it_is_said_of(question, expected, right, wrong):
    assert passing(NumericJudge(), expected, right + wrong, question) == right


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("Which is not a mammal?", ["The shark is not a mammal."], ["The shark is a mammal."]),
        ("Which statement is false?", ["Statement B is false."], ["B is true, and C is false."]),
        ("Which is a fish?", ["I'd say B.", "正解はBです。", "La réponse est la B."], ["I'd say B or C."]),
    ],
)
def test_an_option_is_chosen_in_the_terms_of_its_question(question, right, wrong):
    assert passing(ChoiceJudge(), "B", right + wrong, question, choices=("Bat", "Shark", "Whale")) == right


def test_a_text_to_the_letter_may_stand_in_a_phrase_or_in_markdown():
    right = ["The answer is olleh.", "**olleh**", "`olleh`"]
    assert passing(ExactJudge(), "olleh", [*right, "The answer is not olleh.", "olleh."], "Reverse.") == right


@pytest.mark.parametrize(
    ("lead_in", "stands"),
    [("It is not this:", False), ("Don't use this:", False), ("It tells if n is odd or not:", True)],
)
def test_a_lone_block_that_the_reply_disowns_is_not_its_answer(lead_in, stands):
    for judge in (ExactJudge(), JsonJudge()):
        assert of_reply(judge, "[7]", fenced(f"{lead_in}\n<F>\n[7]\n<F>")).passed == stands
    program = read(definition(sandboxed=True), fenced(f"{lead_in}\n<F>python\nprint(7)\n<F>")).program
    assert bool(program) == stands


@pytest.mark.parametrize(
    "reply",
    [
        "You can write `print(int(input()) + 1)`, where `int` parses the line.",
        "Use `print(int(input()) + 1)`, not `print(input() + 1)`.",
        "Like so.\n\n    print(int(input()) + 1)\n\nThat is all.",
    ],
)
def test_a_program_may_be_inline_or_indented_code(reply):
    assert read(definition(sandboxed=True), reply).program.strip() == "print(int(input()) + 1)"
