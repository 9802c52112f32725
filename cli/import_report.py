"""What `challenge import` says it made."""

import shlex
from pathlib import Path

from msgspec import Struct

from runstone.cli.output import say
from runstone.engine.authoring.importing.importer import Imported
from runstone.engine.authoring.problems import PlacedProblem
from runstone.engine.domain.case import CHOICE_LETTERS
from runstone.engine.domain.challenge import Challenge
from runstone.engine.domain.generation import Message
from runstone.engine.judging.step import Evaluator

_CHARACTERS_SHOWN = 2_000


class Example(Struct):
    """The first case, as a model is asked it."""

    case_id: str
    messages: tuple[Message, ...]
    expected: str | None
    expected_choice: str | None
    also_accepted: tuple[str, ...]
    check: str | None


class ImportReport(Struct):
    folder: str
    source: str
    kind: str
    slug: str
    cases: int
    public_cases: int
    allow_local_execution: bool
    judge: str
    columns: dict[str, str]
    notes: list[str]
    seed: int | None
    skipped_count: int
    skipped: list[PlacedProblem]
    example: Example


def report_of(imported: Imported) -> ImportReport:
    challenge = imported.challenge
    return ImportReport(
        folder=_shown(imported.folder),
        source=_shown(imported.source.path),
        kind=imported.draft.kind,
        slug=challenge.slug,
        cases=len(challenge.cases),
        public_cases=sum(case.visibility == "public" for case in challenge.cases),
        allow_local_execution=challenge.allow_local_execution,
        judge=challenge.judge.type_name(),
        columns=imported.draft.columns,
        notes=imported.notes,
        seed=imported.draft.shuffled_by,
        skipped_count=imported.skipped.count,
        skipped=imported.skipped.kept,
        example=_example(challenge),
    )


def _shown(path: Path) -> str:
    return bytes(path).decode(errors="replace")


def show_import(report: ImportReport) -> None:
    say(f"Imported {report.source} to {report.folder} as {report.slug} ({report.kind}).")
    private = report.cases - report.public_cases
    say(f"  Cases:    {report.cases:,} ({report.public_cases:,} public, {private:,} private)")
    say(f"  Judge:    {report.judge}")
    if report.columns:
        say("  Columns:  " + ", ".join(f"{part} from {name}" for part, name in report.columns.items()))
    if report.seed is not None:
        say(f"  Shuffled: the choices, with --seed {report.seed}")
    for problem in report.skipped:
        say(f"  Skipped:  {problem}")
    if report.skipped_count > len(report.skipped):
        say(f"  Skipped:  and {report.skipped_count - len(report.skipped):,} more")
    for note in report.notes:
        say(f"  Note:     {note}")
    if not report.public_cases and report.judge != "reward":
        say("  Note:     To answer it with `challenge run`, import with --visibility public")
    _show_example(report.example)
    say(f"Next: runstone challenge check {shlex.quote(report.folder)}")


def _example(challenge: Challenge) -> Example:
    case = challenge.cases[0]
    choice = dict(zip(CHOICE_LETTERS, case.choices, strict=False)).get(case.expected or "")
    return Example(
        case.id, Evaluator(challenge).messages([case]), case.expected, choice, case.also_accepted, case.check
    )


def _show_example(example: Example) -> None:
    say(f"Case {example.case_id}, as the model is asked it:")
    for message in example.messages:
        _show_text(message.content if len(example.messages) == 1 else f"[{message.role}] {message.content}")
    if example.check and example.expected is None:
        say("Checked by:")
        _show_text(example.check)
    elif example.expected is not None:
        say("Expected:")
        choice = f" ({example.expected_choice})" if example.expected_choice else ""
        _show_text("\nor ".join([example.expected + choice, *example.also_accepted]))


def _show_text(text: str) -> None:
    if len(text) > _CHARACTERS_SHOWN:
        half = _CHARACTERS_SHOWN // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters not shown]\n{text[-half:]}"
    say("\n".join(f"  | {line}".rstrip() for line in text.strip("\n").split("\n")))
