"""`challenge import` and `challenge check`. Neither needs a server."""

import asyncio
import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from msgspec import Struct

from runstone.cli.output import AsJson, print_json, say
from runstone.engine.authoring.folder import Folder, examine_folder
from runstone.engine.authoring.importing.draft import ImportOptions, PlainJudge
from runstone.engine.authoring.importing.importer import Imported, import_source
from runstone.engine.authoring.importing.writing import write_folders
from runstone.engine.authoring.problems import Problem, Problems
from runstone.engine.authoring.trial import Trial, try_out
from runstone.engine.domain.challenge import PYTHON_SANDBOX_TYPES, RubricJudge, Visibility, judge_type
from runstone.engine.errors import Unavailable
from runstone.sandbox.python.profile import SandboxUnavailable

_IDS_SHOWN = 20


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


class CheckReport(Struct):
    """`cases` is null for a folder that cannot be published. `not_tried` says why `trial` is null."""

    ok: bool
    cases: int | None
    problem_count: int
    problems: list[Problem]
    trial: Trial | None
    not_tried: str | None


def import_(
    source: Path,
    *,
    out: Path,
    slug: str | None = None,
    title: str | None = None,
    instructions: str | None = None,
    judge: PlainJudge | None = None,
    sandbox: bool = False,
    visibility: Visibility | None = None,
    allow_local_execution: Annotated[bool | None, Parameter(negative="--no-local-execution")] = None,
    id_column: str | None = None,
    prompt_column: str | None = None,
    input_column: str | None = None,
    expected_column: str | None = None,
    check_column: str | None = None,
    force: bool = False,
    as_json: AsJson = False,
) -> int:
    """Make a challenge folder from a data set.

    Parameters
    ----------
    source
        A CSV, TSV, JSON or JSON Lines file, an ICPC problem package, or a folder of them.
    out
        The folder to write.
    slug
        The challenge's name in commands. By default, the folder's name.
    title
        The challenge's name on pages.
    instructions
        What the model is told before each case.
    judge
        How answers are compared. By default, what suits the data.
    sandbox
        The model writes a Python program, and each input is its stdin.
    visibility
        Of every case. By default private, except samples and well-known public test sets.
    allow_local_execution
        Allow `challenge run`. By default, only if every case is public.
    id_column
        The column of case ids.
    prompt_column
        The column that the model is shown.
    input_column
        The column of inputs.
    expected_column
        The column of right answers.
    check_column
        The column of Python code that tests the program.
    force
        Replace the files of an earlier import.
    """
    named = {
        "id": id_column,
        "prompt": prompt_column,
        "input": input_column,
        "expected": expected_column,
        "check": check_column,
    }
    columns = {part: name for part, name in named.items() if name}
    options = ImportOptions(
        slug, title, instructions, judge, sandbox, visibility, allow_local_execution, columns
    )
    imports = import_source(source, out, options)
    write_folders(imports, overwrite=force)
    reports = [_import_report(imported) for imported in imports]
    if as_json:
        print_json({"challenges": reports})
    else:
        for report in reports:
            _show_import(report)
    return 0


def check(folder: Path, *, no_run: bool = False, as_json: AsJson = False) -> int:
    """Report every problem in a challenge folder.

    Parameters
    ----------
    folder
        The folder that holds challenge.toml.
    no_run
        Only read the files: try neither the solution nor an empty answer.
    """
    problems = Problems()
    found = examine_folder(folder, problems)
    not_tried = "--no-run was given" if no_run else _why_not_tried(found)
    trial = asyncio.run(_tried(found, problems)) if found and not not_tried else None
    cases = len(found.challenge.cases) if found else None
    report = CheckReport(not problems.count, cases, problems.count, problems.kept, trial, not_tried)
    if as_json:
        print_json(report)
    else:
        _show_check(report)
    return 0 if report.ok else 1


def _why_not_tried(folder: Folder | None) -> str | None:
    if folder is None:
        return "the files have problems"
    challenge = folder.challenge
    if isinstance(challenge.judge, RubricJudge):
        return "a rubric needs calls to its judge model"
    if challenge.sandboxed and challenge.blueprint.sandbox_type not in PYTHON_SANDBOX_TYPES:
        return f"the {challenge.blueprint.sandbox_type} sandbox cannot run here"
    return None


async def _tried(folder: Folder, problems: Problems) -> Trial:
    if not folder.challenge.sandboxed:
        return await try_out(folder, problems)
    from runstone.engine.home import home
    from runstone.engine.settings import load_settings
    from runstone.sandbox.python.pool import open_sandbox

    settings = load_settings(home()).sandbox
    try:
        async with (
            open_sandbox(settings, installation="challenge-check") as sandbox,
            sandbox.session("challenge-check") as session,
        ):
            return await try_out(folder, problems, session.run, sandbox.slots)
    except SandboxUnavailable as problem:
        message = f"The files are valid, but trying them needs a sandbox (--no-run skips that). {problem}"
        raise Unavailable(message, code="SANDBOX_RUNTIME_UNAVAILABLE") from None


def _import_report(imported: Imported) -> ImportReport:
    challenge = imported.challenge
    return ImportReport(
        folder=_shown(imported.folder),
        source=_shown(imported.source),
        kind=imported.draft.kind,
        slug=challenge.slug,
        cases=len(challenge.cases),
        public_cases=sum(case.visibility == "public" for case in challenge.cases),
        allow_local_execution=challenge.allow_local_execution,
        judge=judge_type(challenge.judge),
        columns=imported.draft.columns,
        notes=imported.notes,
    )


def _shown(path: Path) -> str:
    return bytes(path).decode(errors="replace")


def _show_import(report: ImportReport) -> None:
    say(f"Imported {report.source} to {report.folder} as {report.slug} ({report.kind}).")
    private = report.cases - report.public_cases
    say(f"  Cases:    {report.cases:,} ({report.public_cases:,} public, {private:,} private)")
    say(f"  Judge:    {report.judge}")
    if report.columns:
        say("  Columns:  " + ", ".join(f"{part} from {name}" for part, name in report.columns.items()))
    for note in report.notes:
        say(f"  Note:     {note}")
    if not report.public_cases:
        say("  Note:     To answer it with `challenge run`, import with --visibility public")
    say(f"Next: runstone challenge check {shlex.quote(report.folder)}")


def _show_check(report: CheckReport) -> None:
    for problem in report.problems:
        say(str(problem))
    if report.problem_count > len(report.problems):
        say(f"and {report.problem_count - len(report.problems):,} more")
    if trial := report.trial:
        if trial.solution_tried:
            rest = (report.cases or 0) - trial.solution_tried
            untried = f" {rest:,} more have no solution." if rest else ""
            say(f"The solution passes {trial.solution_passed:,} of {trial.solution_tried:,} cases.{untried}")
        else:
            say("No solution was tried.")
        ids = trial.empty_answer_passes
        named = ", ".join(ids[:_IDS_SHOWN]) + (", ..." if len(ids) > _IDS_SHOWN else "")
        say(f"An empty answer passes {len(ids):,} of {report.cases:,} cases" + (f": {named}" if ids else "."))
    elif report.cases:
        say(f"No answer was tried: {report.not_tried}.")
    count = report.problem_count
    say("No problems." if report.ok else f"{count:,} problem{'s' * (count > 1)}.")
