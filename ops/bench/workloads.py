"""The work that Runstone and its peers are given, with its known result."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from msgspec.structs import replace

from ops.bench.commands import Failed
from runstone.engine.authoring.importing.draft import ImportOptions
from runstone.engine.authoring.importing.importer import import_source
from runstone.engine.domain.challenge import Blueprint, Case, Challenge, group_into_tasks
from runstone.engine.judging.judges import ExactJudge, TokensJudge
from runstone.engine.judging.step import Evaluator

Row = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    """A row is one model call as the peers read it: its `message`, its `reply`, and what judges it."""

    name: str
    challenge: Challenge
    rows: list[Row]
    passes: int


def humaneval(data: Path, problems: int) -> Workload:
    rows = _read(data / "humaneval/HumanEval.jsonl.gz")[:problems]
    for row in rows:
        row["completion"] = row["canonical_solution"]
        row["reply"] = _fenced(row["prompt"] + row["completion"])
    return _workload(
        f"HumanEval, {problems} programs", _imported(data, "humaneval", problems), rows, problems
    )


def gsm8k(data: Path, questions: int) -> Workload:
    recorded = [row["175b_verification"] for row in _read(data / "gsm8k/example_model_solutions.jsonl")]
    challenge = _imported(data, "gsm8k", questions)
    rows = [
        {"reply": answer["solution"], "target": case.expected}
        for answer, case in zip(recorded, challenge.cases, strict=False)
    ]
    passes = sum(answer["is_correct"] for answer in recorded[:questions])
    return _workload(f"GSM8K, {questions:,} answers", challenge, rows, passes)


def one_program(inputs: int) -> Workload:
    rng = Random(0)
    lists = [rng.sample(range(-1000, 1000), 20) for _ in range(inputs)]
    pairs = [(" ".join(map(str, numbers)) + "\n", " ".join(map(str, sorted(numbers)))) for numbers in lists]
    challenge = programming("sorting", "Sort the integers on the line.", pairs)
    row = {"reply": _fenced("print(*sorted(map(int, input().split())))\n"), "cases": pairs}
    return _workload(f"One program, {inputs} inputs", challenge, [row], inputs)


def programming(slug: str, instructions: str, pairs: list[tuple[str, str]]) -> Challenge:
    cases = tuple(Case(f"c{n}", input=given, expected=wanted) for n, (given, wanted) in enumerate(pairs))
    python = Blueprint("python")
    return Challenge(
        slug=slug, title=slug, instructions=instructions, blueprint=python, judge=TokensJudge(), cases=cases
    )


def quiz(slug: str, questions: int) -> Challenge:
    """Each prompt ends in its own answer."""
    cases = (Case(f"c{n}", f"Say {n}", expected=str(n), visibility="public") for n in range(questions))
    return Challenge(
        slug=slug, title=slug, allow_local_execution=True, judge=ExactJudge(), cases=tuple(cases)
    )


def filler(seed: int, size: int) -> str:
    """Random, so that the database cannot compress it away."""
    return Random(seed).randbytes(size // 2).hex()


def _workload(name: str, challenge: Challenge, rows: list[Row], passes: int) -> Workload:
    for row, cases in zip(rows, group_into_tasks(challenge), strict=True):
        row["message"] = Evaluator(challenge).messages(cases)[-1].content
    return Workload(name, challenge, rows, passes)


def _imported(data: Path, name: str, cases: int) -> Challenge:
    (imported,) = import_source(data / name, Path(name), ImportOptions())
    return replace(imported.challenge, cases=imported.challenge.cases[:cases])


def _read(path: Path) -> list[Row]:
    if not path.is_file():
        raise Failed(f"{path} is missing. Name the folder that holds the data sets with --data.")
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        return [json.loads(line) for line in lines]


def _fenced(program: str) -> str:
    return f"```python\n{program}```"
