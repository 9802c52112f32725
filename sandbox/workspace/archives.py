"""Files to and from tar archives. An archive is never unpacked on the worker's disk, and is never trusted."""

import asyncio
import io
import posixpath
import tarfile
import time
from collections.abc import Iterable

from msgspec.structs import replace

from runstone.sandbox.workspace.task import TaskFile

MAX_MEMBERS = 100_000
_TYPES = {"file": tarfile.REGTYPE, "folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}


class TooMuch(Exception):
    """More was sent than was asked for."""


def folder(path: str, mode: int = 0o755) -> TaskFile:
    return TaskFile(path, mode=mode, kind="folder")


def emptied(place: TaskFile) -> list[TaskFile]:
    """The engine deletes a folder to put a file in its place, so emptying one needs no tool in the image."""
    return [TaskFile(place.path), place]


def placed_in(place: str, files: Iterable[TaskFile], uid: int = 0, gid: int = 0) -> list[TaskFile]:
    return [replace(file, path=posixpath.join(place, file.path), uid=uid, gid=gid) for file in files]


def packed(files: Iterable[TaskFile]) -> bytes:
    archive, now = io.BytesIO(), int(time.time())
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for file in files:
            member = tarfile.TarInfo(file.path.lstrip("/"))
            member.type, member.mode, member.mtime = _TYPES[file.kind], file.mode, now
            member.uid, member.gid = file.uid, file.gid
            if file.kind == "link":
                member.linkname = file.content.decode(errors="surrogateescape")
            elif file.kind == "file":
                member.size = len(file.content)
            tar.addfile(member, io.BytesIO(file.content))
    return archive.getvalue()


async def build_context(files: Iterable[TaskFile]) -> io.BytesIO:
    return io.BytesIO(await asyncio.to_thread(packed, files))


def unpacked(archive: bytes, parent: str, limit: int) -> list[TaskFile]:
    """With absolute paths, and no devices, pipes or sockets. Raises TooMuch, or else ValueError."""
    files: dict[str, TaskFile] = {}
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
            for count, member in enumerate(tar):
                # A sparse file or a hard link is far larger than its place in the archive.
                twin = files.get(_absolute(parent, member.linkname)) if member.islnk() else None
                limit -= len(twin.content) if twin else member.size
                if limit < 0 or member.size < 0 or count >= MAX_MEMBERS:
                    raise TooMuch
                path = _absolute(parent, member.name)
                if file := replace(twin, path=path) if twin else _file(tar, member, path):
                    files[path] = file
    except (tarfile.TarError, RecursionError, OverflowError) as error:
        raise ValueError(f"not an archive: {error}") from None
    return list(files.values())


def _absolute(parent: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(parent, name.lstrip("/")))


def _file(tar: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> TaskFile | None:
    file = TaskFile(path, mode=member.mode & 0o7777, uid=member.uid % 2**32, gid=member.gid % 2**32)
    if member.isdir():
        return replace(file, kind="folder")
    if member.issym():
        return replace(file, kind="link", content=member.linkname.encode(errors="surrogateescape"))
    content = tar.extractfile(member) if member.isreg() else None
    return replace(file, content=content.read()) if content else None
