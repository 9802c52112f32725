import json

import pytest

from runstone.engine.authoring.folder import read_folder
from runstone.engine.domain.challenge import Case, ExactJudge, NumericJudge, TokensJudge
from runstone.engine.judging.evaluator import assess, read_answer
from tests.authoring.folders import lines, write
from tests.support.shared_data import shared_data


@pytest.fixture
def imported(challenge, tmp_path):
    """The challenge that is read back from the folder, and the import's notes."""

    def run(name, content, *flags):
        code, printed = challenge(
            "import", write(tmp_path, {name: content}) / name, "--out", tmp_path / "Quiz", *flags
        )
        assert code == 0, printed
        return read_folder(tmp_path / "Quiz"), printed

    return run


def test_usual_columns_are_recognised_and_the_others_are_named(imported):
    quiz, printed = imported("a.csv", "Spies\n\nQuestion;Answer;Topic\r\nWhich agent?;007;film\r\n")
    assert quiz.cases == (Case("1", "Which agent?", expected="007"),)
    assert (quiz.slug, type(quiz.judge)) == ("quiz", ExactJudge)
    assert "left out: topic" in printed


def test_flags_map_other_columns(imported):
    flags = ("--id-column", "Nr", "--prompt-column", "Frage", "--expected-column", "Antwort")
    quiz, _ = imported("a.tsv", "Ein Titel\nNr\tFrage\tAntwort\n01\tWie viele?\t1,200\n", *flags)
    assert (quiz.cases, quiz.judge) == ((Case("01", "Wie viele?", expected="1,200"),), NumericJudge())


@pytest.mark.parametrize(
    ("flags", "visibility", "local"),
    [
        ((), "private", False),
        (("--visibility", "public"), "public", True),
        (("--visibility", "public", "--no-local-execution"), "public", False),
    ],
)
def test_ones_own_data_stays_private_unless_asked_even_in_a_well_known_format(
    imported, flags, visibility, local
):
    quiz, _ = imported("test.jsonl", lines({"question": "How many?", "answer": "2 + 2 = 4\n#### 4"}), *flags)
    assert quiz.cases == (Case("1", "How many?", expected="4", visibility=visibility),)
    assert quiz.allow_local_execution is local


def test_openai_evals_keep_their_messages_and_every_ideal_answer(imported):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where?"}]
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": "a.png"}]}]
    quiz, printed = imported(
        "s.jsonl", lines({"input": chat, "ideal": ["UK", "GB"]}, {"input": image, "ideal": "a"})
    )
    assert quiz.cases == (Case("1", "Be brief.\n\nWhere?", expected="UK", also_accepted=("GB",)),)
    assert "joined into one user message: s.jsonl row 1" in printed
    assert "were left out: s.jsonl row 2" in printed


@pytest.mark.parametrize("targets", [("A", "b"), ("red", "blue"), (0, 1), (1, 2)])
def test_a_right_choice_may_be_a_letter_a_text_or_a_number(imported, targets):
    rows = [{"question": "Which?", "choices": ["red", "blue"], "answer": target} for target in targets]
    quiz, _ = imported("a.jsonl", lines(*rows))
    assert [(case.prompt, case.expected) for case in quiz.cases] == [
        ("Which?\n\nA) red\nB) blue", x) for x in "AB"
    ]
    replies = [
        "A",
        "(A) red",
        "B is out.\n**Answer:** A",
        "The answer is A.",
        "A guess: B",
        "Answer: B",
        "Answer: All",
    ]
    verdicts = [
        assess(quiz, quiz.cases[0], read_answer(quiz, reply, "stop"), None).passed for reply in replies
    ]
    assert verdicts == [True] * 4 + [False] * 3


def test_a_problems_tests_become_one_task_and_one_too_large_is_named(imported):
    tests = json.dumps({"inputs": ["1\n", "2" * 200_001], "outputs": ["2\n", "4\n"]})
    quiz, printed = imported(
        "a.jsonl", lines({"problem_id": 9, "question": "Double it.", "input_output": tests})
    )
    assert quiz.cases == (Case("9/1", "Double it.", "1\n", "2\n"),)
    assert (quiz.judge, quiz.scoring, quiz.sandboxed) == (TokensJudge(), "task", True)
    assert "were left out: 9/2" in printed


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines({"frage": "a", "answer": "b", "id": 1}), "name one with --prompt-column"),
        (lines({"prompt": "a", "question": "b", "answer": "c"}), "could be prompt or question"),
        (lines({"question": "Sort", "answer": [1, 2]}), "row 1: 'answer' must be text"),
        (lines({"question": "a", "answer": "b"}, {"question": "c"}), "row 2: expected is missing"),
        (lines({"question": "a", "choices": ["x", "y", "z"], "answer": 1}), "count from 0 or 1"),
        (lines({"question": "a", "answer": "1,50"}), "row 1: '1,50' could be a decimal or a list"),
        ("", "there are no rows"),
    ],
    ids=lambda value: value[-16:],
)
def test_an_ambiguous_source_is_refused_and_nothing_is_written(challenge, tmp_path, content, message):
    code, printed = challenge(
        "import", write(tmp_path, {"a.jsonl": content}) / "a.jsonl", "--out", tmp_path / "out"
    )
    assert (code, message in printed, (tmp_path / "out").exists()) == (2, True, False), printed


def test_nothing_is_overwritten_unasked_and_the_source_never(challenge, tmp_path):
    row = lines({"question": "a", "answer": "b"})
    write(tmp_path, {"cases.jsonl": row, "out/challenge.toml": "mine"})
    source, out = tmp_path / "cases.jsonl", tmp_path / "out"
    assert challenge("import", source, "--out", out)[0] == 2
    assert [path.read_text() for path in out.iterdir()] == ["mine"]
    assert challenge("import", source, "--out", tmp_path, "--force")[0] == 2
    assert source.read_text() == row
    assert challenge("import", source, "--out", out, "--force")[0] == 0
    assert read_folder(out).cases == (Case("1", "a", expected="b"),)


@pytest.mark.parametrize(
    ("name", "count", "judge"), [("gsm8k", 1_319, "numeric"), ("humaneval", 164, "check")]
)
def test_a_published_test_set_imports_as_public(challenge, tmp_path, name, count, judge):
    (report,) = challenge("import", shared_data(name), "--out", tmp_path, "--json")[1]["challenges"]
    assert (report["public_cases"], report["judge"], report["allow_local_execution"]) == (count, judge, True)
    assert len(read_folder(tmp_path).cases) == count


def test_inspects_data_sets_import_with_every_row_and_target(challenge, tmp_path):
    source = shared_data("inspect-ai")
    assert challenge("import", source, "--out", tmp_path)[0] == 0

    def targets(name, column):
        return [json.loads(line)[column] for line in (source / name).read_text().splitlines()]

    assert {
        path.name: [case.expected for case in read_folder(path).cases] for path in tmp_path.iterdir()
    } == {
        "biology-qa": targets("biology_qa.jsonl", "answer"),
        "theory-of-mind": targets("theory_of_mind.jsonl", "target"),
        "samples-csv": ["Hello, World"],
        "samples-json": ["Hello, World"],
        "samples-mcq": ["A"],
    }


def test_a_stray_text_among_numbers_is_named(imported):
    quiz, printed = imported("a.csv", "question,answer\na,1\nb,n/a\nc,3")
    assert isinstance(quiz.judge, ExactJudge)
    assert "not plain numbers: a.csv row 3" in printed


def passing(quiz, replies):
    verdicts = (assess(quiz, quiz.cases[0], read_answer(quiz, reply, "stop"), None) for reply in replies)
    return [reply for reply, verdict in zip(replies, verdicts, strict=True) if verdict.kind == "passed"]


@pytest.mark.parametrize(
    ("answer", "right"), [("Lima", ["lima", "Lima.", " **Lima**.\n"]), ("Lima.", ["Lima."])]
)
def test_a_full_stop_or_bold_type_matters_only_where_an_expected_answer_has_it(imported, answer, right):
    quiz, _ = imported("a.csv", f"question,answer\nWhere?,{answer}\n")
    assert passing(quiz, ["lima", "Lima.", " **Lima**.\n", "Not Lima", "Lima\nor Quito", "."]) == right


def test_a_choice_is_read_as_models_write_it(imported):
    quiz, _ = imported("a.jsonl", lines({"question": "Which?", "choices": ["x", "y", "z"], "answer": "B"}))
    right = [
        "Answer: b",
        "**Answer:** __B__",
        "Answer B",
        r"The final answer is $\boxed{\text{B}}$",
        r"So \boxed{B}.",
        "Answer: Option B",
        "The correct option is B.",
        "Answer: B\nThat is the answer I would give, and the answer is a good one.",
        "Answer: B\nAnswer A is wrong.",
    ]
    wrong = ["Answer: B or C", "Answer: B, C", "Answer: Both", "Answer: B\nNo. Answer: C", "B is wrong."]
    assert passing(quiz, right + wrong) == right
