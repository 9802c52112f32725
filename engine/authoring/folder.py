"""A challenge as its author keeps it: challenge.toml and the files that it names."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from runstone.engine.authoring.case_file import read_cases, read_examples
from runstone.engine.authoring.files import read_text
from runstone.engine.authoring.limits import MAX_TEXT_BYTES
from runstone.engine.authoring.problems import Problems, suggestion
from runstone.engine.authoring.rows import ROW_FORMATS, column_name
from runstone.engine.authoring.tasks.reading import ReadTask, Solution, read_tasks
from runstone.engine.authoring.validation import examined
from runstone.engine.domain.case import Blueprint, Case, Visibility
from runstone.engine.domain.challenge import Challenge, Definition
from runstone.engine.domain.few_shot import FewShot
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted, shortened
from runstone.engine.judging.judges import JUDGES, RubricJudge
from runstone.engine.judging.judges.rubric import Dimension

MANIFEST = "challenge.toml"

_KEYS = (*Definition.__struct_fields__, "cases", "solution", "visibility")
_BLUEPRINT_KEYS = tuple(name for name in Blueprint.__struct_fields__ if name != "wheels")
# These take the place of a setting that is wrong. They ask nothing of the rest, which can still be checked.
_STAND_INS = {
    "slug": "unknown",
    "title": "unknown",
    "instructions": "unknown",
    "blueprint": Blueprint("python"),
    "judge": RubricJudge("unknown:unknown", (Dimension("unknown"),)),
}


class Folder(NamedTuple):
    """`places` name each case's file and row. Solutions are tried locally, and are never published."""

    challenge: Challenge
    places: list[str]
    solution: Path | None
    task_solutions: Mapping[str, Solution | None] = {}


def read_folder(path: Path) -> Challenge:
    return open_folder(path).challenge


def open_folder(path: Path) -> Folder:
    problems = Problems()
    folder = examine_folder(path, problems)
    problems.refuse_if_any()
    assert folder is not None
    return folder


def examine_folder(path: Path, problems: Problems) -> Folder | None:
    """None where there are problems."""
    root = path.parent if path.name == MANIFEST else path
    if not (root / MANIFEST).is_file():
        raise InvalidInput(f"{root} is not a challenge folder: it has no {MANIFEST}")
    settings = solution = None
    with problems.at(MANIFEST):
        settings = _settings(read_text(root / MANIFEST, 2 * MAX_TEXT_BYTES))
    if settings is None:
        return None
    definition = _definition(root, settings, problems)
    with problems.at(MANIFEST):
        solution = _file(root, "solution", settings["solution"]) if "solution" in settings else None
    cases, places, tasks = list[Case](), list[str](), list[ReadTask]()
    with problems.at(MANIFEST):
        if definition.blueprint.has_workspace or _is_folder(root, settings.get("cases")):
            tasks = _tasks(root, settings, problems)
            cases, places = [task.case for task in tasks], [task.case.id for task in tasks]
        elif "visibility" in settings:
            raise InvalidInput("visibility is for a folder of tasks; in a file of cases, each has its own")
        else:
            cases_file = _file(root, "cases", settings.get("cases") or _usual_cases_file(root))
            cases, places = read_cases(cases_file, definition, problems)
    example_places: list[str] = []
    if "few_shot" in settings:
        with problems.at(MANIFEST):
            few_shot, example_places = _few_shot(root, settings["few_shot"], definition, problems)
            definition = msgspec.structs.replace(definition, few_shot=few_shot)
    challenge = examined(
        definition,
        cases,
        problems,
        place=MANIFEST,
        place_of_case=places.__getitem__,
        place_of_example=example_places.__getitem__,
    )
    solutions = {task.case.id: task.solution for task in tasks}
    return None if problems.count else Folder(challenge, places, solution, solutions)


def _tasks(root: Path, settings: dict[str, Any], problems: Problems) -> list[ReadTask]:
    if not _is_folder(root, name := settings.get("cases", "tasks")):
        raise InvalidInput('cases must name a folder of tasks inside this one, as in cases = "tasks"')
    if "solution" in settings:
        raise InvalidInput("each task has its own solution, in solution/solve.sh")
    given = settings.get("visibility")
    return read_tasks(root / name, problems, _converted("visibility", given, Visibility | None))


def _is_folder(root: Path, name: object) -> bool:
    with suppress(OSError):
        if name and isinstance(name, str) and (root / name).is_dir():
            return (root / name).resolve().is_relative_to(root.resolve())
    return False


def _settings(text: str) -> dict[str, Any]:
    try:
        return dict(_with_plain_keys(tomllib.loads(text)))
    except ValueError as error:
        raise InvalidInput(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InvalidInput("the TOML is nested too deeply") from None


def _with_plain_keys(value: Any) -> Any:
    if isinstance(value, dict):
        # The keys of a JSON Schema are the answer's own.
        table = {
            column_name(key): item if column_name(key) == "schema" else _with_plain_keys(item)
            for key, item in value.items()
        }
        if len(table) < len(value):
            raise InvalidInput(f"two of these keys mean the same: {shortened(', '.join(value))}")
        for key in table.keys() & {"type", "sandbox_type", "scoring", "visibility", "network", "verifier"}:
            table[key] = str(table[key]).strip().lower()
        return table
    return [_with_plain_keys(item) for item in value] if isinstance(value, list) else value


def _definition(root: Path, settings: dict[str, Any], problems: Problems) -> Definition:
    _check_keys(settings, _KEYS, "", problems)
    values = {}
    for field in msgspec.structs.fields(Definition):
        name = field.name
        if name == "few_shot" or (name not in settings and not field.required):
            continue
        if name in _STAND_INS:
            values[name] = _STAND_INS[name]
        with problems.at(MANIFEST):
            if name not in settings:
                raise InvalidInput(f"{name} is missing")
            value = settings[name]
            if name == "judge":
                value = _judge_table(root, value, problems)
            elif name == "blueprint" and isinstance(value, dict):
                value = _check_keys(value, _BLUEPRINT_KEYS, "blueprint.", problems)
            values[name] = _converted(name, value, field.type)
    return Definition(**values)  # type: ignore[arg-type]


def _converted(name: str, value: object, shape: Any) -> Any:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        fault, _, inner = str(error).partition(" - at `$")
        raise InvalidInput(f"{name}{inner.rstrip('`')}: {shortened(fault)}") from None


def _few_shot(
    root: Path, given: object, definition: Definition, problems: Problems
) -> tuple[FewShot, list[str]]:
    if not isinstance(given, dict) or "examples" not in given:
        raise InvalidInput('[few_shot] needs a file of its own, as in examples = "examples.jsonl"')
    table = _check_keys(given, FewShot.__struct_fields__, "few_shot.", problems)
    examples, places = read_examples(
        _file(root, "few_shot.examples", table["examples"]), definition, problems
    )
    few_shot = _converted("few_shot", table | {"examples": ()}, FewShot)
    return msgspec.structs.replace(few_shot, examples=tuple(examples)), places


def _judge_table(root: Path, given: object, problems: Problems) -> dict[str, Any]:
    if not isinstance(given, dict) or "type" not in given:
        raise InvalidInput(f"[judge] needs a type: one of {', '.join(JUDGES)}")
    kind = given["type"]
    if kind not in JUDGES:
        raise InvalidInput(f"judge.type is {quoted(kind)}; {suggestion(kind, JUDGES)}")
    table = _check_keys(given, ("type", *JUDGES[kind].__struct_fields__), "judge.", problems)
    if "program" in table:
        program = _file(root, "judge.program", table["program"])
        try:
            table["program"] = read_text(program, MAX_TEXT_BYTES)
        except InvalidInput as refusal:
            raise InvalidInput(f"judge.program: {refusal.message}") from None
    if "dimensions" in JUDGES[kind].__struct_fields__:
        table = {"model": "", "dimensions": [], **table}
        for dimension in table["dimensions"] if isinstance(table["dimensions"], list) else ():
            if isinstance(dimension, dict) and isinstance(dimension.get("levels"), list):
                dimension["levels"] = [str(level) for level in dimension["levels"]]
    return table


def _check_keys(
    table: dict[str, Any], keys: tuple[str, ...], prefix: str, problems: Problems
) -> dict[str, Any]:
    for key in table:
        if key not in keys:
            misplaced = prefix and key in _KEYS
            advice = "move it above the first [table]" if misplaced else suggestion(key, keys)
            problems.add(MANIFEST, f"unknown key {quoted(prefix + key)}; {advice}")
    return {key: value for key, value in table.items() if key in keys}


def _usual_cases_file(root: Path) -> str:
    names = [f"cases{kind}{packed}" for kind in ROW_FORMATS for packed in ("", ".gz")]
    found = [name for name in names if (root / name).is_file()]
    if len(found) != 1:
        raise InvalidInput('name the file of cases, as in cases = "cases.jsonl"')
    return found[0]


def _file(root: Path, key: str, name: object) -> Path:
    if not isinstance(name, str):
        raise InvalidInput(f"{key} must be the name of a file in the folder")
    path = root / name.replace("\\", "/")
    try:
        # Publishing a folder from elsewhere must not send the publisher's own files to a server.
        inside = path.is_file() and path.resolve().is_relative_to(root.resolve())
    except OSError:
        inside = False
    if not inside:
        raise InvalidInput(f"{key} names {quoted(name)}, which is not a file inside the folder")
    return path
