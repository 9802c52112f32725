"""A connection to a process in a container, read up to markers."""

import secrets
from collections.abc import Callable
from contextlib import suppress

from aiodocker.stream import Stream

from runstone.sandbox.backends.docker_discovery import ENGINE_ERRORS

Sink = Callable[[bytes], object]

# The client asserts that its connection is still open.
_CLOSED = (AssertionError, RuntimeError, *ENGINE_ERRORS)


class Marker:
    """A shell prints it in two halves, so an echo of the script never holds it."""

    def __init__(self) -> None:
        first, second = secrets.token_hex(8), secrets.token_hex(8)
        self.printed = f"{first}{second}".encode()
        self.words = f"{first} {second}"


class ProcessPipe:
    """It reads only when asked, so a process that floods it waits and costs the worker nothing."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._held = b""

    async def open(self) -> None:
        await self._stream.__aenter__()

    async def write(self, data: bytes) -> None:
        # A closed connection is reported by the read that follows.
        with suppress(*_CLOSED):
            await self._stream.write_in(data)

    async def send(self, script: str) -> None:
        await self.write(script.encode(errors="replace"))

    async def read(self) -> bytes | None:
        """Whatever comes next. None once the connection has ended."""
        with suppress(*_CLOSED):
            if message := await self._stream.read_out():
                return message.data
        return None

    async def read_until(self, marker: bytes, sink: Sink) -> bool:
        """Gives `sink` what comes before the marker. False if the connection ends first. Safe to cancel."""
        while (at := self._held.find(marker)) < 0:
            self._pass_on(max(len(self._held) - len(marker) + 1, 0), sink)
            if (data := await self.read()) is None:
                return False
            self._held += data
        self._pass_on(at, sink)
        self._held = self._held[len(marker) :]
        return True

    def flush(self, sink: Sink) -> None:
        """For when the marker will never come."""
        self._pass_on(len(self._held), sink)

    def _pass_on(self, count: int, sink: Sink) -> None:
        passed, self._held = self._held[:count], self._held[count:]
        sink(passed)

    async def close(self) -> None:
        with suppress(*_CLOSED):
            await self._stream.close()
        # The client first says that no more will be sent, and gives up if the other end has gone.
        if response := self._stream._resp:
            response.close()
