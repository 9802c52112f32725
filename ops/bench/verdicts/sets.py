"""The sets of labelled replies, and the challenge that each is judged as."""

import gzip
import hashlib
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from runstone.engine.domain.challenge import Blueprint, Case, Challenge, Judge
from runstone.engine.judging.judges import CheckJudge, ChoiceJudge, MathJudge, NumericJudge

Labelled = dict[str, Any]


def _question(row: Labelled) -> Case:
    return Case(row["id"], row["prompt"], expected=row["expected"], choices=tuple(row.get("choices", ())))


def _checked(row: Labelled) -> Case:
    return Case(row["id"], row["prompt"], check=row["check"])


class ReplySet(NamedTuple):
    """`peer` is a script in `ops/bench/peers`. `problem` is the field that replies to one problem share."""

    judge: Judge
    peer: str
    problem: str = "prompt"
    blueprint: Blueprint = Blueprint()
    case: Callable[[Labelled], Case] = _question

    def is_held_out(self, row: Labelled) -> bool:
        """The rules are developed on the other half."""
        return hashlib.sha256(row[self.problem].encode()).digest()[0] % 2 == 1

    def challenge(self, slug: str, rows: list[Labelled]) -> Challenge:
        """A case for each reply. Trailing spaces tell the replies to one prompt apart."""
        seen: Counter[str] = Counter()
        cases = []
        for case in map(self.case, rows):
            prompt = (case.prompt or "").rstrip(" ")
            cases.append(replace(case, prompt=prompt + " " * seen[prompt], visibility="public"))
            seen[prompt] += 1
        return Challenge(
            slug=slug, title=slug, blueprint=self.blueprint, judge=self.judge, cases=tuple(cases)
        )


SETS = {
    "numbers": ReplySet(NumericJudge(), "with_math_verify.py"),
    "choices": ReplySet(ChoiceJudge(), "with_lm_eval_filters.py"),
    "maths": ReplySet(MathJudge(), "with_math_verify.py"),
    "programs": ReplySet(CheckJudge(), "with_evalplus.py", "check", Blueprint("python", 5), _checked),
}


def labelled_replies(path: Path) -> list[Labelled]:
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]
