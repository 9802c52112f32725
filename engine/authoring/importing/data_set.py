"""From a data set's rows to cases: what each row asks, what it accepts, and the judge that suits them."""

from msgspec.structs import replace

from runstone.engine.authoring.case_fields import tolerance_in
from runstone.engine.authoring.cells import as_text
from runstone.engine.authoring.importing import keys, programs, promptfoo
from runstone.engine.authoring.importing.accepted import AnswerReader
from runstone.engine.authoring.importing.choices import ChoiceReader, Choices, shuffled
from runstone.engine.authoring.importing.columns import (
    Columns,
    choose_columns,
    known_column,
    rival_of_expected,
)
from runstone.engine.authoring.importing.draft import Draft, ImportOptions, Notes
from runstone.engine.authoring.importing.layouts import KnownFormat, layout_of
from runstone.engine.authoring.importing.nesting import METADATA
from runstone.engine.authoring.importing.open_questions import as_questions
from runstone.engine.authoring.importing.questions import asked_in
from runstone.engine.authoring.importing.sources import Source, rows_of
from runstone.engine.authoring.importing.spare_columns import sort_spare_columns
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import FileRow, text_in, texts_in
from runstone.engine.domain.case import Case
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.judges import ChoiceJudge, ExactJudge

# Each row, with the case that it asks.
Asked = list[tuple[FileRow, Case]]


def read_data_set(source: Source, options: ImportOptions, notes: Notes, unreadable: Problems) -> Draft:
    """Refuses what puts the whole file in doubt. What is wrong with single rows goes to `unreadable`."""
    rows = rows_of(source, options, unreadable)
    try:
        return _draft(rows, options, notes, unreadable)
    except InvalidInput as refusal:
        name = source.path.name
        raise InvalidInput(
            refusal.message if refusal.message.startswith(name) else f"{name}: {refusal.message}"
        ) from None


def _draft(rows: list[FileRow], options: ImportOptions, notes: Notes, unreadable: Problems) -> Draft:
    present = _present(rows, options)
    layout = layout_of(present)
    columns = _columns(rows, present, layout, options)
    parts = columns.parts
    sandboxed = bool(options.sandbox or parts.get("input") == "stdin" or "check" in parts or columns.tests)
    if "prompt" not in parts and "input" in parts and not (sandboxed or columns.template):
        parts["prompt"] = parts.pop("input")
    present = [name for name in present if not (columns.tests and name in programs.SET_UP_COLUMNS)]
    tags, media, unknown = sort_spare_columns(rows, present, columns, layout, options, notes)

    asked: Asked = []
    for number, row in enumerate(rows, 1):
        with unreadable.at(row.place):
            if shown := next((name for name in media if row.fields.get(name)), None):
                raise InvalidInput(
                    f"it has {shown}, which is no text; leave it out with --ignore-column {shown}"
                )
            asked.append((row, asked_in(row, number, columns, tags)))

    described = columns.described() | ({"tags": " + ".join(tags.values())} if tags else {})
    draft = Draft("questions", ExactJudge(), columns=described)
    answers = AnswerReader(rows, parts.get("expected", ""), options.lists)
    if sandboxed:
        _add_programs(draft, asked, columns, options, unreadable)
        programs.as_programs(draft, notes)
    elif parts["expected"] == promptfoo.EXPECTED:
        _add_assertions(draft, asked, unreadable)
    elif columns.distractors or columns.choices or "choices" in parts:
        draft.kind, draft.judge = "multiple choice", ChoiceJudge()
        if columns.distractors:
            _add_shuffled(draft, asked, columns, options.seed, unreadable)
        else:
            _add_keyed(
                draft, asked, ChoiceReader(rows, columns, options), answers, layout, options, unreadable
            )
    else:
        _add_questions(draft, asked, columns, answers, unreadable)
        as_questions(draft, unknown, options, notes, unreadable)
    draft.instructions = layout.instructions or draft.instructions
    draft.kind += f", laid out as {layout.name}" if layout.name else ""
    return draft


def _present(rows: list[FileRow], options: ImportOptions) -> list[str]:
    present = list(dict.fromkeys(name for row in rows for name in row.fields))
    ignored = [known_column(name, present, "--ignore-column") for name in options.ignored_columns]
    for row in rows if ignored else ():
        for name in ignored:
            row.fields.pop(name, None)
    return [name for name in present if name not in ignored]


def _columns(rows: list[FileRow], present: list[str], layout: KnownFormat, options: ImportOptions) -> Columns:
    template = options.template
    if promptfoo.EXPECTED in present and not template and "prompt" not in options.columns:
        variables = [name for name in present if not name.startswith(("__", METADATA))]
        template = promptfoo.template_of(rows, variables)
    columns = choose_columns(present, layout, options, template)
    chosen, rival = columns.parts.get("expected"), rival_of_expected(present, columns)
    is_in_doubt = chosen and rival and 2 * _filled(rows, chosen) < _filled(rows, rival)
    if is_in_doubt and "expected" not in options.columns:
        doubt = f"expected could be {chosen}, which most rows leave empty, or {rival}"
        raise InvalidInput(f"{doubt}; choose with --expected-column")
    return columns


def _filled(rows: list[FileRow], column: str) -> int:
    return sum(row.fields.get(column, "") not in ("", "[]", []) for row in rows)


def _add_programs(
    draft: Draft, asked: Asked, columns: Columns, options: ImportOptions, unreadable: Problems
) -> None:
    column = columns.parts.get("expected", "")
    for row, problem in asked:
        with unreadable.at(row.place):
            # A text that looks like a list is what the program prints.
            output = row.fields.get(column, [])
            accepted = [as_text(each, column) for each in (output if isinstance(output, list) else [output])]
            problem = _expecting(problem, [*accepted, *texts_in(row, columns.parts.get("also_accepted", ""))])
            cases = programs.cases_of(problem, row, columns, shows_a_test=options.visibility == "public")
            for case in cases:
                draft.add(case, row.place)
            if reference := programs.reference_in(row, columns):
                draft.solutions[cases[0].id] = reference


def _add_assertions(draft: Draft, asked: Asked, unreadable: Problems) -> None:
    kinds = []
    for row, case in asked:
        with unreadable.at(row.place):
            if (cell := text_in(row, promptfoo.EXPECTED)) is None:
                raise InvalidInput("it has no assertion")
            kind, accepted = promptfoo.assertion_in(cell)
            kinds.append(kind)
            draft.add(_expecting(case, [answer.strip() for answer in accepted]), row.place)
    if kinds:
        promptfoo.choose_judge(draft, kinds, unreadable)


def _add_shuffled(draft: Draft, asked: Asked, columns: Columns, seed: int, unreadable: Problems) -> None:
    draft.shuffled_by = seed
    for row, case in asked:
        with unreadable.at(row.place):
            right = text_in(row, columns.parts["expected"]) or ""
            choices, letter = shuffled(row, right, columns, seed, case.prompt or "")
            draft.add(replace(case, choices=choices, expected=letter), row.place)


def _add_keyed(
    draft: Draft,
    asked: Asked,
    reader: ChoiceReader,
    answers: AnswerReader,
    layout: KnownFormat,
    options: ImportOptions,
    unreadable: Problems,
) -> None:
    offered: list[tuple[str, Case, Choices, dict[str, keys.Readings]]] = []
    for row, case in asked:
        with unreadable.at(row.place):
            choices, given = reader.read(row), [key for key in answers.read(row) if key.strip()]
            if not given:
                raise InvalidInput("it has no answer key, as in a test split whose answers are withheld")
            if len(given) > 1 and options.lists != "any":
                raise InvalidInput(
                    "it has several keys, and a model picks one choice; if any will do, add --lists any"
                )
            offered.append((row.place, case, choices, {key: keys.readings_of(key, choices) for key in given}))
    every_key = [(place, *pair) for place, _, _, readings in offered for pair in readings.items()]
    ways = keys.ways_of_reading(every_key, options.key, layout.key)
    for place, case, choices, readings in offered:
        with unreadable.at(place):
            letters = [
                each for key in readings for each in keys.letters_named(key, readings[key], ways, choices)
            ]
            draft.add(_expecting(replace(case, choices=choices.texts), letters), place)


def _add_questions(
    draft: Draft, asked: Asked, columns: Columns, answers: AnswerReader, unreadable: Problems
) -> None:
    for row, case in asked:
        with unreadable.at(row.place):
            accepted = [*answers.read(row), *texts_in(row, columns.parts.get("also_accepted", ""))]
            texts = [text for answer in accepted if (text := answer.strip())]
            tolerance = tolerance_in(row, columns.parts.get("tolerance"))
            draft.add(replace(_expecting(case, texts), tolerance=tolerance), row.place)
            worked = row.fields.get(columns.parts.get("solution", ""))
            if isinstance(worked := worked[0] if isinstance(worked, list) and worked else worked, str):
                draft.solutions[case.id] = worked


def _expecting(case: Case, accepted: list[str]) -> Case:
    return replace(case, expected=accepted[0] if accepted else None, also_accepted=tuple(accepted[1:]))
