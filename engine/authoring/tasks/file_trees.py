"""The files under one of a task's folders."""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from runstone.engine.errors import InvalidInput, TooLarge
from runstone.engine.judging.candidate import quoted
from runstone.sandbox.workspace.task import TaskFile

# Files are published as base64, which makes this the most that fits in a challenge.
MAX_TASK_BYTES = 190_000_000

_GLOB = re.compile(r"\*\*/|\*\*|\*|\?|\[\^?[\w.-]+\]|\\?.")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class FileReader:
    """One for all of a challenge's tasks, which share the limit on size."""

    def __init__(self) -> None:
        self._room = MAX_TASK_BYTES

    def tree(self, folder: Path, is_ignored: Callable[[str], bool] = lambda _: False) -> tuple[TaskFile, ...]:
        """No link is followed, so a task from elsewhere cannot bring in its publisher's own files."""
        if folder.is_symlink():
            raise InvalidInput(f"{folder.name} is a link; put a copy in its place")
        try:
            return tuple(self._files(folder, is_ignored)) if folder.is_dir() else ()
        except OSError as error:
            raise InvalidInput(f"{error.filename} cannot be read: {error.strerror}") from None

    def _files(self, folder: Path, is_ignored: Callable[[str], bool]) -> Iterator[TaskFile]:
        for entry in sorted(_entries(folder)):
            path, status = entry.relative_to(folder).as_posix(), entry.lstat()
            if is_ignored(path):
                continue
            shown, mode = quoted(f"{folder.name}/{path}"), status.st_mode & 0o777
            if stat.S_ISLNK(status.st_mode):
                if (
                    not Path(os.path.realpath(entry)).is_relative_to(folder.resolve())
                    or entry.readlink().is_absolute()
                ):
                    raise InvalidInput(f"{shown} links to outside {folder.name}; put a copy in its place")
                yield TaskFile(path, bytes(entry.readlink()), 0o777, "link")
            elif stat.S_ISDIR(status.st_mode):
                yield TaskFile(path, mode=mode | 0o700, kind="folder")
            elif not stat.S_ISREG(status.st_mode):
                raise InvalidInput(f"{shown} is not a file, a folder or a link")
            elif status.st_size > self._room:
                raise TooLarge(
                    f"with {shown}, the tasks' files pass {MAX_TASK_BYTES:,} bytes; put some in an image"
                )
            else:
                self._room -= status.st_size
                yield TaskFile(path, entry.read_bytes(), mode)


def _entries(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        yield entry
        if entry.is_dir() and not entry.is_symlink():
            yield from _entries(entry)


def dockerignore(text: str) -> Callable[[str], bool]:
    """Whether a path stays out of a build. It is the client, and not the engine, that reads this file."""
    rules = []
    for line in filter(None, (line.strip() for line in text.split("\n") if not line.startswith("#"))):
        pattern = posixpath.normpath(line.removeprefix("!").strip()).lstrip("/")
        parts = (
            _WILDCARDS.get(part) or (part if len(part) > 2 else re.escape(part[-1]))
            for part in _GLOB.findall(pattern)
        )
        try:
            rules.append((re.compile("".join(parts) + "(?:/.*)?", re.DOTALL), not line.startswith("!")))
        except re.error:
            raise InvalidInput(
                f".dockerignore has the pattern {quoted(line)}, which cannot be read"
            ) from None

    def is_ignored(path: str) -> bool:
        matched = (ignores for rule, ignores in reversed(rules) if rule.fullmatch(path))
        return path != "Dockerfile" and next(matched, False)

    return is_ignored
