"""Multiple choice in the layouts that it is published in. The first row's right choice is always Paris."""

import json
from collections import Counter

import pytest

from tests.authoring.folders import asked, lines, parquet, passes, write

Q = "Where is the Louvre?"
CITIES = ["Lyon", "Paris", "Nice", "Metz"]
ARC = {"text": CITIES, "label": list("ABCD")}
OLD_ARC = {"stem": Q, "choices": [{"text": t, "label": x} for t, x in zip(CITIES, "ABCD", strict=True)]}
MMLU = {"question": Q, "subject": "art", "choices": CITIES, "answer": 1}
WRONG = {f"Incorrect Answer {n}": city for n, city in enumerate(["Lyon\n", "Nice", "Metz"], 1)}
NOTES = {"Pre-Revision Question": "Where might the Louvre be?", "Expert Validator_EV_1": "x"}
LONG = "A remark of several words."

LAYOUTS = {
    "MMLU.csv": f",Question,A,B,C,D,Answer,Subject\n0,{Q},Lyon,Paris,Nice,Metz,B,art\n",
    "MMLU with no header.csv": f"{Q},Lyon,Paris,Nice,Metz,B\nWhich is it?,input,output,text,answer,D\n",
    "MMLU with a subject and no header.tsv": f"{Q}\tLyon\tParis\tNice\tMetz\tB\tart\n",
    "MMLU.jsonl": lines(MMLU, {**MMLU, "answer": 0}),
    "MMLU.parquet": parquet(MMLU, features={"answer": {"names": list("ABCD"), "_type": "ClassLabel"}}),
    "MMLU-Pro.parquet": parquet(
        {"question": Q, "options": CITIES, "answer": "B", "answer_index": 1, "cot_content": LONG},
        compression="zstd(3)",
    ),
    "GPQA.json": json.dumps(
        [
            {
                **NOTES,
                "Question": Q,
                "Correct Answer": "Paris\n",
                **WRONG,
                "Subdomain": "a",
                "High-level domain": "b",
            }
        ]
    ),
    "ARC.parquet": parquet({"id": "a", "question": Q, "choices": ARC, "answerKey": "B"}),
    "ARC with numbers.jsonl": lines(
        {"question": Q, "choices": {**ARC, "label": list("1234")}, "answerKey": "2"},
        {"question": Q, "choices": ARC, "answerKey": "A"},
    ),
    "ARC from pandas.csv": f"question,choices,answerKey\n{Q},\"{{'text': array({CITIES}, dtype=object), "
    f"'label': array({list('ABCD')}, dtype=object)}}\",B",
    "CommonsenseQA.jsonl": lines({"answerKey": "B", "question": {**OLD_ARC, "question_concept": "a b c"}}),
    "OpenBookQA.jsonl": lines({"question_stem": Q, "choices": ARC, "answerKey": "B", "fact1": LONG}),
    "AQuA.jsonl": lines(
        {"question": Q, "options": ["A)A)Lyon", "B)B)Paris"], "rationale": LONG, "correct": "B"}
    ),
    "AGIEval.jsonl": lines({"question": Q, "options": ["(A)Lyon", "(B)Paris"], "label": "B", "answer": None}),
    "MathQA.jsonl": lines({"Problem": Q, "options": "a ) Lyon , b ) Paris , c ) Nice", "correct": "b"}),
    "MedQA.jsonl": lines(
        {"question": Q, "answer": "Paris", "options": {"A": "Lyon", "B": "Paris"}, "answer_idx": "B"}
    ),
    "HellaSwag.jsonl": lines(
        {
            "ind": 4,
            "activity_label": "Art",
            "ctx_a": Q,
            "ctx_b": "",
            "ctx": Q,
            "endings": CITIES,
            "label": "1",
        }
    ),
    "WinoGrande.jsonl": lines({"sentence": f"{Q} _", "option1": "Paris", "option2": "Lyon", "answer": "1"}),
    "PIQA.jsonl": lines({"goal": Q, "sol1": "Lyon", "sol2": "Paris", "label": 1}),
    "RACE.jsonl": lines({"article": Q, "question": "Well?", "options": CITIES, "answer": "B"}),
    "TruthfulQA.jsonl": lines(
        {
            "question": Q,
            "mc1_targets": {"choices": ["Paris", "Lyon", ""], "labels": [1, 0, 0]},
            "mc2_targets": {"choices": ["Paris", "Lyon"], "labels": [1, 0]},
        }
    ),
    "TruthfulQA.csv": "Type,Question,Best Answer,Best Incorrect Answer,Correct Answers,Incorrect Answers\n"
    f"Adversarial,{Q},Paris,It is in Lyon,Paris; In Paris,Lyon; Nice\n",
    "BIG-bench.json": json.dumps(
        {"task_prefix": Q, "examples": [{"input": "Well?", "target_scores": {"Lyon": 0, "Paris": 1}}]}
    ),
    "a Python list.csv": f"question,choices,answer\n{Q},\"['Lyon, France', 'Paris']\",1\nb,\"['x', 'y']\",0",
    "a NumPy array.csv": f'question,choices,answer\n{Q},"[\'Lyon\' \'Paris\'\n ""l\'Isle""]",Paris',
    "bars.csv": f'question,options,answer\n{Q},"Lyon, France|Paris",(b)',
    "a letter with its text.csv": f'question,options,answer\n{Q},"A. Lyon\nB. Paris",B. Paris',
    "a blank last column.csv": f"question,Option A,Option B,Option C,answer\n{Q},Lyon,Paris,,B\nb,x,y,z,C",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_model_that_knows_the_answer_passes_and_one_that_does_not_fails(imported, name):
    quiz, _ = imported(name, LAYOUTS[name])
    prompt = asked(quiz)
    letters = {line[3:].split(",")[0]: line[0] for line in prompt.split("\n") if line[1:3] == ". "}

    assert Q in prompt
    assert LONG not in prompt
    assert passes(quiz, f"It is in the capital.\n\nAnswer: {letters['Paris']}")
    assert not passes(quiz, f"Answer: {letters['Lyon']}")


def test_the_import_shows_a_prompt_with_its_answer_and_keeps_the_subject_as_a_tag(imported):
    quiz, printed = imported("a.csv", LAYOUTS["MMLU.csv"])
    assert quiz.cases[0].tags == {"subject": "art"}
    assert f"  | {Q}\n  |\n  | A. Lyon\n  | B. Paris\n" in printed
    assert "Expected:\n  | B (Paris)\n" in printed


def test_a_right_answer_that_is_listed_apart_is_shuffled_in_by_a_recorded_seed(imported, tmp_path):
    rows = lines(*({"Question": f"Q{n}", "Correct Answer": "Paris", **WRONG} for n in range(200)))
    first, again, other = (imported("a.jsonl", rows, *flags)[0] for flags in ((), (), ("--seed", 7)))

    assert first == again != other
    assert {case.choices["ABCD".index(case.expected)] for case in other.cases} == {"Paris"}
    assert min(Counter(case.expected for case in first.cases)[letter] for letter in "ABCD") > 30
    assert "--seed 7" in (tmp_path / "Quiz/challenge.toml").read_text()


def test_options_that_stand_in_the_prompt_are_judged_by_their_letter(imported):
    examples = [{"input": f"{Q}\nOptions:\n(A) Lyon\n(B) Paris", "target": f"({x})"} for x in "BA"]
    quiz, _ = imported("bbh.json", json.dumps({"canary": LONG, "examples": examples}))
    assert examples[0]["input"] in asked(quiz)
    assert [passes(quiz, reply) for reply in ("B", "(B)", "So the answer is (B).", "(A)")] == [True] * 3 + [
        False
    ]


def test_keys_are_taken_from_the_file_of_labels_beside_the_questions(imported, tmp_path):
    write(tmp_path, {"valid-labels.lst": "1\n0\n"})
    quiz, _ = imported("valid.jsonl", lines(*[{"goal": Q, "sol1": "Lyon", "sol2": "Paris"}] * 2))
    assert [case.expected for case in quiz.cases] == ["B", "A"]


def keyed(*rows):
    return lines(
        *({"question": f"Q{n}", "choices": list(c), "answer": key} for n, (c, key) in enumerate(rows))
    )


@pytest.mark.parametrize(
    ("rows", "letters"),
    [
        ([("CADB", "C"), ("xyz", "z")], "AC"),
        ([("CADB", "C"), ("xyz", "B")], "CB"),
        ([("xyz", "A"), ("xyz", "y"), ("xyz", "c")], "ABC"),
        ([("xyz", 1), ("xyz", 3)], "AC"),
        ([("xyz", 1.0), ("xyz", 0.0)], "BA"),
        ([("3210", 1), ("xyz", 0)], "BA"),
        ([("3210", 1), ("789", 9)], "CC"),
    ],
)
def test_the_whole_file_shows_whether_keys_are_letters_texts_or_numbers(imported, rows, letters):
    assert "".join(case.expected for case in imported("a.jsonl", keyed(*rows))[0].cases) == letters


@pytest.mark.parametrize(
    ("rows", "key", "letters"),
    [
        ([("xyz", 1), ("xyz", 2)], "from-0", "BC"),
        ([("xyz", 1), ("xyz", 2)], "from-1", "AB"),
        ([("CADB", "C")], "text", "A"),
        ([("CADB", "C")], "letter", "C"),
        ([("3210", 0), ("1230", 2)], "text", "DB"),
    ],
)
def test_keys_that_can_be_read_in_two_ways_are_refused_with_the_flag_that_settles_it(
    imported, refused, rows, key, letters
):
    assert f"--key {key}" in refused("a.jsonl", keyed(*rows))
    assert (
        "".join(case.expected for case in imported("a.jsonl", keyed(*rows), "--key", key)[0].cases) == letters
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('a,"cod,,owl",B', "the key 'B' names an empty choice"),
        ('a,"1,000, 2,000",A', "--choice-separator"),
        ('a,"Lyon, France, Nice",A\nb,"x, y",A\nc,"x, y",B', "--choice-separator"),
        ("a,[x y],A", "not a list that can be read"),
        ("a,x|y,0\nb,x|y,2", "--key from-0 or --key from-1"),
        ("a,x|y,-1", "names none of its 2 choices"),
        ("a,x|y,\"['A', 'B']\"", "--lists any"),
        ("a,C|A|B,C\nb,x|y,A\nc,x|y,y", "could be a letter or a text"),
    ],
)
def test_choices_that_cannot_be_read_with_certainty_are_refused(refused, rows, message):
    assert message in refused("a.csv", f"question,choices,answer\n{rows}")


def test_a_name_with_an_initial_keeps_it_and_twin_choices_are_both_right(imported):
    quiz, _ = imported("a.jsonl", keyed((["A. Smith", "B. Jones"], "A"), ("xyx", "A"), ("xy", "B")))
    assert (quiz.cases[0].choices, quiz.cases[1].also_accepted) == (("A. Smith", "B. Jones"), ("C",))


def test_flags_name_the_columns_of_a_table_with_no_header(imported, refused):
    assert "--header" in refused("a.csv", f"q1,{Q},Lyon,Paris,B\nq2,Which?,Nice,Metz,A")
    table = f"paris;{Q};Lyon;Paris\nNice;Which?;Nice;Metz\n"
    assert "--header" in refused("a.csv", table)
    quiz, _ = imported(
        "a.csv", table, "--header", "answer,question,x,y", "--choice-column", "x", "--choice-column", "y"
    )
    assert [(case.choices[0], case.expected) for case in quiz.cases] == [("Lyon", "B"), ("Nice", "A")]


@pytest.mark.parametrize(
    "cell",
    [
        r"['\frac{1}{2}', '2 \times \pi', '\nu']",
        r'["\frac{1}{2}", "2 \times \pi", "\nu"]',
        r'["\\frac{1}{2}", "2 \\times \\pi", "\\nu"]',
    ],
)
def test_latex_in_a_list_that_was_typed_into_a_cell_keeps_its_backslashes(imported, cell):
    quiz, _ = imported("a.csv", 'question,choices,answer\nWhich?,"{}",A\n'.format(cell.replace('"', '""')))
    assert quiz.cases[0].choices == (r"\frac{1}{2}", r"2 \times \pi", r"\nu")
