"""What passes from an agent's container to a separate verifier's."""

import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import dropwhile
from pathlib import PurePosixPath

from msgspec.structs import replace

from runstone.sandbox.workspace.archives import emptied
from runstone.sandbox.workspace.files import Files
from runstone.sandbox.workspace.task import ARTIFACTS_FOLDER, Artifact, TaskFile, WorkspaceTask, is_within


def artifacts_of(task: WorkspaceTask, workdir: str) -> list[Artifact]:
    """With absolute paths."""
    named = [
        replace(each, path=posixpath.normpath(posixpath.join(workdir, each.path))) for each in task.artifacts
    ]
    return named if task.artifacts_chosen else [*named, Artifact(ARTIFACTS_FOLDER)]


async def collect(files: Files, artifacts: Sequence[Artifact], limit: int) -> list[TaskFile]:
    """For the verifier's container, where a folder replaces the one there. Raises TooMuch."""
    paths, found = [each.path for each in artifacts], {}
    for exclude in dict.fromkeys(each.exclude for each in artifacts):
        group = [each.path for each in artifacts if each.exclude == exclude]
        for file in await files.read(group, limit, whole_folders=True, exclude=exclude):
            if not any(_matches(file.path, pattern) for pattern in exclude):
                found[file.path] = file
                limit -= len(file.content)
    return list(_harmless(found, paths))


def _matches(path: str, pattern: str) -> bool:
    """As tar's --exclude, which the engine's own archives lack."""
    pattern = pattern.removeprefix("./").rstrip("/")
    return fnmatchcase(path, f"*/{pattern}") or fnmatchcase(path, f"*/{pattern}/*")


def _harmless(found: dict[str, TaskFile], artifacts: Sequence[str]) -> Iterator[TaskFile]:
    """A link out of the artifacts could point at the tests' own answers, or have a file written over them."""
    links = {path for path, file in found.items() if file.kind == "link"}
    for path, file in sorted(found.items()):
        if links and not links.isdisjoint(map(str, PurePosixPath(path).parents)):
            continue
        if file.kind == "link" and not _stays_within(file, artifacts):
            continue
        plain = replace(file, mode=file.mode & 0o1777)
        yield from emptied(plain) if file.kind == "folder" and path in artifacts else [plain]


def _stays_within(link: TaskFile, artifacts: Sequence[str]) -> bool:
    target = link.content.decode(errors="surrogateescape")
    # After a name, which may be another link, ".." could lead anywhere.
    if not target or ".." in dropwhile("..".__eq__, target.split("/")):
        return False
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(link.path), target))
    return any(is_within(reached, each) for each in artifacts)
