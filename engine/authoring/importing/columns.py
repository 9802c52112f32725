"""Which column of a data set holds which part of a case."""

from collections.abc import Collection

from runstone.engine.authoring.problems import suggestion
from runstone.engine.authoring.rows import column_name
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted, shortened

# For each part, its usual names in ranks. The first rank that is present decides, and a tie is ambiguous.
_USUAL = {
    "id": ("id", "case_id", "task_id", "problem_id question_id sample_id unique_id uid"),
    "prompt": ("prompt question", "problem query messages", "instruction description statement", "task text"),
    "input": ("stdin", "input", "context passage"),
    "expected": (
        "expected expected_output expected_answer target ideal",
        "ground_truth gold gold_answer correct_answer reference reference_answer final_answer answer_key",
        "answer answers",
        "output stdout",
        "label",
        "solution",
    ),
    "also_accepted": ("also_accepted",),
    "check": ("check",),
    "visibility": ("visibility",),
    "choices": ("choices options",),
    "tests": ("tests test_cases test_list input_output",),
}
USUAL_COLUMNS = frozenset(name for ranks in _USUAL.values() for rank in ranks for name in rank.split())
_HUMAN_EVAL = {"prompt": "prompt", "check": "test", "entry_point": "entry_point"}
_WITH_A_FLAG = ("id", "prompt", "input", "expected", "check")


def choose_columns(present: Collection[str], asked: dict[str, str]) -> dict[str, str]:
    chosen = {part: column_name(name) for part, name in asked.items()}
    for part, name in chosen.items():
        if name not in present:
            raise InvalidInput(f"--{part}-column: no row has {quoted(name)}; {suggestion(name, present)}")
    if all(name in present for name in _HUMAN_EVAL.values()):
        chosen = _HUMAN_EVAL | chosen
    for part, ranks in _USUAL.items():
        if part in chosen or (part in ("expected", "tests") and "check" in chosen):
            continue
        for rank in ranks:
            found = [name for name in rank.split() if name in present and name not in chosen.values()]
            if len(found) > 1 and part in _WITH_A_FLAG:
                raise InvalidInput(f"{part} could be {' or '.join(found)}; choose with --{part}-column")
            if found:
                chosen[part] = found[0]
                break
    if "check" in chosen and "canonical_solution" in present:
        chosen["solution"] = "canonical_solution"
    if chosen.keys() & {"check", "tests"} and "expected" not in asked:
        chosen.pop("expected", None)
    for part, others in (("prompt", {"input"}), ("expected", {"check", "tests"})):
        if not chosen.keys() & {part, *others}:
            columns = shortened(", ".join(present), 1_000)
            raise InvalidInput(f"no column is known to hold {part}; name one with --{part}-column: {columns}")
    return chosen
