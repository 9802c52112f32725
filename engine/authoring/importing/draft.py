"""What an import is asked for, and what each kind of source gives it."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from runstone.engine.domain.case import Blueprint, Case, Visibility
from runstone.engine.domain.challenge import Scoring
from runstone.engine.judging.candidate import shortened
from runstone.engine.judging.judges import ComparingJudgeName, Judge

# What the answer of a multiple-choice row is: a choice's letter, its text or its number.
AnswerKey = Literal["letter", "text", "from-0", "from-1"]
# What a list of answers means: any one is right, the whole list is the answer, or it only looks like a list.
Lists = Literal["any", "whole", "text"]

_NAMED_IN_A_NOTE = 10


@dataclass(frozen=True)
class ImportOptions:
    """None leaves the choice to the source. `columns` maps a case's field to the source's name for it."""

    slug: str | None = None
    title: str | None = None
    instructions: str | None = None
    judge: ComparingJudgeName | None = None
    sandbox: bool = False
    visibility: Visibility | None = None
    allow_local_execution: bool | None = None
    columns: dict[str, str] = field(default_factory=dict)
    context_columns: tuple[str, ...] = ()
    choice_columns: tuple[str, ...] = ()
    tag_columns: tuple[str, ...] = ()
    ignored_columns: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    template: str | None = None
    key: AnswerKey | None = None
    choice_separator: str | None = None
    lists: Lists | None = None
    judge_model: str | None = None
    seed: int = 0
    skip_unreadable: bool = False
    few_shot: Path | None = None
    shots: int | None = None
    match_tag: str | None = None
    public_tags: tuple[str, ...] = ()


class Notes:
    """What was changed or could not be carried over, each said once with the things that it befell."""

    def __init__(self) -> None:
        self._subjects: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def add(self, note: str, *subjects: str) -> None:
        self._subjects[note].update(dict.fromkeys(subjects))

    def lines(self) -> list[str]:
        lines = []
        for note, subjects in self._subjects.items():
            named = [shortened(subject) for subject in list(subjects)[:_NAMED_IN_A_NOTE]]
            if len(subjects) > len(named):
                named.append(f"and {len(subjects) - len(named):,} more")
            lines.append(f"{note}: {', '.join(named)}" if named else note)
        return lines


@dataclass
class Draft:
    """`solutions` are reference answers by case id, and `program` is one for the whole challenge.

    `shuffled_by` is the seed that ordered the choices, where the source always has the right one first.
    """

    kind: str
    judge: Judge
    title: str | None = None
    instructions: str = ""
    blueprint: Blueprint = field(default_factory=Blueprint)
    scoring: Scoring = "case"
    cases: list[Case] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    solutions: dict[str, str] = field(default_factory=dict)
    program: str | None = None
    shuffled_by: int | None = None
    task_folders: dict[str, Path] = field(default_factory=dict)

    def add(self, case: Case, place: str) -> None:
        self.cases.append(case)
        self.places.append(place)
