"""A problem package of the ICPC and Kattis, in the legacy layout or the newer one."""

import math
import re
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from typing import Any

from runstone.engine.authoring.files import read_text, yaml_document
from runstone.engine.authoring.importing.draft import Draft, ImportOptions, Notes
from runstone.engine.authoring.importing.icpc_judges import checker_from, judge_from
from runstone.engine.authoring.limits import MAX_IO_BYTES, MAX_TEXT_BYTES
from runstone.engine.authoring.problems import Problems
from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.judges import TokensJudge

_DEFAULT_SECONDS = 10
_MAX_DEPTH = 20
_MAX_SAMPLE_SHOWN = 200_000
_STATEMENTS = [
    f"problem{language}.{kind}" for language in (".en", "") for kind in ("md", "tex", "html", "txt")
]
_STATEMENT_FOLDERS = ("statement", "problem_statement")
_FLAG_KEYS = ("output_validator_args", "output_validator_flags")
_CARRIED_SETTINGS = {"name", "validation", "validator_flags", "limits", "type", "problem_format_version"}
_CARRIED_FILES = {"data", "problem.yaml", ".timelimit", "submissions", *_STATEMENT_FOLDERS}
_VALIDATOR_FOLDERS = ("output_validator", "output_validators")


def is_package(root: Traversable) -> bool:
    return (root / "problem.yaml").is_file() or (root / "data" / "secret").is_dir()


def read_package(root: Traversable, options: ImportOptions, notes: Notes, problems: Problems) -> Draft:
    settings = _yaml(root / "problem.yaml")
    kinds = f"{settings.get('type', '')} {settings.get('validation', '')}"
    if unsupported := re.search("interactive|multi-pass|submit-answer", kinds):
        raise InvalidInput(f"problem.yaml: {unsupported[0]} problems cannot be run here")
    if "scor" in kinds:
        notes.add("Points for test groups were left out: the problem counts only if all its cases pass")
    name = settings.get("name")
    if isinstance(name, dict):
        name = name.get("en") or next(iter(name.values()), None)
    draft = Draft("ICPC package", TokensJudge(), name if isinstance(name, str) else None, scoring="task")
    draft.blueprint = Blueprint("python", _seconds(root, settings, notes))

    flags_of: dict[str, set[tuple[str, ...]]] = {"sample": set(), "secret": set()}
    for group in flags_of:
        group_flags = _flags(_group_settings(root / "data"), (), notes)
        for case_id, given, answer, flags in _tests(root / "data" / group, group, group_flags, notes):
            with problems.at(f"data/{case_id}.in"):
                if not answer.is_file():
                    raise InvalidInput("it has no .ans file")
                stdin, expected = (read_text(file, MAX_IO_BYTES) for file in (given, answer))
                case = Case(
                    case_id, None, stdin, expected, visibility="public" if group == "sample" else "private"
                )
                draft.add(case, f"data/{case_id}.in")
                flags_of[group].add((*_words(settings.get("validator_flags")), *flags))

    validators = [root / folder for folder in _VALIDATOR_FOLDERS if (root / folder).is_dir()]
    # Only the legacy format declares its validator. In later ones, having a validator is enough.
    declares = "validation" in settings or "legacy" in str(settings.get("problem_format_version", "legacy"))
    is_custom = "custom" in kinds or (root / "output_validator").is_dir() or bool(validators and not declares)
    flags_in_use = flags_of["secret"] or flags_of["sample"]
    if flags_of["sample"] - flags_in_use:
        notes.add("The samples are compared with the flags of the secret cases")
    if options.judge is not None:
        notes.add("--judge took the place of the package's own comparison")
    elif len(flags_in_use) > 1:
        raise InvalidInput("the test groups have different comparison flags; choose one judge with --judge")
    elif is_custom:
        files = [file for folder in validators for file in _files(folder)]
        draft.judge = checker_from(files, next(iter(flags_in_use), ()))
    else:
        draft.judge = judge_from(next(iter(flags_in_use), ()), notes)
    draft.instructions = options.instructions or _statement(root, draft.cases, notes)
    draft.program = _accepted_program(root, notes)

    carried = _CARRIED_FILES | (set(_VALIDATOR_FOLDERS) if is_custom else set())
    unused = [f"{key} in problem.yaml" for key in settings if key not in _CARRIED_SETTINGS]
    if unused := unused + [entry.name for entry in _entries(root) if entry.name not in carried]:
        notes.add("These parts of the package were left out", *unused)
    return draft


def _tests(
    folder: Traversable, name: str, flags: tuple[str, ...], notes: Notes
) -> Iterator[tuple[str, Traversable, Traversable, tuple[str, ...]]]:
    """Each test's id, input, answer and comparison flags, which a group hands down to those inside it."""
    if name.count("/") > _MAX_DEPTH:
        raise InvalidInput(f"data/{name}: test groups are nested over {_MAX_DEPTH} deep")
    flags = _flags(_group_settings(folder), flags, notes)
    for entry in _entries(folder):
        stem, _, suffix = entry.name.rpartition(".")
        if suffix == "in":
            own_flags = _flags(_yaml(folder / f"{stem}.yaml"), flags, notes)
            yield f"{name}/{stem}", entry, folder / f"{stem}.ans", own_flags
        elif entry.is_dir() and suffix != "files":
            yield from _tests(entry, f"{name}/{entry.name}", flags, notes)
        elif suffix != "yaml" and not (suffix == "ans" and (folder / f"{stem}.in").is_file()):
            notes.add("These files beside the tests were left out", f"{name}/{entry.name}")


def _group_settings(folder: Traversable) -> dict[str, Any]:
    return _yaml(folder / "testdata.yaml") | _yaml(folder / "test_group.yaml")


def _flags(settings: dict[str, Any], inherited: tuple[str, ...], notes: Notes) -> tuple[str, ...]:
    if unused := [str(key) for key in settings if key not in _FLAG_KEYS]:
        notes.add("These settings of test groups were left out", *unused)
    return next((_words(settings[key]) for key in _FLAG_KEYS if key in settings), inherited)


def _words(flags: object) -> tuple[str, ...]:
    parts = flags if isinstance(flags, list) else [flags]
    return tuple(word for part in parts if isinstance(part, str) for word in part.split())


def _seconds(root: Traversable, settings: dict[str, Any], notes: Notes) -> int:
    limits = settings["limits"] if isinstance(settings.get("limits"), dict) else {}
    if others := [key for key in limits if key != "time_limit"]:
        notes.add("The sandbox's own limits take the place of these", *others)
    in_ini = re.search(r"timelimit\W+([0-9.]+)", _text(root / "domjudge-problem.ini"))
    given = limits.get("time_limit") or _text(root / ".timelimit").strip() or (in_ini and in_ini[1])
    if not isinstance(given, str) or not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", given):
        notes.add(f"The package gives no time limit, so it is {_DEFAULT_SECONDS} s")
        return _DEFAULT_SECONDS
    seconds = min(max(math.ceil(float(given)), 1), 300)
    if seconds != float(given):
        notes.add(f"The time limit of {given} s became {seconds} s")
    return seconds


def _statement(root: Traversable, cases: list[Case], notes: Notes) -> str:
    files = [entry for folder in _STATEMENT_FOLDERS for entry in _entries(root / folder)]
    readable = [file for file in files if re.fullmatch(r"problem(\.[\w-]+)?\.(md|tex|html|txt)", file.name)]
    if not readable:
        raise InvalidInput("the package has no statement as text; give one with --instructions")
    chosen = next((file for name in _STATEMENTS for file in readable if file.name == name), readable[0])
    if others := [file.name for file in files if file is not chosen]:
        notes.add("These files of the statement were left out", *others)
    samples = [
        f"Sample input:\n```\n{(case.input or '').rstrip()}\n```\n"
        f"Sample output:\n```\n{(case.expected or '').rstrip()}\n```"
        for case in cases
        if case.visibility == "public" and len(f"{case.input}{case.expected}") <= _MAX_SAMPLE_SHOWN
    ]
    return "\n\n".join([_text(chosen).strip(), *samples])


def _accepted_program(root: Traversable, notes: Notes) -> str | None:
    programs = [file for file in _entries(root / "submissions" / "accepted") if file.name.endswith(".py")]
    program = next((file for file in programs if not re.match("#!.*python2", _text(file))), None)
    if (root / "submissions").is_dir():
        kept = f"Only {program.name} was kept" if program else "None was kept: no accepted one is in Python 3"
        notes.add(f"One of the submissions serves as the reference solution. {kept}")
    return _text(program) if program else None


def _entries(folder: Traversable) -> list[Traversable]:
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(
        (entry for entry in entries if not entry.name.startswith(".")), key=lambda entry: entry.name
    )


def _files(folder: Traversable) -> list[Traversable]:
    return [file for entry in _entries(folder) for file in (_entries(entry) if entry.is_dir() else [entry])]


def _text(file: Traversable) -> str:
    try:
        return read_text(file, MAX_TEXT_BYTES) if file.is_file() else ""
    except InvalidInput as refusal:
        raise InvalidInput(f"{file.name}: {refusal.message}") from None


def _yaml(file: Traversable) -> dict[str, Any]:
    text = _text(file)
    try:
        settings = yaml_document(text) or {}
    except InvalidInput as refusal:
        raise InvalidInput(f"{file.name}: {refusal.message}") from None
    if not isinstance(settings, dict):
        raise InvalidInput(f"{file.name}: it must hold keys and values")
    return settings
