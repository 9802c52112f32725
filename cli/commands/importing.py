"""`challenge import`. It needs no server."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from runstone.cli.import_report import report_of, show_import
from runstone.cli.output import AsJson, print_json
from runstone.engine.authoring.importing.draft import AnswerKey, ImportOptions, Lists
from runstone.engine.authoring.importing.importer import import_source
from runstone.engine.authoring.importing.writing import write_folders
from runstone.engine.domain.case import Visibility
from runstone.engine.judging.judges import ComparingJudgeName


def import_(
    source: Path,
    *,
    out: Path,
    slug: str | None = None,
    title: str | None = None,
    instructions: str | None = None,
    judge: ComparingJudgeName | None = None,
    sandbox: bool = False,
    visibility: Visibility | None = None,
    allow_local_execution: Annotated[bool | None, Parameter(negative="--no-local-execution")] = None,
    id_column: str | None = None,
    prompt_column: str | None = None,
    input_column: str | None = None,
    expected_column: str | None = None,
    check_column: str | None = None,
    context_column: tuple[str, ...] = (),
    choice_column: tuple[str, ...] = (),
    tag_column: tuple[str, ...] = (),
    ignore_column: tuple[str, ...] = (),
    header: str | None = None,
    template: str | None = None,
    key: AnswerKey | None = None,
    choice_separator: str | None = None,
    lists: Lists | None = None,
    judge_model: str | None = None,
    seed: int = 0,
    few_shot: Path | None = None,
    shots: int | None = None,
    match_tag: str | None = None,
    public_tag: tuple[str, ...] = (),
    skip_unreadable: bool = False,
    force: bool = False,
    as_json: AsJson = False,
) -> int:
    """Make a challenge folder from a data set.

    Parameters
    ----------
    source
        A CSV, TSV, JSON, JSON Lines, YAML or Parquet file, an ICPC problem package, a Harbor task, or a
        folder of them.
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
    context_column
        A column that the model is shown before the question. May be repeated, as may the next three.
    choice_column
        The column of choices, or each choice's column in order.
    tag_column
        A column to keep as a tag.
    ignore_column
        A column to leave out.
    header
        The columns of a table that has no header, with commas between them.
    template
        The prompt, with {{name}} where a column's value goes.
    key
        Whether a right choice is given by its letter, its text, or its number from 0 or from 1.
    choice_separator
        What stands between the choices in one cell.
    lists
        In a list of answers any is right, or the whole list is the answer, or it is only text.
    judge_model
        Have this model, PROVIDER:NAME, compare each reply with the expected answer.
    seed
        Orders the choices where the source lists the right one apart.
    few_shot
        A second file, laid out as the source is, whose rows the model is shown as worked examples.
    shots
        How many of those examples each case gets. By default, the first 5.
    match_tag
        A tag, such as subject, whose value a case's examples must share.
    public_tag
        A tag by which anyone may see scores of private cases. May be repeated.
    skip_unreadable
        Leave out the rows that cannot be read, and list them.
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
        slug,
        title,
        instructions,
        judge,
        sandbox,
        visibility,
        allow_local_execution,
        columns,
        context_columns=context_column,
        choice_columns=choice_column,
        tag_columns=tag_column,
        ignored_columns=ignore_column,
        header=tuple(name.strip() for name in header.split(",")) if header else (),
        template=template,
        key=key,
        choice_separator=choice_separator,
        lists=lists,
        judge_model=judge_model,
        seed=seed,
        skip_unreadable=skip_unreadable,
        few_shot=few_shot,
        shots=shots,
        match_tag=match_tag,
        public_tags=public_tag,
    )
    imports = import_source(source, out, options)
    write_folders(imports, overwrite=force)
    reports = list(map(report_of, imports))
    if as_json:
        print_json({"challenges": reports})
    else:
        for report in reports:
            show_import(report)
    return 0
