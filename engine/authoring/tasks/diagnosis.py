"""Reading what a task's solution did: why it failed, and which files it is made of."""

import re
from collections.abc import Iterable

from runstone.engine.judging.candidate import shortened
from runstone.sandbox.workspace.results import Changes, CommandResult, Grading
from runstone.sandbox.workspace.task import (
    REWARD_FOLDER,
    TESTS_FOLDER,
    Artifact,
    TaskFile,
    TaskSetting,
    is_within,
)

SOLUTION_FOLDER = "/solution"

_MAX_CHOSEN = 50
_LINES_SHOWN = 6
_NO_NETWORK = re.compile(
    r"Temporary failure (in name resolution|resolving)|Could not resolve|unable to resolve host|dns error"
    r"|Network is unreachable|Name or service not known|No route to host|Failed to establish a new connection"
    r"|EAI_AGAIN|ENOTFOUND|ENETUNREACH|no such host|bad address '",
    re.IGNORECASE,
)
_DOWNLOAD = re.compile(
    rb"^[^#\n]*?\b(apt(?:-get)? (?:-\S+ )*(?:install|update)|apk add|pip3? install|npm (?:install|ci)"
    rb"|uvx|uv add|(?:curl|wget|git clone)(?= [^\n]*https?://(?!localhost|127\.)))",
    re.MULTILINE,
)
_CACHES = re.compile(r"/(__pycache__|\.pytest_cache|\.cache)(/|$)")
# Another way of doing the task would leave other files in it.
_REPOSITORY = re.compile(r"(?<=/\.git)/.*")


def download_in(files: Iterable[TaskFile]) -> str | None:
    """The first command in their shell scripts that would need a network."""
    found = (_DOWNLOAD.search(file.content) for file in files if file.path.endswith(".sh"))
    return next((each[1].decode(errors="replace") for each in found if each), None)


def why_it_failed(
    assignment: TaskSetting, solution: Iterable[TaskFile], ran: CommandResult, grading: Grading
) -> str:
    outcome = grading.message or f"The tests gave a reward of {grading.reward:g}."
    phases = (
        ("solution needs", "always", assignment.task.offline, ran.text, solution),
        ("tests need", "grading", assignment.tests.offline, grading.output, assignment.tests.files),
    )
    certain, likely = [], []
    for who, setting, forbidden, output, files in phases:
        if assignment.network in ("always", setting) and not forbidden:
            continue
        remedy = f'Set network = "{setting}" under [blueprint], which an operator must allow'
        remedy = "Its task.toml forbids one: allow it there" if forbidden else remedy
        remedy += ", or put what is needed into the image."
        if said := _NO_NETWORK.search(output):
            certain.append(f"The {who} a network, and there is none ({said[0]}). {remedy}")
        elif command := download_in(files):
            likely.append(f"It looks as if the {who} a network, for `{command}`, and there is none. {remedy}")
    shown = [("solve.sh", ran.text)] * (ran.exit_code != 0) + [("test.sh", grading.output)]
    last_lines = (
        f"\n    {name}: {shortened(line)}"
        for name, text in shown
        for line in text.strip().split("\n")[-_LINES_SHOWN:]
        if line.strip()
    )
    return " ".join([outcome, *(certain or likely)]) + "".join(last_lines)


def artifact_choices(changes: Changes, workdir: str) -> list[tuple[Artifact, ...]]:
    """What might carry a solution to a separate verifier: its files in the workdir, or else all of them."""
    paths: list[str] = []
    for change in changes.files:
        is_old_folder = change.kind == "modified" and change.after and change.after.kind == "folder"
        is_ours = any(is_within(change.path, each) for each in (SOLUTION_FOLDER, TESTS_FOLDER, REWARD_FOLDER))
        path = _REPOSITORY.sub("", change.path)
        if not (is_old_folder or is_ours or _CACHES.search(path) or any(is_within(path, p) for p in paths)):
            paths.append(path)
    choices = dict.fromkeys((tuple(path for path in paths if is_within(path, workdir)), tuple(paths)))
    return [tuple(map(Artifact, each)) for each in choices if 0 < len(each) <= _MAX_CHOSEN]
