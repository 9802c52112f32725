"""`rubric`: a judge model's weighted score reaches the threshold."""

import math
import re
from collections.abc import Iterator
from typing import Annotated, ClassVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from runstone.engine.domain.case import Blueprint
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import InvalidJudgment, quoted
from runstone.engine.judging.faults import label_faults
from runstone.engine.judging.instruments import Instruments
from runstone.engine.judging.judges.base import BaseJudge, Evidence
from runstone.sandbox.python.profile import Outcome

JUDGE_TRIES = 3
MAX_DIMENSIONS = 50
MAX_LEVELS = 101


class Dimension(Struct, frozen=True, forbid_unknown_fields=True):
    """Binary unless it has `levels`, which run from worst to best."""

    name: str
    weight: Annotated[float, Meta(gt=0)] = 1
    description: str = ""
    levels: tuple[str, ...] = ()


class RubricJudge(BaseJudge, frozen=True, tag="rubric"):
    model: str
    dimensions: tuple[Dimension, ...]
    threshold: Annotated[float, Meta(ge=0, le=100)] = 50

    version: ClassVar[int] = 2
    partial_scores: ClassVar[bool] = True

    @property
    def judge_model(self) -> str:
        return self.model

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        if not re.fullmatch(r"[^\s:]+:\S+", self.model):
            yield "a rubric needs judge.model, written PROVIDER:NAME; no model grades itself by default"
        else:
            yield from label_faults("judge.model", self.model)
        if not 1 <= len(self.dimensions) <= MAX_DIMENSIONS:
            yield f"a rubric needs 1 to {MAX_DIMENSIONS} judge.dimensions"
            return
        if len({dimension.name for dimension in self.dimensions}) < len(self.dimensions):
            yield "two of judge.dimensions have the same name"
        for dimension in self.dimensions:
            yield from label_faults("a dimension's name", dimension.name)
            name, levels = quoted(dimension.name), dimension.levels
            if not math.isfinite(dimension.weight):
                yield f"the weight of {name} must be a finite number"
            distinct = {level.casefold() for level in levels if level and level == level.strip()}
            if len(levels) == 1 or len(levels) > MAX_LEVELS or len(distinct) < len(levels):
                yield f"{name} needs 2 to {MAX_LEVELS} different levels, none of them blank or padded"

    def markdown(self) -> list[str]:
        marks = (f"- {each.name} (weight {each.weight:g}): {each.description}" for each in self.dimensions)
        return ["## Rubric", f"A pass needs {self.threshold:g} of 100.", "\n".join(marks)]

    def unfinished(self, evidence: Evidence, outcome: Outcome) -> None:
        """The judge model sees how the program ended, and grades it all the same."""

    async def verdict(self, evidence: Evidence, instruments: Instruments) -> Verdict:
        from runstone.engine.judging.aside import here_or_aside
        from runstone.engine.judging.marking import ask_rubric, rubric_verdict

        ask, candidate = ask_rubric(self, evidence), evidence.candidate
        for _ in range(JUDGE_TRIES):
            try:
                reply = (await instruments.ask_judge(ask)).text
                verdict = await here_or_aside(
                    evidence.slug, len(reply), rubric_verdict, self, candidate, reply
                )
            except InvalidJudgment as invalid:
                problem = invalid
            else:
                return (
                    verdict
                    if evidence.outcome
                    else replace(verdict, extracted=candidate.text, rule="whole_reply")
                )
        raise InvalidJudgment(f"The judge gave no valid verdict in {JUDGE_TRIES} tries. {problem}")
