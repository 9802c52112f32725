"""What a challenge of workspace tasks must be, whether it came from folders or through the API."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.challenge import Challenge, Definition
from runstone.engine.judging.candidate import quoted
from runstone.sandbox.images.dockerfile import base_images, image_name_fault
from runstone.sandbox.workspace.task import (
    TESTS_FOLDER,
    Setup,
    TaskFile,
    TaskTests,
    WorkspaceTask,
    is_within,
)

WORKSPACE_SETTINGS = ("max_turns", "max_tokens", "max_seconds", "network", "verifier", "keep_services")

# On any challenge. `max_tokens` is not among them, since there it would be taken for the length of a reply.
_BOUND_A_HARNESS = ("max_turns", "max_seconds")
_NOT_FOR_A_TASK = ("input", "expected", "also_accepted", "check", "choices", "messages", "tools")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_USER = re.compile(r"[\w.$-]{1,64}(:[\w.$-]{1,64})?", re.ASCII)
_MAX_ARTIFACTS = 100
_MAX_VALUE_BYTES = 100_000


def blueprint_faults(definition: Definition, cases: Sequence[Case]) -> Iterator[str]:
    blueprint = definition.blueprint
    if not blueprint.has_workspace:
        for name in WORKSPACE_SETTINGS:
            if name not in _BOUND_A_HARNESS and getattr(blueprint, name) != getattr(Blueprint(), name):
                yield f'blueprint.{name} is only for sandbox_type = "workspace"'
        return
    if not definition.judge.grades_trials:
        yield 'workspace tasks are graded by their tests; set judge.type = "reward"'
    if definition.allow_local_execution:
        yield "workspace tasks run only on the platform; set allow_local_execution = false"
    for name in sorted(set(blueprint.keep_services) - {case.id for case in cases}):
        yield f"blueprint.keep_services names {quoted(name)}, which is no task"


def task_faults(blueprint: Blueprint, case: Case) -> Iterator[str]:
    task, tests = case.workspace, case.tests
    if not blueprint.has_workspace:
        if task or tests:
            yield 'it is a workspace task; set blueprint.sandbox_type = "workspace"'
        return
    if not (task and tests):
        yield 'it is no workspace task; name a folder of tasks, as in cases = "tasks"'
        return
    if not (case.prompt or "").strip():
        yield "its instruction is empty"
    yield from (f"a workspace task has no {name}" for name in _NOT_FOR_A_TASK if getattr(case, name))
    if task.separate and case.id in blueprint.keep_services:
        yield "it has a separate verifier, which no service can reach; remove it from blueprint.keep_services"
    for user in filter(None, (task.user, tests.user)):
        if not _USER.fullmatch(user):
            yield f"{quoted(user)} is not the name or number of a user"
    yield from _setup_faults(task.setup)
    yield from _artifact_faults(task, tests)
    yield from _tests_faults(tests, separate=task.separate)


def unsettled_faults(challenge: Challenge) -> Iterator[tuple[str, str]]:
    """Each task that should have a separate verifier, where nothing yet says which files reach it."""
    blueprint = challenge.blueprint
    for case in challenge.cases if blueprint.verifier == "separate" else ():
        if case.workspace and not case.workspace.separate and case.id not in blueprint.keep_services:
            remedy = "Name its artifacts, or let `runstone challenge publish` try its solution"
            yield case.id, f'blueprint.verifier is "separate", and no files are known to reach it. {remedy}'


def with_verifier_asked_for(blueprint: Blueprint, case: Case) -> Case:
    """A task that names its artifacts needs no trying to be given the separate verifier that is asked for."""
    asked = blueprint.verifier == "separate" and case.id not in blueprint.keep_services
    if asked and case.workspace and case.workspace.artifacts:
        return replace(case, workspace=replace(case.workspace, separate=True))
    return case


def _tests_faults(tests: TaskTests, *, separate: bool) -> Iterator[str]:
    if (tests.files or not tests.setup) and not any(file.path == "test.sh" for file in tests.files):
        yield "it has no tests/test.sh"
    if tests.setup and not separate:
        yield "its tests have a container of their own, so it needs a separate verifier"
    yield from _setup_faults(tests.setup) if tests.setup else ()
    yield from _file_faults(tests.files)
    yield from _variable_faults(tests.variables)


def _setup_faults(setup: Setup) -> Iterator[str]:
    dockerfile = next((file for file in setup.files if file.path == "Dockerfile"), None)
    if setup.image is not None:
        yield from filter(None, [image_name_fault(setup.image)])
    elif not dockerfile:
        yield "it has neither an image nor a Dockerfile"
    else:
        try:
            base_images(dockerfile.content.decode(errors="replace"))
        except ValueError as error:
            yield f"its Dockerfile cannot be built: {error}"
    if setup.workdir is not None and not (setup.workdir.startswith("/") and _is_path(setup.workdir)):
        yield f"its workdir, {quoted(setup.workdir)}, must be an absolute path"
    yield from _file_faults(setup.files)
    yield from _variable_faults(setup.variables)


def _artifact_faults(task: WorkspaceTask, tests: TaskTests) -> Iterator[str]:
    if len(task.artifacts) > _MAX_ARTIFACTS:
        yield f"it has over {_MAX_ARTIFACTS} artifacts"
    for artifact in task.artifacts:
        path = posixpath.normpath(posixpath.join(task.setup.workdir or "/workdir", artifact.path))
        if not all(map(_is_path, (artifact.path, *artifact.exclude))):
            yield f"the artifact {quoted(artifact.path)} must be a path with no '..'"
        elif not tests.files and (path == "/" or is_within(path, TESTS_FOLDER)):
            yield f"the artifact {quoted(artifact.path)} would replace the verifier's tests"


def _file_faults(files: Sequence[TaskFile]) -> Iterator[str]:
    leaves = {file.path for file in files if file.kind != "folder"}
    if len({file.path for file in files}) < len(files):
        yield "two of its files have the same path"
    for file in files:
        path = PurePosixPath(file.path)
        if not _is_path(file.path) or path.is_absolute() or str(path) != file.path or not path.name:
            yield f"the file {quoted(file.path)} must have a plain relative path, in UTF-8"
        elif not leaves.isdisjoint(map(str, path.parents)):
            yield f"the file {quoted(file.path)} is inside something that is not a folder"


def _variable_faults(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        if not _NAME.fullmatch(name):
            yield f"{quoted(name)} is not the name of an environment variable"
        elif "\0" in value or len(value.encode(errors="replace")) > _MAX_VALUE_BYTES:
            yield f"the variable {quoted(name)} holds a NUL, or over {_MAX_VALUE_BYTES:,} bytes"


def _is_path(text: str) -> bool:
    is_utf8 = text.encode(errors="replace").decode() == text
    return is_utf8 and 0 < len(text) < 4096 and "\0" not in text and ".." not in text.split("/")
