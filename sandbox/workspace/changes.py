"""The files that an agent changed, kept for a diff, for grading again and for audit."""

import asyncio
import posixpath
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime

from runstone.sandbox.workspace.archives import TooMuch
from runstone.sandbox.workspace.container import WorkspaceContainer
from runstone.sandbox.workspace.engine import or_lost
from runstone.sandbox.workspace.files import Files
from runstone.sandbox.workspace.listing import (
    NOT_THE_AGENTS,
    Listing,
    PathDifference,
    differences,
    find_arguments,
)
from runstone.sandbox.workspace.results import MAX_CHANGED_BYTES, MAX_CHANGED_FILES, Change, Changes
from runstone.sandbox.workspace.task import TaskFile, is_graded, is_within

ReadOriginals = Callable[[Sequence[str], int], Awaitable[list[TaskFile]]]

_IMAGES_LISTED = 8
_MAX_DIFF_BYTES = 200_000


class ImageListings:
    """The files of the images used last. None where an image has no `find` that can list them."""

    def __init__(self) -> None:
        self._listings: OrderedDict[str, Listing | None] = OrderedDict()
        self._listing: dict[str, asyncio.Lock] = {}

    async def of(self, image: str, files: Files) -> Listing | None:
        """`files` are those of a container in which nothing has been put or run."""
        async with self._listing.setdefault(image, asyncio.Lock()):
            if image not in self._listings:
                self._listings[image] = await _listing(files, find_arguments((), None))
            self._listings.move_to_end(image)
            if len(self._listings) > _IMAGES_LISTED:
                self._listings.popitem(last=False)
            return self._listings[image]


async def _listing(files: Files, arguments: list[str]) -> Listing | None:
    printed = await files.find(arguments)
    listing = await asyncio.to_thread(Listing, printed) if printed else None
    return listing if listing and "/" in listing.folders else None


class Baseline:
    """A container as its agent finds it."""

    def __init__(self, container: WorkspaceContainer, image: Listing | None) -> None:
        self._container, self._image = container, image
        self._start: Listing | None = None

    async def take(self, files: Files, placed: Sequence[TaskFile], volumes: Sequence[str]) -> None:
        """`placed` are the files that were put there from the task."""
        self._placed = {file.path: file for file in placed}
        async with or_lost():
            created = (await self._container.docker.show())["Created"]
        self._created_at = datetime.fromisoformat(created).timestamp()
        prunes = self._container.engine.has_overlay and not volumes
        self._arguments = find_arguments(volumes, self._created_at if prunes else None)
        self._start = self._image and await _listing(files, self._arguments)

    async def differences(self, files: Files) -> list[PathDifference]:
        """Raises TooMuch."""
        if self._image and self._start and (now := await _listing(files, self._arguments)):
            return await asyncio.to_thread(list, differences(self._image, self._start, now, self._created_at))
        kinds = await files.changed_by_engine()
        parents = {posixpath.dirname(path) for path in kinds}
        found = [PathDifference(path, "deleted") for path in self._placed if path not in kinds]
        for path, kind in kinds.items():
            if kind == 2:
                found.append(PathDifference(path, "deleted", 0, 0))
            elif path not in parents and not any(is_within(path, each) for each in NOT_THE_AGENTS):
                found.append(
                    PathDifference(path, "modified" if kind == 0 or path in self._placed else "added", 0, 0)
                )
        return found

    async def changes(
        self, files: Files, workdir: str, graded: Sequence[str], originals: ReadOriginals | None
    ) -> Changes:
        """`graded` are the paths that the tests will see. Those are kept first, and then the workdir's."""

        def in_order(found: list[PathDifference]) -> list[PathDifference]:
            return sorted(
                found, key=lambda d: (not is_graded(d.path, graded), not is_within(d.path, workdir), d.path)
            )

        try:
            found = await asyncio.to_thread(in_order, await self.differences(files))
        except TooMuch:
            return Changes(complete=False)
        listed = [each for each in found[:MAX_CHANGED_FILES] if _is_text(each.path)]
        present = [(each.path, each.size) for each in listed if each.kind != "deleted"]
        after: dict[str, TaskFile] = {}
        with suppress(TooMuch):
            after = {file.path: file for file in await files.read(_fitting(present), MAX_CHANGED_BYTES)}
        kept = after.keys() | {each.path for each in listed if each.kind == "deleted"}
        complete = all(each.path in kept or not is_graded(each.path, graded) for each in found)
        touched = [each for each in listed if not self._is_as_placed(after.get(each.path))]
        before = self._placed | await self._originals(touched, originals)
        changes = (_change(each, after.get(each.path), before.get(each.path)) for each in touched)
        unlisted, in_path_order = len(found) - len(listed), sorted(changes, key=lambda change: change.path)
        return Changes(tuple(in_path_order), unlisted, complete, tuple(graded) if unlisted else ())

    def _is_as_placed(self, file: TaskFile | None) -> bool:
        return file is not None and self._placed.get(file.path) == file

    async def _originals(
        self, touched: list[PathDifference], read: ReadOriginals | None
    ) -> dict[str, TaskFile]:
        wanted = [
            (each.path, each.size_before)
            for each in touched
            if each.kind != "added" and each.path not in self._placed
            if each.size_before is not None and max(each.size, each.size_before) <= _MAX_DIFF_BYTES
        ]
        with suppress(TooMuch):
            if read and wanted:
                return {file.path: file for file in await read(_fitting(wanted), MAX_CHANGED_BYTES)}
        return {}


def _fitting(sizes: Sequence[tuple[str, int]]) -> list[str]:
    room, paths = MAX_CHANGED_BYTES, []
    for path, size in sizes:
        if size <= room:
            room -= size
            paths.append(path)
    return paths


def _is_text(path: str) -> bool:
    return path.encode(errors="replace").decode() == path


def _change(difference: PathDifference, after: TaskFile | None, before: TaskFile | None) -> Change:
    text = None
    if (
        before
        and before.kind == "file"
        and len(before.content) <= _MAX_DIFF_BYTES
        and b"\0" not in before.content
    ):
        text = before.content.decode(errors="replace")
    return Change(
        difference.path, difference.kind, len(after.content) if after else difference.size, after, text
    )
