"""Writing imported challenges as folders."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import tomli_w

from runstone.engine.authoring.folder import MANIFEST
from runstone.engine.authoring.importing.harbor import copy_task
from runstone.engine.authoring.importing.importer import Imported
from runstone.engine.authoring.tasks.rules import WORKSPACE_SETTINGS
from runstone.engine.domain.challenge import Definition
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.text import without_surrogates

_CASES = "cases.jsonl"
_TASKS = "tasks"
_EXAMPLES = "examples.jsonl"


def write_folders(imports: Sequence[Imported], *, overwrite: bool) -> None:
    """Looks at every file before it writes any, and touches no other file in the folder."""
    files = {one.folder / name: data for one in imports for name, data in _files(one).items()}
    sources = {file.resolve() for one in imports for file in one.source.files}
    sources |= {one.examples_file.resolve() for one in imports if one.examples_file}
    tasks = {target: source for one in imports for target, source in _tasks(one).items()}
    try:
        for path in (*files, *tasks):
            if path.resolve() in sources:
                raise InvalidInput(f"{path} is the source itself; choose another --out")
            if path.exists() and not overwrite:
                raise InvalidInput(f"{path} exists; choose another --out, or replace it with --force")
        for target, source in tasks.items():
            copy_task(source, target)
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            _partial(path).write_bytes(data)
        for path in files:
            _partial(path).replace(path)
    except OSError as error:
        raise InvalidInput(f"{error.filename or 'the folder'} cannot be written: {error.strerror}") from None


def _tasks(imported: Imported) -> dict[Path, Path]:
    """Each task's new folder and its source, unless it is in its place already."""
    copies, sources = {}, imported.draft.task_folders
    for case in imported.challenge.cases if sources else ():
        target, source = (imported.folder / _TASKS / case.id).resolve(), sources[case.id].resolve()
        if target == source:
            continue
        if target.is_relative_to(source) or source.is_relative_to(target):
            raise InvalidInput(f"{target} and the source {source} overlap; choose another --out")
        copies[imported.folder / _TASKS / case.id] = source
    return copies


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _files(imported: Imported) -> dict[str, bytes]:
    challenge, draft = imported.challenge, imported.draft
    encoder = msgspec.json.Encoder()
    has_tasks = challenge.blueprint.has_workspace
    files = {} if has_tasks else {_CASES: encoder.encode_lines(challenge.cases)}
    settings = {name: msgspec.to_builtins(getattr(challenge, name)) for name in Definition.__struct_fields__}
    settings["cases"] = _TASKS if has_tasks else _CASES
    if has_tasks and len(visibilities := {case.visibility for case in challenge.cases}) == 1:
        settings["visibility"] = visibilities.pop()
    # Publishing resolves the wheels, and a folder may not name them.
    for name in ("wheels", *(("max_io_bytes", "packages") if has_tasks else WORKSPACE_SETTINGS)):
        del settings["blueprint"][name]
    settings["judge"] = {name: value for name, value in settings["judge"].items() if value is not None}
    settings["blueprint"] = {
        name: value for name, value in settings["blueprint"].items() if value is not None
    }
    settings = {name: value for name, value in settings.items() if value not in (None, (), [])}
    if challenge.few_shot:
        files[_EXAMPLES] = encoder.encode_lines(challenge.few_shot.examples)
        settings["few_shot"]["examples"] = _EXAMPLES
    if "program" in settings["judge"]:
        files["checker.py"] = settings["judge"]["program"].encode()
        settings["judge"]["program"] = "checker.py"
    if draft.program is not None:
        settings["solution"] = "solution.py"
        files["solution.py"] = draft.program.encode()
    elif draft.solutions:
        settings["solution"] = "solutions.jsonl"
        answers = (
            {"id": without_surrogates(i), "answer": without_surrogates(a)} for i, a in draft.solutions.items()
        )
        files["solutions.jsonl"] = encoder.encode_lines(answers)
    seed = (
        "" if draft.shuffled_by is None else f"# The choices were shuffled with --seed {draft.shuffled_by}.\n"
    )
    return files | {MANIFEST: (seed + tomli_w.dumps(settings, multiline_strings=True)).encode()}
