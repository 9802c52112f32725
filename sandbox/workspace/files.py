"""A container's files: read and written with its own find and tar where they work, else through the engine.

The engine takes many times as long over a path, and walks the whole image to list what has changed.
"""

import asyncio
import base64
import gzip
import io
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from shlex import join, quote

import msgspec
from aiodocker import DockerError

from runstone.sandbox.workspace.archives import TooMuch, folder, packed, unpacked
from runstone.sandbox.workspace.container import WorkspaceContainer
from runstone.sandbox.workspace.engine import body_of, or_lost
from runstone.sandbox.workspace.shell import NoShell, Shell
from runstone.sandbox.workspace.task import TaskFile, is_within

# An agent that is not root may own a folder on the image's PATH.
_PREFIX = "PATH=/usr/bin:/bin:/usr/sbin:/sbin LC_ALL=C TAR_OPTIONS= "
_TOOL_SECONDS = 120
_HEADER_BYTES = 32 * 2**20
_LISTING_BYTES = 128 * 2**20
_MAX_READS_BY_ENGINE = 100
# A shell reads its script a byte at a time, so for more than this the engine is quicker.
_MAX_WRITTEN_BY_SHELL = 48_000
_GO_FOLDER_BIT = 1 << 31


class _EngineChange(msgspec.Struct, rename="pascal"):
    path: str
    kind: int


class Files:
    """It runs as root, and must be closed before the keeper starts another shell."""

    def __init__(self, container: WorkspaceContainer, *, crowded: bool = False) -> None:
        self._container, self._crowded = container, crowded
        self._shell: Shell | None = None

    async def close(self) -> None:
        if self._shell:
            await self._shell.close()
            self._shell = None

    async def _output_of(self, script: str, limit: int) -> bytes | None:
        """None if the tool is missing or fails. Both tools exit with 1 where a file changes under them."""
        output = io.BytesIO()
        try:
            self._shell = self._shell or await Shell.start(self._container, crowded=self._crowded)
        except NoShell:
            return None
        ending = await self._shell.run(f"{script} 2>/dev/null", output.write, _TOOL_SECONDS, limit=limit)
        if ending.status != "completed":
            await self.close()
            # What it left running must not write into the next shell's output.
            self._crowded = True
        if ending.status == "output_limit":
            raise TooMuch
        return (output.getvalue() or None) if ending.exit_code in (0, 1) else None

    async def find(self, arguments: Sequence[str]) -> bytes | None:
        with suppress(TooMuch):
            return await self._output_of(f"{_PREFIX}find {join(arguments)}", _LISTING_BYTES)
        return None

    async def delete(self, paths: Sequence[str]) -> bool:
        script = f"{_PREFIX}rm -rf -- {join(paths)} 2>/dev/null && echo done"
        return not paths or await self._output_of(script, 100) is not None

    async def write(self, files: Sequence[TaskFile]) -> None:
        """Only while the image's tools can be trusted, which is until an agent has run."""
        if sum(len(file.path) + len(file.content) for file in files) <= _MAX_WRITTEN_BY_SHELL:
            text = base64.b64encode(gzip.compress(packed(files), 6)).decode()
            unpacking = f"{_PREFIX}base64 -d | {_PREFIX}tar -xzpf - -C / --numeric-owner"
            if await self._output_of(f"{{ printf %s {text} | {unpacking} && echo done; }}", 100):
                return
        await self._container.put(files)

    async def read(
        self, paths: Sequence[str], limit: int, *, whole_folders: bool = False, exclude: Sequence[str] = ()
    ) -> list[TaskFile]:
        """Links are not followed, and what is missing is left out. Raises TooMuch."""
        if not paths:
            return []
        options = [f"--exclude={quote(each)}" for each in exclude] if whole_folders else ["--no-recursion"]
        tar = f"tar -cPf - --ignore-failed-read --numeric-owner {' '.join(options)} --null -T -"
        archive = await self._output_of(
            f"printf '%s\\0' {join(paths)} | {_PREFIX}{tar}", limit + _HEADER_BYTES
        )
        found: list[TaskFile] | None = None
        with suppress(ValueError):
            found = await asyncio.to_thread(unpacked, archive, "/", limit) if archive else None
        if found is None:
            found = []
            for path in paths if whole_folders else paths[:_MAX_READS_BY_ENGINE]:
                files = await self._read_by_engine(path, limit, whole_folders=whole_folders)
                limit -= sum(len(file.content) for file in files)
                found += files
        # The agent may have put its own tar in place.
        asked = set(paths)
        return [
            file
            for file in found
            if file.path in asked or (whole_folders and any(is_within(file.path, each) for each in asked))
        ]

    async def _read_by_engine(self, path: str, limit: int, *, whole_folders: bool) -> list[TaskFile]:
        route, engine = f"containers/{self._container.name}/archive", self._container.engine
        async with or_lost():
            try:
                async with engine.request("GET", route, params={"path": path}) as response:
                    status = base64.b64decode(response.headers["X-Docker-Container-Path-Stat"])
                    if (mode := msgspec.json.decode(status)["mode"]) & _GO_FOLDER_BIT and not whole_folders:
                        return [folder(path, mode & 0o777)]
                    archive = await body_of(response, limit + _HEADER_BYTES)
            except DockerError:
                # It says the same of a missing path and of a missing container.
                await self._container.ask(":")
                return []
        with suppress(ValueError):
            return await asyncio.to_thread(unpacked, archive, posixpath.dirname(path), limit)
        return []

    async def changed_by_engine(self) -> dict[str, int]:
        """Each path that differs from the image: 0 if modified, 1 if added, 2 if deleted. Raises TooMuch."""
        route = f"containers/{self._container.name}/changes"
        async with or_lost(600), self._container.engine.request("GET", route) as response:
            listed = await body_of(response, _LISTING_BYTES)
        return {
            each.path: each.kind
            for each in msgspec.json.decode(listed, type=list[_EngineChange] | None) or ()
        }
