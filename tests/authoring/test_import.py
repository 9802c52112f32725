import json

import pytest

from runstone.engine.authoring.folder import read_folder
from runstone.engine.domain.case import Case
from runstone.engine.judging.judges import ExactJudge, NumericJudge
from tests.authoring.folders import lines, parquet, write
from tests.support.shared_data import shared_data


def test_usual_columns_are_recognised_and_the_others_are_named(imported):
    quiz, printed = imported("a.csv", "Spies\n\nQuestion;Answer;Shelf\r\nWhich agent?;007;film\r\n")
    assert quiz.cases == (Case("1", "Which agent?", expected="007"),)
    assert (quiz.slug, type(quiz.judge)) == ("quiz", ExactJudge)
    assert "left out: shelf" in printed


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


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines({"frage": "a", "answer": "b", "id": 1}), "name one with --prompt-column"),
        (lines({"prompt": "a", "question": "b", "answer": "c"}), "could be prompt or question"),
        (lines({"question": "a", "image": "a.png", "answer": "b"}), "--ignore-column image"),
        (lines({"question": "a", "answer": "b"}, {"question": "c"}), "row 2: expected is missing"),
        (lines({"question": "a", "choices": ["x", "y", "z"], "answer": 1}), "count from 0 or 1"),
        (lines({"question": "a", "answer": "1,50"}), "row 1: '1,50' could be a decimal or a list"),
        ("", "there are no rows"),
    ],
    ids=lambda value: value[-16:],
)
def test_an_ambiguous_source_is_refused_and_nothing_is_written(refused, content, message):
    assert message in refused("a.jsonl", content)


def test_unreadable_rows_are_refused_until_a_flag_skips_and_lists_them(imported, refused):
    rows = [json.dumps({"question": f"Q{n}", "answer": n}) for n in range(300)]
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": "a.png"}]}]
    rows[9], rows[99], rows[199] = (
        '{"question": ',
        '{"question": "a"}',
        json.dumps({"question": image, "answer": 1}),
    )
    assert "--skip-unreadable" in refused("a.jsonl", "\n".join(rows))

    quiz, report = imported("a.jsonl", "\n".join(rows), "--skip-unreadable", "--json")
    assert (len(quiz.cases), quiz.judge) == (297, NumericJudge())
    assert {problem["place"] for problem in report["challenges"][0]["skipped"]} == {
        f"a.jsonl row {n}" for n in (10, 100, 200)
    }


def test_an_open_quote_is_never_skipped_since_the_rows_after_it_would_be_lost(refused):
    assert "row 3: a quote" in refused("a.csv", 'question,answer\na,b\n"c,d\ne,f', "--skip-unreadable")


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", b"PAR1" + bytes(40) + b"PAR1"])
def test_a_damaged_parquet_file_is_refused(refused, content):
    assert "cannot be read as Parquet" in refused("a.parquet", content)


@pytest.mark.parametrize(
    "files",
    [
        {
            "data/test-00000-of-00002.parquet": parquet({"question": "a", "answer": 1}),
            "data/test-00001-of-00002.parquet": parquet({"question": "b", "answer": 2}),
            "data/train-00000-of-00001.parquet": parquet({"question": "c", "answer": 3}),
        },
        {
            f"test/{subject}/7.json": lines({"problem": "a", "solution": rf"\boxed{{{n}}}"})
            for n, subject in enumerate("xy", 1)
        },
    ],
    ids=["shards", "a file for each problem"],
)
def test_the_files_of_a_test_split_make_one_challenge(challenge, tmp_path, files):
    assert challenge("import", write(tmp_path / "set", files), "--out", tmp_path / "out")[0] == 0
    assert [case.expected for case in read_folder(tmp_path / "out").cases] == ["1", "2"]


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
