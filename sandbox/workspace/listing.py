"""Which paths differ between a container as its agent found it and as it is now."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from runstone.sandbox.workspace.task import BRIEF_FOLDER

# Different in every container.
_THE_ENGINES = ("/proc", "/sys", "/dev", "/.dockerenv", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf")
NOT_THE_AGENTS = (*_THE_ENGINES, BRIEF_FOLDER)

_RECORD = re.compile(r"(\w) (\d+\.\d+) (\d+) (\d+:\d+:\d+) (/[^\0]+)\0")


class ListedPath(NamedTuple):
    """`changed_at` is the inode's ctime, which no process can set back."""

    type: str
    changed_at: float
    size: int
    access: str


class PathDifference(NamedTuple):
    path: str
    kind: Literal["added", "modified", "deleted"]
    size: int = 0
    # Where the image has a regular file at this path.
    size_before: int | None = None


class Listing:
    """What `find` printed. It stays text, by folder, since most of an image is never looked at."""

    def __init__(self, printed: bytes) -> None:
        records = defaultdict(list)
        for record in _RECORD.finditer(printed.decode(errors="surrogateescape")):
            records[posixpath.dirname(record[5])].append(record[0])
        self.folders = {folder: "".join(each) for folder, each in records.items()}

    def within(self, folder: str) -> dict[str, ListedPath]:
        return {
            path: ListedPath(kind, float(changed_at), int(size), access)
            for kind, changed_at, size, access, path in _RECORD.findall(self.folders.get(folder, ""))
        }


def find_arguments(volumes: Sequence[str], only_since: float | None) -> list[str]:
    """On an overlay filesystem, changing a file first copies its folders up, which sets their ctime.

    So there, a folder that is older than the container need not be entered.
    """
    skipped = [word for path in NOT_THE_AGENTS for word in ("-path", path, "-prune", "-o")]
    arguments = ["/", *volumes, "-xdev", *skipped, "-printf", r"%y %C@ %s %m:%U:%G %p\0"]
    if only_since is None:
        return arguments
    return [*arguments, "!", "-path", "/", "-type", "d", "!", "-newerct", f"@{only_since}", "-prune"]


def differences(image: Listing, start: Listing, now: Listing, created_at: float) -> Iterator[PathDifference]:
    """`start` and `now` may leave out the folders that are older than the container."""
    folders, entered = ["/"], set()
    started = {path: entry for folder in start.folders for path, entry in start.within(folder).items()}
    while folders:
        entered.add(folder := folders.pop())
        was_entered = folder in start.folders or (
            folder in started and started[folder].changed_at > created_at
        )
        before, after = (start if was_entered else image).within(folder), now.within(folder)
        for path in before.keys() - after.keys():
            yield PathDifference(path, "deleted", 0, _file_size(before[path]))
        for path, entry in after.items():
            old, is_new = before.get(path), entry.changed_at > created_at
            if entry.type == "d" and (is_new or path in now.folders) and path not in entered:
                folders.append(path)
            size = entry.size if entry.type == "f" else 0
            if entry.type not in "fdl":
                continue
            if old is None:
                yield PathDifference(path, "added", size)
            elif entry.type == old.type == "d":
                if entry.access != old.access:
                    yield PathDifference(path, "modified")
            elif is_new and entry != old:
                yield PathDifference(path, "modified", size, _file_size(old))


def _file_size(entry: ListedPath) -> int | None:
    return entry.size if entry.type == "f" else None
