"""Open questions in the layouts that they are published in."""

import json

import pytest

from runstone.engine.domain.generation import Message
from tests.authoring.folders import asked, lines, parquet, passes
from tests.support.shared_data import shared_data

Q = "What is it?"
TEXT = "Ana flew to Oslo on 3 May 1990."
HALF = r"\frac{\sqrt{2}}{2}"
WORKED = rf"Halve it to get $\boxed{{{HALF}}}$."
SPANS = {"text": ["Oslo", "in Oslo"], "answer_start": [12, 9]}
NO_DATE = {"day": "", "month": "", "year": ""}


def drop(**answer):
    pair = {"question": Q, "answer": {"number": "", "spans": [], "date": NO_DATE} | answer, "query_id": "a"}
    return json.dumps({"nfl_1": {"passage": TEXT, "qa_pairs": [pair]}})


def bbh(*targets):
    return json.dumps({"canary": TEXT, "examples": [{"input": Q, "target": target} for target in targets]})


# The file, a right reply and a wrong one.
LAYOUTS = {
    "AIME.csv": (f"question,answer\n{Q},025\nb,204", r"So it is $\boxed{25}$.", "204"),
    "AIME.parquet": (parquet({"id": 60, "problem": Q, "solution": TEXT, "answer": "025"}), "It is 25.", "26"),
    "MATH.jsonl": (
        lines({"problem": Q, "level": "Level 1", "solution": WORKED}),
        r"\boxed{1/\sqrt2}",
        r"\boxed{2}",
    ),
    "MATH-500.jsonl": (
        lines({"problem": Q, "answer": "[1, 2]"}, {"problem": "b", "solution": WORKED, "answer": HALF}),
        r"Thus $x \in \boxed{[1,2]}$",
        r"\boxed{(1, 2]}",
    ),
    "Minerva.jsonl": (
        lines({"question": Q, "answer": "4.5e33"}, {"question": "b", "answer": HALF}),
        r"\boxed{4.5 \times 10^{33}}",
        r"\boxed{4.5}",
    ),
    "OlympiadBench.parquet": (
        parquet(
            {"question": Q, "solution": [TEXT], "final_answer": ["$2^{n}$"], "is_multiple_answer": False}
        ),
        r"\boxed{2^n}",
        r"\boxed{2n}",
    ),
    "OlympiadBench with a tolerance.jsonl": (
        lines({"question": Q, "final_answer": ["3.14"], "is_multiple_answer": False, "error": "1e-2"}),
        r"\boxed{\pi}",
        r"\boxed{3.16}",
    ),
    "algebra.csv": (f"question,answer\n{Q},2y-4\nb,3", r"\boxed{2(y - 2)}", r"\boxed{2y}"),
    "Greek.csv": (f"question,answer\n{Q},2\\theta", r"\boxed{\theta + \theta}", r"\boxed{2}"),
    "several answers.jsonl": (
        lines({"question": Q, "final_answer": ["$1$, $2$"]}),
        r"\boxed{2, 1}",
        r"\boxed{1}",
    ),
    "a list of one.jsonl": (lines({"question": Q, "final_answer": ["2"]}), "It is 2.", "3"),
    "a list of one.csv": (f"question,answer\n{Q},['42']\nb,7", "42", "4"),
    "SVAMP.json": (
        json.dumps(
            [{"ID": "c-1", "Body": TEXT, "Question": Q, "Equation": "( 76.0 - 25.0 )", "Answer": 51.0}]
        ),
        "She pays $51 in all.",
        "76",
    ),
    "BoolQ.parquet": (parquet({"question": Q, "answer": True, "passage": TEXT}), "Answer: Yes", "Answer: No"),
    "BoolQ.jsonl": (lines({"question": Q, "title": TEXT, "label": False, "passage": TEXT}), "False.", "True"),
    "BBH yes.json": (bbh("Yes", "No"), "They would.\n\nSo the answer is **Yes**.", "No"),
    "BBH brackets.json": (bbh("] )", "] ]", "> }"), "Answer: ] )", "Answer: ) ]"),
    "BBH words.json": (bbh("a bee cat", "x y"), "Answer: a bee cat", "Answer: a cat bee"),
    "BBH numbers.json": (bbh("-50", "24"), "So the answer is -50.", "50"),
    "SQuAD.parquet": (
        parquet({"title": "A", "context": TEXT, "question": Q, "answers": SPANS}),
        "Oslo.",
        "May",
    ),
    "SQuAD.json": (
        json.dumps(
            {
                "data": [
                    {"paragraphs": [{"context": TEXT, "qas": [{"id": "a", "question": Q, "answers": []}]}]}
                ]
            }
        ),
        "Answer: unanswerable",
        "Answer: Oslo",
    ),
    "DROP.jsonl": (
        lines({"passage": TEXT, "question": Q, "answers_spans": {"spans": ["Oslo"], "types": ["span"]}}),
        "Answer: Oslo",
        "Answer: Ana",
    ),
    "DROP spans.json": (drop(spans=["Ana", "Oslo"]), "Answer: Oslo and Ana", "Answer: Ana"),
    "DROP date.json": (drop(date={"day": "3", "month": "May", "year": "1990"}), "May 3, 1990", "May 1990"),
    "TriviaQA.json": (
        json.dumps(
            {
                "Data": [
                    {
                        "Question": Q,
                        "Answer": {"Value": "Oslo", "Aliases": ["Kristiania"]},
                        "EntityPages": [{}],
                    }
                ]
            }
        ),
        "Answer: Kristiania",
        "Answer: Bergen",
    ),
    "SimpleQA.csv": (
        f"metadata,problem,answer\n\"{{'topic': 'Art', 'urls': ['x']}}\",{Q},Michio Sugeno",
        "**Michio Sugeno**",
        "Lotfi Zadeh",
    ),
    "OpenAI Evals.jsonl": (lines({"input": Q, "ideal": " 15-1252"}), "15-1252", "-1237"),
    "an object.jsonl": (
        lines({"question": Q, "answer": {"n": 1, "s": "1"}}),
        '{"s": "1", "n": 1}',
        '{"n": "1", "s": 1}',
    ),
    "promptfoo.csv": (f"topic,__expected\n{Q},contains: algorithm", "An algorithm is a recipe.", "A recipe."),
    "promptfoo.yaml": (
        "prompts: ['{{a}} {{b}}?']\ntests:\n- vars: {a: What, b: is it}\n"
        "  assert: [{type: icontains-any, value: [x, y]}]",
        "It is Y.",
        "It is Z.",
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_model_that_knows_the_answer_passes_and_one_that_does_not_fails(
    imported, challenge, tmp_path, name
):
    content, right, wrong = LAYOUTS[name]
    quiz, _ = imported(name, content)

    assert Q in asked(quiz)
    assert (f"{TEXT}\n\n{Q}" in asked(quiz)) == name.startswith(("SVAMP", "BoolQ", "SQuAD", "DROP"))
    assert (passes(quiz, right), passes(quiz, wrong)) == (True, False)
    assert getattr(quiz.judge, "extract", None) is None
    assert challenge("check", tmp_path / "Quiz")[0] == 0


def test_spans_that_may_be_parts_of_one_answer_are_not_each_taken_for_it(challenge, tmp_path):
    def status(spans, *flags):
        answer = {"spans": spans, "types": ["span"] * len(spans)}
        (source := tmp_path / "drop.jsonl").write_text(lines({"question": Q, "answers_spans": answer}))
        return challenge("import", source, "--out", tmp_path / "drop", "--force", *flags)[0]

    assert status(["Ana", "Ola"]) != 0
    assert status(["Ana", "Ola"], "--lists", "any") == 0
    assert status(["Ana", "Ana Berg", "Ana"]) == 0


def test_replies_are_read_as_models_write_them(imported):
    rows = [json.loads(line) for line in shared_data("../cases/replies.jsonl").read_text().splitlines()]
    choices = {"choice": {"choices": [f"option {n}" for n in range(10)]}, "imported text": {}}
    misjudged = []
    for row in (row for row in rows if row["judge"] in choices):
        quiz, _ = imported(
            "a.jsonl", lines({"question": Q, "answer": row["expected"], **choices[row["judge"]]})
        )
        misjudged.append(passes(quiz, row["reply"]) != row["passes"] and row["reply"])
    assert misjudged
    assert not any(misjudged), misjudged


def test_a_chat_keeps_its_roles(imported):
    chat = [
        {"role": "system", "content": "Be brief."},
        {"role": "system", "name": "example_user", "content": "Peru?"},
        {"role": "system", "name": "example_assistant", "content": "Lima"},
        {"role": "user", "content": [{"type": "text", "text": "London?"}]},
    ]
    quiz, _ = imported("a.jsonl", lines({"input": chat, "ideal": ["UK", "GB"]}))
    (case,) = quiz.cases
    turns = zip(
        ("system", "user", "assistant", "user"), ("Be brief.", "Peru?", "Lima", "London?"), strict=True
    )
    assert case.messages == tuple(Message(*turn) for turn in turns)
    assert (quiz.instructions, case.prompt, case.expected, case.also_accepted) == ("", None, "UK", ("GB",))


def test_columns_of_short_repeated_values_become_tags(imported):
    rows = (f"Q{n},{n},{'xy'[n % 2]},Ref{n},{TEXT}" for n in range(6))
    quiz, printed = imported("a.csv", "\n".join(["question,answer,Shelf,code name,explanation", *rows]))
    assert [case.tags for case in quiz.cases[:2]] == [{"shelf": "x"}, {"shelf": "y"}]
    assert "left out: code_name, explanation" in printed


@pytest.mark.parametrize(
    "rows",
    [
        f"{Q},a,{TEXT}",
        f"{Q},a,{TEXT}\nb,b,{TEXT}\nc,c,{TEXT}",
        "Translate it.,chat,cat\nTranslate it.,chien,dog",
    ],
    ids=["prose", "a shared passage", "all that tells rows apart"],
)
def test_an_unused_column_that_may_belong_to_the_question_is_refused_until_a_flag_says(
    imported, refused, rows
):
    table = f"question,answer,Given\n{rows}"
    given = rows.split("\n")[0].split(",")[2]
    assert "--context-column given, or leave it out with --ignore-column given" in refused("a.csv", table)
    assert given in asked(imported("a.csv", table, "--context-column", "given")[0])
    assert given not in asked(imported("a.csv", table, "--ignore-column", "Given")[0])
    assert f"<{given}>" in asked(imported("a.csv", table, "--template", "{{ Question }} <{{given}}>")[0])


@pytest.mark.parametrize(
    ("content", "flags", "right", "wrong"),
    [
        (lines({"question": Q, "answer": ["a1", "b2"]}), ("--lists", "any"), "b2", "c3"),
        (lines({"question": Q, "answer": [1, 2]}), ("--lists", "whole"), "[1,2]", "2"),
        (
            lines({"question": Q, "answer": "['a']"}, {"question": "b", "answer": "(1, 2)"}),
            ("--lists", "text"),
            "['a']",
            "b",
        ),
        (lines(*({"text": f"T{n}", "label": n % 2} for n in range(4))), ("--judge", "numeric"), "0", "1"),
        (lines({"a": "x", "b": "y", "__expected": "z"}), ("--template", "{{a}} {{b}}"), "z", "y"),
    ],
    ids=["any", "whole", "text", "classes", "variables"],
)
def test_an_answer_in_doubt_is_refused_with_the_flag_that_settles_it(
    imported, refused, content, flags, right, wrong
):
    assert " ".join(flags) in refused("a.jsonl", content).replace("'", "")
    quiz, _ = imported("a.jsonl", content, *flags)
    assert (passes(quiz, right), passes(quiz, wrong)) == (True, False)


def test_answers_in_prose_need_a_judge_model(imported, refused):
    content = lines({"question": Q, "answer": f"{TEXT} {TEXT}"})
    assert "--judge-model" in refused("a.jsonl", content)
    assert imported("a.jsonl", content, "--judge-model", "lab:m")[0].judge.judge_model == "lab:m"


@pytest.mark.parametrize("cell", ["llm-rubric: is kind", "not-contains: x", "is-json", "similar(0.8): x"])
def test_an_assertion_that_has_no_judge_is_refused_by_name(refused, cell):
    assert f"the assertion '{cell.split(':')[0].split('(')[0]}'" in refused(
        "a.csv", f"q,__expected\na,{cell}"
    )


def test_a_model_is_told_the_labels_that_it_may_give(imported):
    rows = [{"text": f"T{n}", "label": n % 2} for n in range(4)]
    quiz, _ = imported("a.parquet", parquet(*rows, features={"label": {"names": ["sad", "glad"]}}))
    assert ("one of: glad, sad." in asked(quiz), quiz.cases[0].expected) == (True, "sad")


def test_numbers_are_numbers_however_they_are_typed(imported):
    quiz, _ = imported("a.csv", "question,answer\na,\u22123\nb,\uff11\uff12\nc,1\xa0200.5\nd,$18\ne,48 000")
    assert [passes(quiz, f"It is {n}.", index) for index, n in enumerate((-3, 12, 1200.5, 18, 48000))] == [
        True
    ] * 5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            "question,answer\n" + "".join(f"Q{n},{n}\n" for n in range(20)) + "a,080 or 081",
            "row 22: '080 or 081' is no",
        ),
        (
            "question,A,B,D,answer\nWhich?,cod,eel,owl,D",
            "--choice-column a --choice-column b --choice-column d",
        ),
        ("question,code,answer\nWhat does it print?,print(1 + 2),3", "--context-column code"),
        ("question,equation,answer\nSolve it.,x + 1 = 3,2", "--context-column equation"),
        ("question,year,answer\nWho won?,1990,Ana\nWho won?,1991,Bo", "--context-column year"),
    ],
    ids=["a stray text", "a missing option", "code", "an equation", "a tag that is asked about"],
)
def test_what_would_quietly_fail_a_right_model_is_refused(refused, table, message):
    assert message in refused("a.csv", table)


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("bathtub", "The boots were in the bathtub.", "Answer: under the bathtub"),
        ("3", "Answer: three", "Answer: 3 million"),
        ("1,200", "Answer: 1200.0", "Answer: 1.200"),
        ("October 23, 2018", "Answer: 23rd October 2018", "Answer: October 2018"),
        ("] )", "Answer: ])", "Answer: ]"),
        ("In Bruges", "Answer: In Bruges", "Answer: Bruges"),
    ],
)
def test_among_texts_an_answer_may_be_spelled_in_any_way_that_means_the_same(imported, answer, right, wrong):
    quiz, _ = imported(
        "a.jsonl",
        lines({"question": "Where were the boots?", "answer": answer}, {"question": Q, "answer": "Oslo"}),
    )
    assert (passes(quiz, right), passes(quiz, wrong)) == (True, False)
    assert asked(quiz).count("Answer: X") == 1


def test_a_challenge_over_the_limit_of_size_is_never_cut_short(refused, monkeypatch):
    monkeypatch.setattr("runstone.engine.authoring.validation.MAX_CHALLENGE_BYTES", 1_000)
    assert "passes its limit" in refused(
        "a.jsonl", lines(*[{"question": Q, "answer": 1}] * 50), "--skip-unreadable"
    )


def test_a_table_given_its_header_is_split_at_its_tabs_and_not_at_the_commas_in_its_text(imported):
    rows = "If 2 cost 4, what does 1 cost?\t2\nWhat is 7, times 10,000?\t70,000\n"
    challenge, _ = imported("sums.tsv", rows, "--header", "question,answer")
    assert [(case.prompt, case.expected) for case in challenge.cases] == [
        ("If 2 cost 4, what does 1 cost?", "2"),
        ("What is 7, times 10,000?", "70,000"),
    ]


def test_numbers_with_their_units_in_brackets_are_judged_as_numbers(imported):
    rows = ({"body": TEXT, "question": Q, "answer": f"{n} (apples)", "formula": "7+2"} for n in (9, 10))
    challenge, _ = imported("ASDiv.jsonl", lines(*rows))
    assert (challenge.judge.type_name(), challenge.cases[0].expected) == ("numeric", "9")


def test_a_copy_of_the_question_and_a_list_of_topics_are_left_out(imported):
    row = {"problem": TEXT, "question": TEXT, "answer": 70, "problem_type": ["Number Theory"]}
    challenge, printed = imported("AIME.jsonl", lines(row))
    assert (challenge.cases[0].prompt, "left out: problem, problem_type" in printed) == (TEXT, True)


def test_a_column_of_corrections_is_not_taken_for_the_answers(refused):
    rows = ({"question": f"{n}?", "answer": n, "correct_answer": 9 if n == 2 else None} for n in range(4))
    assert "choose with --expected-column" in refused("quiz.jsonl", lines(*rows), "--skip-unreadable")
