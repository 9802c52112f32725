"""From task folders to cases."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple, replace

from runstone.engine.authoring.files import read_text
from runstone.engine.authoring.limits import MAX_TEXT_BYTES
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.tasks.file_trees import FileReader, dockerignore
from runstone.engine.authoring.tasks.task_toml import (
    EnvironmentTable,
    TaskToml,
    megabytes,
    read_task_toml,
    without_templates,
)
from runstone.engine.domain.case import Case, Visibility
from runstone.engine.errors import InvalidInput
from runstone.sandbox.workspace.task import Artifact, Healthcheck, Setup, TaskFile, TaskTests, WorkspaceTask

_MAX_DEPTH = 3
_TAGS = ("category", "difficulty")
_COMPOSE_FILES = ("docker-compose.yaml", "docker-compose.yml", "compose.yaml", "compose.yml")
# Lines at the top that mark the text as a benchmark's, and are not for the agent.
_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)*(?:[ \t]*\n)*", re.IGNORECASE)


class Solution(NamedTuple):
    """It is tried on the author's machine, and is never published."""

    files: tuple[TaskFile, ...]
    variables: dict[str, str]


class ReadTask(NamedTuple):
    folder: Path
    case: Case
    solution: Solution | None


def task_folders(source: Path, depth: int = _MAX_DEPTH) -> Iterator[Path]:
    """The folder itself if it is a task, or else the tasks below it. Half a task counts, to be refused."""
    try:
        is_task = (source / "task.toml").exists() or (source / "instruction.md").exists()
        below = [] if is_task or not depth else sorted(filter(Path.is_dir, source.iterdir()))
    except OSError as error:
        raise InvalidInput(f"{source} cannot be read: {error.strerror}") from None
    if is_task:
        yield source
    for folder in below:
        if not folder.name.startswith((".", "__MACOSX")):
            yield from task_folders(folder, depth - 1)


def read_tasks(source: Path, problems: Problems, visibility: Visibility | None = None) -> list[ReadTask]:
    """A problem's place is its task's name. `visibility` overrides each task's own."""
    reader, tasks = FileReader(), []
    for folder in task_folders(source):
        with problems.at(name := folder.resolve().name):
            if not folder.resolve().is_relative_to(source.resolve()):
                raise InvalidInput(f"it links to outside {source.name}; put a copy in its place")
            tasks.append(_task(folder, name, visibility, reader))
    return tasks


def _task(folder: Path, name: str, visibility: Visibility | None, reader: FileReader) -> ReadTask:
    text = _text(folder, "task.toml")
    try:
        table = read_task_toml(text)
    except InvalidInput as refusal:
        raise InvalidInput(f"task.toml: {refusal.message}") from None
    separate = bool(table.verifier.environment_mode == "separate" or table.verifier.environment)
    setup = _setup(table.environment, "environment", folder / "environment", reader)
    artifacts = (
        Artifact(each) if isinstance(each, str) else Artifact(each.source, tuple(each.exclude))
        for each in table.artifacts
    )
    task = WorkspaceTask(
        setup,
        user=_user(table.agent.user),
        agent_seconds=table.agent.timeout_sec,
        offline=table.environment.forbids_network(table.agent),
        separate=separate,
        artifacts=tuple(artifacts),
    )
    case = Case(
        name,
        _CANARY.sub("", _text(folder, "instruction.md")).rstrip(),
        visibility=visibility or ("public" if table.metadata.get("visibility") == "public" else "private"),
        tags={key: value for key in _TAGS if isinstance(value := table.metadata.get(key), str) and value},
        workspace=task,
        tests=_tests(folder / "tests", table, setup if separate else None, reader),
    )
    try:
        # Constructors check no limits.
        case = msgspec.convert(msgspec.to_builtins(case, builtin_types=(bytes,)), Case)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"task.toml: {error}") from None
    files = _scripts(folder / "solution", "solve.sh", FileReader())
    has_solution = any(file.path == "solve.sh" for file in files)
    solution = Solution(files, without_templates(table.solution.env, "solution")) if has_solution else None
    return ReadTask(folder, case, solution)


def _text(folder: Path, name: str) -> str:
    if not (folder / name).is_file():
        raise InvalidInput(f"it has no {name}")
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InvalidInput(f"{name} links to outside the task; put a copy in its place")
    try:
        return read_text(folder / name, MAX_TEXT_BYTES)
    except InvalidInput as refusal:
        raise InvalidInput(f"{name}: {refusal.message}") from None


def _user(given: str | int | None) -> str | None:
    return None if given is None else str(given)


def _setup(table: EnvironmentTable, key: str, folder: Path, reader: FileReader) -> Setup:
    for name in _COMPOSE_FILES:
        if (folder / name).exists():
            raise InvalidInput(f"Runstone cannot honour {folder.name}/{name}: a task has one container")
    has_dockerfile = (folder / "Dockerfile").is_file()
    if table.docker_image:
        files = () if has_dockerfile or key != "environment" else reader.tree(folder)
    elif has_dockerfile:
        ignored = _text(folder, ".dockerignore") if (folder / ".dockerignore").exists() else ""
        files = reader.tree(folder, dockerignore(ignored))
    else:
        raise InvalidInput(f"it needs {folder.name}/Dockerfile, or docker_image under [{key}]")
    return _with_settings(Setup(table.docker_image or None, files), table, key)


def _with_settings(setup: Setup, table: EnvironmentTable, key: str) -> Setup:
    return replace(
        setup,
        build_seconds=table.build_timeout_sec,
        workdir=table.workdir or None,
        variables=without_templates(table.env, key),
        cpus=table.cpus,
        memory_mb=megabytes(f"{key}.memory", table.memory_mb, table.memory),
        storage_mb=megabytes(f"{key}.storage", table.storage_mb, table.storage),
        healthcheck=Healthcheck(*astuple(table.healthcheck)) if table.healthcheck else None,
    )


def _tests(folder: Path, table: TaskToml, separate_from: Setup | None, reader: FileReader) -> TaskTests:
    verifier, own, key = table.verifier, table.verifier.environment, "verifier.environment"
    tests = TaskTests(
        seconds=verifier.timeout_sec,
        user=_user(verifier.user),
        variables=without_templates(verifier.env, "verifier"),
        offline=(own or table.environment).forbids_network(verifier),
    )
    has_recipe = any((folder / name).exists() for name in ("Dockerfile", *_COMPOSE_FILES))
    if separate_from and (has_recipe or (own and own.docker_image)):
        # The verifier's own image holds the tests.
        settings = own or replace(table.environment, docker_image=None)
        return replace(tests, setup=_setup(settings, key, folder, reader))
    setup = _with_settings(separate_from, own, key) if separate_from and own else None
    return replace(tests, files=_scripts(folder, "test.sh", reader), setup=setup)


def _scripts(folder: Path, first: str, reader: FileReader) -> tuple[TaskFile, ...]:
    """The script that starts the rest is made executable, and loses the line ends of a Windows checkout."""
    files = reader.tree(folder)
    if any(file.path.rpartition("/")[2] == ".harborignore" for file in files):
        raise InvalidInput(
            f"Runstone cannot honour .harborignore in {folder.name}; delete it and what it names"
        )
    return tuple(_runnable(file) if file.path == first else file for file in files)


def _runnable(script: TaskFile) -> TaskFile:
    has_crlf = script.content.partition(b"\n")[0].endswith(b"\r")
    content = script.content.replace(b"\r\n", b"\n") if has_crlf else script.content
    return replace(script, content=content, mode=0o755)
