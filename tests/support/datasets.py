"""The public data sets as challenges, with the replies that were recorded for them.

Each mapping of replies goes from the user message that a model is sent to the text that it gave.
"""

import gzip
import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from runstone.engine.authoring.importing.draft import ImportOptions
from runstone.engine.authoring.importing.importer import import_source
from runstone.engine.domain.challenge import group_into_tasks
from runstone.engine.judging.step import Evaluator
from tests.support.shared_data import shared_data

GSM8K_PASSES = {
    "6b_finetuning": 286,
    "6b_verification": 515,
    "175b_finetuning": 458,
    "175b_verification": 742,
}


@cache
def gsm8k():
    return _imported("gsm8k")


def gsm8k_replies(model):
    return _by_prompt(gsm8k(), [row[model]["solution"] for row in _gsm8k_rows()])


def gsm8k_verdicts(model):
    """Whether each case's reply is right, by case id, as its publishers marked it."""
    return {case.id: row[model]["is_correct"] for case, row in zip(gsm8k().cases, _gsm8k_rows(), strict=True)}


@cache
def humaneval():
    return _imported("humaneval")


def humaneval_replies():
    return _by_prompt(
        humaneval(), [_fenced(row["prompt"] + row["canonical_solution"]) for row in _humaneval_rows()]
    )


def humaneval_empty_replies():
    return _by_prompt(humaneval(), [_fenced(row["prompt"] + "    pass\n") for row in _humaneval_rows()])


@cache
def apps():
    """A case's id is its problem's row number, a slash and the number of the test.

    Some problems are in the file twice, with different replies. A heading keeps their prompts apart.
    """
    with TemporaryDirectory() as folder:
        rows = [
            {"description": f"Problem {number}\n\n{row['description']}", "test_list": row["test_list"]}
            for number, row in enumerate(_apps_rows(), 1)
        ]
        Path(folder, "apps.json").write_text(json.dumps(rows))
        return _imported("apps", Path(folder))


def apps_replies():
    return _by_prompt(apps(), [row["responses"][0] for row in _apps_rows()])


def apps_solved():
    return {str(number) for number, row in enumerate(_apps_rows(), 1) if row["is_solved"]}


def _imported(name, source=None):
    (imported,) = import_source(source or shared_data(name), Path(name), ImportOptions())
    return imported.challenge


def _by_prompt(challenge, replies):
    prompts = [Evaluator(challenge).messages(cases)[-1].content for cases in group_into_tasks(challenge)]
    return dict(zip(prompts, replies, strict=True))


def _fenced(program):
    return f"```python\n{program}```"


@cache
def _rows(name):
    path = shared_data(name)
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        return [json.loads(line) for line in lines]


def _gsm8k_rows():
    return _rows("gsm8k/example_model_solutions.jsonl")


def _humaneval_rows():
    return _rows("humaneval/HumanEval.jsonl.gz")


def _apps_rows():
    return _rows("apps/gpt4-turbo-direct.jsonl")
