"""The one way out of a workspace: a port on its loopback, whose connections end in a server of the worker's.

A side container shares the workspace's network and nothing else, so the task's image needs nothing for it and
a harness cannot touch it. The worker opens no port, and the engine may be on another machine.
"""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from runstone.sandbox.harness import relay_inside
from runstone.sandbox.harness.relay_inside import HEADER
from runstone.sandbox.workspace.channel import ProcessPipe
from runstone.sandbox.workspace.engine import CALL_SECONDS, EXPIRY_LABEL, Engine, or_lost
from runstone.sandbox.workspace.lifetime import OwnedContainer
from runstone.sandbox.workspace.results import WorkspaceLost

Server = Callable[[], asyncio.Protocol]

_PROGRAM = Path(relay_inside.__file__).read_text()
_FRAME_BYTES = 65_536
_MEMORY_BYTES = 128 * 2**20


class _Relay:
    def __init__(self, pipe: ProcessPipe, server: Server) -> None:
        self._pipe, self._server = pipe, server
        self._unread = bytearray()
        self._writers: dict[int, asyncio.StreamWriter] = {}
        self._answering: set[asyncio.Task[None]] = set()

    async def serve(self) -> None:
        """Until it is cancelled. Raises WorkspaceLost."""
        try:
            while True:
                number, data = await self.frame()
                if data:
                    writer = self._writers.get(number) or await self._connect(number)
                    with suppress(ConnectionError, RuntimeError):
                        writer.write(data)
                        await writer.drain()
                elif number in self._writers:
                    self._writers.pop(number).transport.abort()
        finally:
            for writer in self._writers.values():
                writer.transport.abort()
            for task in self._answering:
                task.cancel()

    async def frame(self) -> tuple[int, bytes]:
        number, size = HEADER.unpack(await self._read(HEADER.size))
        return number, await self._read(size)

    async def _read(self, size: int) -> bytes:
        while len(self._unread) < size:
            if (more := await self._pipe.read()) is None:
                raise WorkspaceLost("The container that leads to the gateway has gone.")
            self._unread += more
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    async def _connect(self, number: int) -> asyncio.StreamWriter:
        ours, servers = socket.socketpair()
        await asyncio.get_running_loop().connect_accepted_socket(self._server, servers)
        reader, self._writers[number] = await asyncio.open_connection(sock=ours)
        self._answering.add(task := asyncio.create_task(self._answer(number, reader)))
        task.add_done_callback(self._answering.discard)
        return self._writers[number]

    async def _answer(self, number: int, reader: asyncio.StreamReader) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(_FRAME_BYTES):
                await self._pipe.write(HEADER.pack(number, len(data)) + data)
        await self._pipe.write(HEADER.pack(number, 0))


@asynccontextmanager
async def open_relay(engine: Engine, image: str, workspace: str, server: Server) -> AsyncIterator[int]:
    """Yields the port. `image` has Python. Raises WorkspaceLost."""
    container = OwnedContainer(engine, f"{workspace}-relay")
    try:
        async with or_lost():
            pipe = await container.launch(_config(engine, image, workspace), stdin="1", stdout="1")
            relay = _Relay(pipe, server)
            port, _ = await relay.frame()
        serving = asyncio.create_task(relay.serve())
        try:
            yield port
        finally:
            serving.cancel()
            (ending,) = await asyncio.gather(serving, return_exceptions=True)
        if isinstance(ending, Exception):
            raise ending
    finally:
        await container.remove()


def _config(engine: Engine, image: str, workspace: str) -> dict[str, Any]:
    expiry = int(time.time() + engine.settings.max_seconds + CALL_SECONDS)
    return {
        "Image": image,
        "Entrypoint": ["python3", "-I", "-S", "-c", _PROGRAM],
        "User": "65534:65534",
        "Labels": engine.labels | {EXPIRY_LABEL: str(expiry)},
        "Healthcheck": {"Test": ["NONE"]},
        "OpenStdin": True,
        "StdinOnce": True,
        "HostConfig": {
            "AutoRemove": True,
            "NetworkMode": f"container:{workspace}",
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": True,
            "Memory": _MEMORY_BYTES,
            "MemorySwap": _MEMORY_BYTES,
            "LogConfig": {"Type": "none"},
        },
    }
