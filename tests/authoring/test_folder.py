import csv
import gzip
import io
import json

import msgspec
import pytest

from runstone.engine.authoring.answers import read_answers
from runstone.engine.authoring.files import read_text
from runstone.engine.authoring.folder import read_folder
from runstone.engine.domain.challenge import Case
from runstone.engine.errors import InvalidInput, TooLarge
from tests.authoring.folders import MANIFEST, lines, write

CASES = (Case("007", 'One, "two";\nthree', expected="1.10"), Case("8", "Où?", expected="007"))
ROWS = [{"id": case.id, "prompt": case.prompt, "expected": case.expected} for case in CASES]


def table(separator=",", header=("id", "prompt", "expected")):
    rows = [header, ("007", '"One, ""two"";\nthree"', "1.10"), ("8", "Où?", "007")]
    return "".join(separator.join(row) + "\n" for row in rows)


TABLES = {
    "clean.csv": table(),
    "bom.csv": "\ufeff" + table(),
    "crlf.csv": table().replace("\n", "\r\n"),
    "cr.csv": table().replace("\n", "\r"),
    "semicolons.csv": table(";"),
    "tabs.csv": table("\t"),
    "clean.tsv": table("\t"),
    "spaced.csv": table(", "),
    "header-case.CSV": table(header=('"ID"', "Prompt ", "EXPECTED")),
    "blank-rows.csv": "\n" + table().replace("1.10\n", "1.10\n\n,,\n") + " \n",
    "title.csv": "Cases, as of May;;\n;;\n" + table(";"),
    "title-like-a-column.csv": "Prompt\n" + table(),
    "excel-hint.csv": "sep=;\n" + table(";"),
    "empty-columns.csv": table().replace("expected\n", "expected,,\n").replace("007\n", "007,,\n"),
    "remarks.csv": table().replace("expected\n", "expected,Notes\n").replace("007\n", "007,hard\n"),
    "packed.csv.gz": gzip.compress(table().encode()),
}
DOCUMENTS = {
    "clean.jsonl": lines(*ROWS),
    "saved.jsonl": "\ufeff\r\n" + lines(*ROWS).replace("\n", "\r\n\r\n").replace('"id"', '"ID"'),
    "numbers.jsonl": lines(*ROWS).replace('"1.10"', "1.10").replace('"8"', "8"),
    "list.jsonl": json.dumps(ROWS, indent=2),
    "clean.json": json.dumps(ROWS),
    "lines.json": lines(*ROWS),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
    "by-id.json": json.dumps({row["id"]: row for row in ROWS}),
}
FILES = TABLES | DOCUMENTS


def read(tmp_path, name, content, manifest=MANIFEST):
    return read_folder(write(tmp_path, {"challenge.toml": f'cases = "{name}"\n{manifest}', name: content}))


@pytest.mark.parametrize("name", FILES)
def test_a_case_file_as_people_save_it_gives_the_clean_files_cases(tmp_path, name):
    assert read(tmp_path, name, FILES[name]).cases == CASES


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith(".gz")])
def test_an_answer_file_as_people_save_it_gives_the_clean_files_answers(tmp_path, name):
    content = FILES[name].replace("prompt", "completion").replace("Prompt", "Response")
    assert read_answers(write(tmp_path, {name: content}) / name) == {case.id: case.prompt for case in CASES}


def test_a_manifest_as_people_save_it_gives_the_clean_files_challenge(tmp_path):
    clean = f'instructions = """\nOne\nTwo"""\n{MANIFEST}'
    saved = "\ufeff\n" + clean.replace("[judge]", "[Judge]").replace("title", "Title").replace(
        "exact", "Exact"
    )
    expected = read_folder(write(tmp_path, {"challenge.toml": clean, "cases.csv": table()}))
    assert read_folder(write(tmp_path, {"challenge.toml": saved.replace("\n", "\r\n")})) == expected


def test_quotes_in_a_tsv_that_a_script_wrote_are_text(tmp_path):
    cases = read(tmp_path, "c.tsv", 'id\tprompt\texpected\n1\t"Hi" means?\t"a\n2\tb"\tc\n').cases
    assert [(case.prompt, case.expected) for case in cases] == [('"Hi" means?', '"a'), ('b"', "c")]


@pytest.mark.parametrize("name", ["c.jsonl", "c.csv"])
def test_a_form_feed_a_line_separator_or_a_nul_does_not_cut_a_row(tmp_path, name):
    odd = "a\fb\u2028c\x85d\0e"
    content = (
        f'{{"id":1,"prompt":"{odd}","expected":1}}' if "json" in name else f"id,prompt,expected\n1,{odd},1"
    )
    assert [case.prompt for case in read(tmp_path, name, content).cases] == [odd]


def test_a_lone_surrogate_in_a_case_becomes_the_replacement_character(tmp_path):
    assert read(tmp_path, "c.jsonl", lines({**ROWS[0], "expected": "\ud83c"})).cases[0].expected == "\ufffd"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "c.csv",
            "id,prompt,expcted\n1,a,b\n2,a,b",
            "^c.csv row 2: unknown column 'expcted'; did you mean 'expected'.$",
        ),
        ("c.jsonl", lines(ROWS[0], {**ROWS[1], "stdin": "a"}), "c.jsonl row 2: unknown column 'stdin'"),
        ("c.csv", "id,prompt,expected\n", "there are no cases"),
        ("c.json", "", "there are no cases"),
        ("c.csv", table() + "8,a,b", "c.csv row 4: the id '8' is already used by c.csv row 3"),
        ("c.csv", table() + "9,a,1,200", "c.csv row 4: a value has no column above it"),
        ("c.csv", table() + '9,"a,b\n10,a,b', "c.csv row 4: a quote is left open"),
        ("c.csv", "id,prompt,expected,expected\n1,a,b,c", "'expected' is given twice"),
        ("c.csv", "id,prompt,expected,Expected\n1,a,b,c", "differ only in case"),
        ("c.csv", table().encode("cp1252"), "line 4 is not UTF-8"),
        ("c.csv", "id,prompt,expected,visibility\n1,a,b,hidden", "row 2: visibility is 'hidden'"),
        ("c.jsonl", "\n{\n" + lines(*ROWS), "c.jsonl row 2: not valid JSON"),
        ("c.jsonl", '{"id": 1, "id": 2}', "row 1: 'id' is given twice"),
        ("c.jsonl", lines({**ROWS[0], "expected": [1]}), "row 1: 'expected' must be text"),
        ("c.json", "[" * 50_000, "nested too deeply"),
        ("c.jsonl.gz", gzip.compress(b"{}", mtime=0)[:-4], "cannot be read"),
        ("c.xlsx", "", "must end in one of"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_case_file_is_refused_with_its_row_and_cause(tmp_path, name, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (MANIFEST.replace("exact", "exakt"), "did you mean 'exact'"),
        (MANIFEST + "case_sensitiv = false", "did you mean 'case_sensitive'"),
        (MANIFEST + 'scoring = "task"', "move it above"),
        (MANIFEST + "[blueprint]\ntimeout_seconds = 301", "blueprint.timeout_seconds: .* <= 300"),
        (MANIFEST.replace("exact", "rubric") + "dimensions = [{name = 'right'}]", "needs judge.model"),
        (MANIFEST + "=", "not valid TOML.*line 7"),
    ],
    ids=lambda value: value[-16:],
)
def test_a_bad_manifest_is_refused_with_one_problem(tmp_path, manifest, message):
    with pytest.raises(InvalidInput, match=f"^challenge.toml: .*{message}"):
        read(tmp_path, "c.csv", table(), manifest)


def test_a_checker_is_read_from_the_folder_and_never_from_outside_it(tmp_path):
    manifest = MANIFEST.replace("exact", "checker") + 'program = "{}"\n[blueprint]\nsandbox_type = "python"'
    folder = write(tmp_path, {"outside.py": "pass", "quiz/inside.py": "\ufeffpass\r\n"}) / "quiz"
    (folder / "link.py").symlink_to(tmp_path / "outside.py")
    assert read(folder, "c.csv", table(), manifest.format("inside.py")).judge.program == "pass\n"
    for name in ("../outside.py", "link.py"):
        with pytest.raises(InvalidInput, match="not a file inside the folder"):
            read(folder, "c.csv", table(), manifest.format(name))


def test_a_packed_file_is_held_to_the_limit_as_it_unpacks(tmp_path):
    with pytest.raises(TooLarge):
        read_text(write(tmp_path, {"c.gz": gzip.compress(bytes(2_000))}) / "c.gz", 1_999)


def test_answers_may_be_one_object_by_id_and_an_empty_one_is_kept(tmp_path):
    write(
        tmp_path, {"a.json": '{"HumanEval/0": "    pass", "B-1": null}', "a.csv": "Task ID,output\n1,\n2,b"}
    )
    assert read_answers(tmp_path / "a.json") == {"HumanEval/0": "    pass", "B-1": ""}
    assert read_answers(tmp_path / "a.csv") == {"1": "", "2": "b"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,answer,response\n1,a,b", "could be in answer or response"),
        ("id,answer\n1,a\n1,b", "'1' is answered more than once"),
        ("id,answer,model\n1,a,x\n1,b,y", "row 3: it has the id of a.csv row 2 and another model"),
        ("id,samples\n1,a", "row 2: samples must be a list"),
        ("id,answer\n1,a\n,b", "row 3: id is missing"),
        ("number,answer\n1,a", "no column holds the case ids"),
        ("id,answer\n", "there are no answers"),
    ],
)
def test_an_ambiguous_answer_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InvalidInput, match=message):
        read_answers(write(tmp_path, {"a.csv": content}) / "a.csv")


CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where?"}]
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"maxItems": 2, "title": "2"}}}


@pytest.mark.parametrize("name", ["cases.jsonl", "cases.csv", "cases.tsv"])
def test_choices_chats_tools_and_tags_are_read_from_any_file_of_cases(tmp_path, name):
    row = {
        "id": "a",
        "expected": "B",
        "choices": ["Lyon, France", "7"],
        "messages": CHAT,
        "tools": [TOOL],
        "tags": {"Set": "x"},
    }
    content = io.StringIO(lines(row | {"tags.level": 2}))
    if name != "cases.jsonl":
        cells = [value if isinstance(value, str) else json.dumps(value) for value in row.values()]
        content = io.StringIO()
        csv.writer(content, delimiter="," if "csv" in name else "\t").writerows(
            [[*row, "tags.level"], [*cells, 2]]
        )
    write(tmp_path, {"challenge.toml": MANIFEST.replace("exact", "choice"), name: content.getvalue()})

    assert read_folder(tmp_path).cases == (msgspec.convert(row | {"tags": {"Set": "x", "level": "2"}}, Case),)


def test_a_schema_keeps_its_keys_and_an_expected_object_its_numbers(tmp_path):
    schema = '"json"\nschema = {type = ["object", "null"], properties = {firstName = {type = "string"}}}'
    cases = '{"id": 1, "prompt": "a", "expected": {"n": 1.10, "s": "1"}}'
    quiz = read_folder(
        write(tmp_path, {"challenge.toml": MANIFEST.replace('"exact"', schema), "cases.jsonl": cases})
    )

    assert msgspec.json.decode(msgspec.json.encode(quiz.judge.schema)) == {
        "type": ["object", "null"],
        "properties": {"firstName": {"type": "string"}},
    }
    assert quiz.cases[0].expected == '{"n": 1.10, "s": "1"}'
