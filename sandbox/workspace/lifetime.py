"""A container and the connections to it, which all go on `remove`, wherever their user was cancelled."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from aiodocker.stream import Stream
from yarl import URL

from runstone.sandbox.workspace.channel import ProcessPipe
from runstone.sandbox.workspace.engine import CALL_SECONDS, Engine
from runstone.sandbox.workspace.results import WorkspaceLost


async def see_through(work: Awaitable[object]) -> None:
    """A cancellation, however often it comes, is raised only once the work has ended."""
    working, cancellation = asyncio.ensure_future(work), None
    while not working.done():
        try:
            await asyncio.wait([working])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation
    working.result()


class OwnedContainer:
    """Named by us, so that it can be removed even if the reply to its creation is lost."""

    def __init__(self, engine: Engine, name: str) -> None:
        self.engine, self.name = engine, name
        self.docker = engine.client.containers.container(name)
        self._pipes: list[ProcessPipe] = []
        self._creating: asyncio.Task[Any] | None = None
        self._removing: asyncio.Task[None] | None = None

    async def launch(self, config: dict[str, Any], **streams: str) -> ProcessPipe:
        """Creates and starts it. Gives the connection to these streams of its first process."""
        self._require_wanted()
        # Were this cancelled, the container could appear after its removal.
        self._creating = asyncio.create_task(self.engine.client.containers.create(config, name=self.name))
        await asyncio.shield(self._creating)
        pipe = await self.attach(**streams)
        await self.docker.start()
        return pipe

    async def attach(self, **streams: str) -> ProcessPipe:
        async def address() -> tuple[URL, None, bool]:
            # The client's own `attach` first inspects the container.
            return URL(f"containers/{self.name}/attach").with_query(stream="1", **streams), None, False

        return await self.connect(Stream(self.engine.client, address))

    async def connect(self, stream: Stream) -> ProcessPipe:
        self._require_wanted()
        self._pipes.append(pipe := ProcessPipe(stream))
        try:
            await pipe.open()
            self._require_wanted()
        except BaseException:
            await pipe.close()
            raise
        return pipe

    def _require_wanted(self) -> None:
        if self._removing:
            raise WorkspaceLost("The workspace's container has been removed.")

    def begin_removal(self) -> asyncio.Task[None]:
        """There is only ever one, which `remove` waits for."""
        self._removing = self._removing or asyncio.create_task(self._remove())
        return self._removing

    async def remove(self) -> None:
        await see_through(self.begin_removal())

    async def _remove(self) -> None:
        if not self._creating:
            return
        with suppress(Exception):
            await asyncio.wait_for(self._creating, CALL_SECONDS)
        # The first process's comes last: closing it would begin the engine's own, slower removal.
        for pipe in self._pipes[1:]:
            await pipe.close()
        await self.engine.remove(self.name)
        for pipe in self._pipes[:1]:
            await pipe.close()
