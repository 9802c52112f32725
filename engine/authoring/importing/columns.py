"""Which column of a data set holds which part of a case."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from runstone.engine.authoring.importing.draft import ImportOptions
from runstone.engine.authoring.importing.layouts import KnownFormat
from runstone.engine.authoring.problems import suggestion
from runstone.engine.authoring.rows import column_name
from runstone.engine.domain.case import CHOICE_LETTERS
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted, shortened

# For each part, its usual names in ranks. The first rank that is present decides, and a tie is ambiguous.
_USUAL = {
    "id": ("id", "case_id", "task_id", "problem_id question_id sample_id unique_id uid"),
    "prompt": (
        "prompt question",
        "problem query messages",
        "question_stem instruction description statement",
        "task text conversations",
    ),
    "input": ("stdin", "input"),
    "expected": (
        "expected expected_output expected_answer target ideal __expected",
        "ground_truth gold gold_answer correct_answer reference reference_answer final_answer answer_key",
        "answer answers",
        "output stdout",
        "label",
        "correct correct_option correct_choice answer_index answer_idx answers_spans golden_answers targets",
        "solution",
    ),
    "also_accepted": ("also_accepted", "aliases", "answer_aliases"),
    "check": ("check",),
    "visibility": ("visibility",),
    "choices": ("choices options", "endings answer_choices answer_options candidates alternatives"),
    "system": ("system system_prompt",),
    "messages": ("messages",),
    "tools": ("tools",),
    "tags": ("tags",),
    "starter": ("starter_code",),
    "solution": ("canonical_solution", "solution", "code", "solutions"),
}
# These come before the question, in this order.
_CONTEXTS = (
    *("preamble", "instruction", "instructions", "background", "article", "document", "story", "narrative"),
    *("paragraph", "passage", "context", "premise", "body"),
)
_TESTS = re.compile(r"(?:public_|private_|generated_|challenge_)?(?:tests|test_cases|test_list)|input_output")
_DISTRACTORS = re.compile(r"(?:(?:incorrect|wrong)_(?:answer|option|choice)|distractor)(?:s|_?\d+)")
_ONE_CHOICE = re.compile(r"(|(?:option|opt|op|choice|answer|ans|sol|ending)_?)([a-z]|\d\d?)")
_PLACEHOLDER = re.compile(r"\{\{\s*([^{}]+?)\s*\}\}")
_WITH_A_FLAG = ("id", "prompt", "input", "expected", "check")

USUAL_COLUMNS = frozenset(
    (
        *(name for ranks in _USUAL.values() for rank in ranks for name in rank.split()),
        *(*_CONTEXTS, "tests", "test_cases", "test_list", "input_output", "sentence", "goal", "ctx"),
    )
)


@dataclass
class Columns:
    """`parts` maps a part of a case to its column. The lists are for parts that may take several."""

    parts: dict[str, str]
    template: str | None = None
    contexts: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    distractors: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)

    @property
    def used(self) -> set[str]:
        several = (*self.contexts, *self.choices, *self.distractors, *self.tests)
        return {*self.parts.values(), *several, *placeholders(self.template or "")}

    def described(self) -> dict[str, str]:
        choices = self.choices or (self.distractors and [self.parts.get("expected", ""), *self.distractors])
        several = {"context": self.contexts, "choices": choices, "tests": self.tests}
        template = {"prompt": self.template} if self.template else {}
        return template | self.parts | {part: " + ".join(names) for part, names in several.items() if names}


def choose_columns(
    present: Collection[str], layout: KnownFormat, options: ImportOptions, template: str | None
) -> Columns:
    asked = {part: known_column(name, present, f"--{part}-column") for part, name in options.columns.items()}
    if "prompt" not in asked:
        template = template or layout.template
    for name in placeholders(template or ""):
        known_column(name, present, "--template")
    preset = {
        part: name
        for part, name in layout.columns.items()
        if name in present and not (template and part == "prompt")
    }
    columns = Columns(
        preset | asked,
        template,
        [known_column(name, present, "--context-column") for name in options.context_columns],
        [known_column(name, present, "--choice-column") for name in options.choice_columns],
    )
    parts = columns.parts
    if len(columns.choices) == 1:
        parts["choices"] = columns.choices.pop()
    if "check" not in parts and "check" not in present:
        columns.tests = [name for name in present if _TESTS.fullmatch(name)]
    has_tests = bool("check" in present or "check" in parts or columns.tests)
    is_a_program = has_tests or options.sandbox or "stdin" in present
    unwanted = {"prompt": template, "expected": has_tests, "starter": not is_a_program}
    for part, ranks in _USUAL.items():
        if part not in parts and not unwanted.get(part):
            # Beside a plain question, code is more likely a part of it than its solution.
            free = [name for name in present if name not in columns.used and (is_a_program or name != "code")]
            _choose(part, ranks, free, columns)
    free = [name for name in present if name not in columns.used]
    if "choices" not in parts and not columns.choices:
        columns.distractors = [name for name in free if _DISTRACTORS.fullmatch(name)]
        columns.choices = [] if columns.distractors else _one_for_each_choice(free)
    if not template:
        columns.contexts = [name for name in _CONTEXTS if name in free] + columns.contexts
    if not (template or columns.contexts or parts.keys() & {"prompt", "input"}):
        raise _unknown("prompt", present)
    if not (has_tests or "expected" in parts):
        raise _unknown("expected", present)
    return columns


def rival_of_expected(present: Collection[str], columns: Columns) -> str | None:
    """Another column that could hold the answers, and is not in use."""
    names = (name for rank in _USUAL["expected"] for name in rank.split())
    return next((name for name in names if name in present and name not in columns.used), None)


def known_column(name: str, present: Collection[str], flag: str) -> str:
    if (column := column_name(name)) not in present:
        raise InvalidInput(f"{flag}: no row has {quoted(column)}; {suggestion(column, present)}")
    return column


def filled(template: str, values: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: values[column_name(found[1])], template)


def placeholders(template: str) -> list[str]:
    return [column_name(name) for name in _PLACEHOLDER.findall(template)]


def _choose(part: str, ranks: tuple[str, ...], free: list[str], columns: Columns) -> None:
    for rank in ranks:
        found = [name for name in rank.split() if name in free]
        if len(found) > 1 and part in _WITH_A_FLAG:
            raise InvalidInput(f"{part} could be {' or '.join(found)}; choose with --{part}-column")
        if found:
            columns.parts[part] = found[0]
            return


def _one_for_each_choice(free: list[str]) -> list[str]:
    """Columns such as A, B, C or option1, option2, whose names count up from their start."""
    series: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name in free:
        if found := _ONE_CHOICE.fullmatch(name):
            series[found[1]][found[2]] = name
    for names in series.values():
        counts = (list(CHOICE_LETTERS.lower()), list(map(str, range(26))), list(map(str, range(1, 27))))
        for count in counts:
            if len(names) > 1 and names.keys() == set(count[: len(names)]):
                return [names[each] for each in count[: len(names)]]
    return []


def _unknown(part: str, present: Collection[str]) -> InvalidInput:
    return InvalidInput(
        f"no column is known to hold {part}; name one with --{part}-column, "
        f"or give a table its header with --header: {shortened(', '.join(present), 1_000)}"
    )
