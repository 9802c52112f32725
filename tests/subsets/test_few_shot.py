"""Worked examples reach the model as earlier turns, and never give a case away."""

import gzip
import json

import msgspec
import pytest

from runstone.engine.authoring.folder import open_folder, read_folder
from runstone.engine.authoring.importing.draft import ImportOptions
from runstone.engine.authoring.importing.importer import import_source
from runstone.engine.authoring.importing.writing import write_folders
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.tryout import try_out
from runstone.engine.authoring.validation import validated
from runstone.engine.domain.challenge import Challenge
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.step import Evaluator
from tests.audit.exports import export, replay, said
from tests.authoring.folders import write
from tests.support.deployment import echo, quiz
from tests.support.shared_data import shared_data

MANIFEST = """
slug = "capitals"
title = "Capitals"
instructions = "Choose."
[judge]
type = "choice"
[few_shot]
examples = "examples.csv"
count = 1
match_tag = "land"
"""
CASES = 'id,prompt,choices,expected,tags.land\n1,France?,"[""Lyon"", ""Paris""]",B,fr\n'
EXAMPLES = """prompt,choices,expected,tags.land
Italy?,"[""Rome"", ""Bari""]",A,it
Corsica?,"[""Bastia"", ""Ajaccio""]",B,fr
Brittany?,"[""Rennes"", ""Brest""]",A,fr
"""


def capitals(tmp_path, examples=EXAMPLES):
    return write(tmp_path, {"challenge.toml": MANIFEST, "cases.csv": CASES, "examples.csv": examples})


def asked(challenge):
    return [(turn.role, turn.content) for turn in Evaluator(challenge).messages(challenge.cases[:1])]


def test_examples_are_asked_as_the_case_is_and_answered_as_it_should_be(tmp_path):
    challenge = read_folder(capitals(tmp_path))
    request = challenge.judge.answer_request(challenge.cases[0])
    assert asked(challenge) == [
        ("user", f"Choose.\n\nCorsica?\n\nA. Bastia\nB. Ajaccio\n\n{request}"),
        ("assistant", "Answer: B"),
        ("user", f"France?\n\nA. Lyon\nB. Paris\n\n{request}"),
    ]
    assert [each.prompt for each in challenge.few_shot.examples] == ["Italy?", "Corsica?"]
    assert validated(challenge) == challenge


def test_a_cases_system_turn_stays_first():
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say 1"}]
    few_shot = {"examples": [{"prompt": "Say 9", "expected": "9"}]}
    given = quiz(cases=[{"id": "a", "messages": chat, "expected": "1"}], few_shot=few_shot)
    turns = asked(validated(msgspec.convert(given, Challenge)))
    assert turns == [("system", "Be brief."), ("user", "Say 9"), ("assistant", "9"), ("user", "Say 1")]


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        (
            EXAMPLES + ' france? ,"[""Paris"", ""Lyon""]",A,fr',
            "examples.csv row 5: it asks what the case '1'",
        ),
        (EXAMPLES.replace(",fr", ",de"), "0 examples whose land is 'fr'"),
        (EXAMPLES.replace(",A,it", ",,it"), "row 2: the example needs a reply"),
        (EXAMPLES.replace(",A,it", ",Z,it"), "row 2: "),
        ("prompt,expected,visibility\nWhere?,A,private", "cannot be private"),
    ],
)
def test_examples_that_would_mislead_are_refused_by_row(tmp_path, examples, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_folder(capitals(tmp_path, examples))


def test_an_example_of_a_program_needs_the_program():
    given = echo(few_shot={"examples": [{"prompt": "Print 1.", "expected": "1"}]})
    with pytest.raises(InvalidInput, match="needs a reply"):
        validated(msgspec.convert(given, Challenge))


async def test_a_trial_finds_a_reply_that_the_judge_would_fail(tmp_path):
    wrong = 'prompt,choices,expected,tags.land,reply\nCorsica?,"[""Bastia"", ""Ajaccio""]",B,fr,Answer: A'
    problems = Problems()
    await try_out(open_folder(capitals(tmp_path, wrong)), problems, empty_too=False)
    with pytest.raises(InvalidInput, match="its reply fails"):
        problems.refuse_if_any()


def imported(tmp_path, cases, examples, **options):
    write(tmp_path, {"test.jsonl": "\n".join(cases), "train.jsonl": "\n".join(examples)})
    options = ImportOptions(few_shot=tmp_path / "train.jsonl", **options)
    write_folders(import_source(tmp_path / "test.jsonl", tmp_path / "out", options), overwrite=True)
    return read_folder(tmp_path / "out")


def test_an_import_shows_worked_solutions_whole_and_refuses_one_that_is_a_case(tmp_path):
    rows = [json.dumps({"question": f"Twice {n}?", "answer": f"{n} + {n}.\n#### {2 * n}"}) for n in range(20)]
    turns = asked(imported(tmp_path, rows[:9], rows[9:], shots=2))
    assert [text for role, text in turns if role == "assistant"] == ["9 + 9.\n#### 18", "10 + 10.\n#### 20"]
    with pytest.raises(InvalidInput, match=r"train\.jsonl row 1: it asks what the case"):
        imported(tmp_path, rows[:9], rows[8:])
    assert asked(imported(tmp_path, rows[:9], rows[8:], shots=2, skip_unreadable=True)) == turns


def test_an_import_shows_a_completion_as_the_whole_function(tmp_path):
    rows = gzip.decompress(shared_data("humaneval/HumanEval.jsonl.gz").read_bytes()).decode().splitlines()
    reply, first = asked(imported(tmp_path, rows[1:4], rows[:1]))[1][1], json.loads(rows[0])
    assert reply == f"```python\n{first['prompt']}{first['canonical_solution']}```"


async def test_a_run_sends_the_examples_and_a_replay_checks_that_it_did(deployment, monkeypatch):
    few_shot = {"examples": [{"prompt": "Say 9", "expected": "9"}]}
    await deployment.operator.publish(quiz(public=1, private=0, few_shot=few_shot))
    assert (await deployment.operator.run("quiz"))["score"] == 100
    assert [turn["content"] for turn in deployment.model.asked[0][1]] == ["Say 9", "9", "Say 0"]
    page = await (await deployment.signed_in("reader")).call("GET", "/challenges/quiz")
    assert "Say 9" in page.text
    assert said(await replay(await export(deployment.operator))) == ""

    whole = Evaluator.messages
    with monkeypatch.context() as dishonest:
        dishonest.setattr(Evaluator, "messages", lambda self, cases: whole(self, cases)[1:])
        await deployment.operator.run("quiz")
    assert "the recorded prompt is not the one" in said(await replay(await export(deployment.operator)))


def test_cases_that_share_a_program_must_be_shown_the_same_examples():
    examples = [{"prompt": f"Print {n}.", "reply": f"print({n})", "tags": {"kind": n}} for n in "12"]
    given = echo(few_shot={"examples": examples, "match_tag": "kind"})
    for case, kind in zip(given["cases"], "112", strict=True):
        case |= {"prompt": "Print the input.", "tags": {"kind": kind}}
    with pytest.raises(InvalidInput, match="'c0' and 'c2' share one program"):
        validated(msgspec.convert(given, Challenge))
    given["cases"][2]["tags"] = {"kind": "1"}
    assert asked(validated(msgspec.convert(given, Challenge)))[1] == ("assistant", "print(1)")
