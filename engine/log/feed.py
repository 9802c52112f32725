"""Tells a process when streams move. NOTIFY is the hint, with one poll of all watched streams behind it."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from runstone.engine.log.database import Connection, own_connection

POLL_SECONDS = 1.0


class Signal:
    """Wakes everyone who is waiting at that moment."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def fire(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def until(self, condition: Callable[[], bool], seconds: float | None = None) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._event.wait()
        return condition()


class Watch(Signal):
    """The newest event that this process has heard of in one stream."""

    def __init__(self) -> None:
        super().__init__()
        self.version = 0
        self.wire_type = ""
        self.watchers = 0


class Feed:
    def __init__(self, url: str) -> None:
        self._url = url
        self._watches: dict[str, Watch] = {}
        self.appended = asyncio.Event()

    @contextlib.contextmanager
    def watch(self, stream: str) -> Iterator[Watch]:
        """Open this before reading the stream, so that nothing falls between the read and the wait."""
        watch = self._watches.setdefault(stream, Watch())
        watch.watchers += 1
        try:
            yield watch
        finally:
            watch.watchers -= 1
            if not watch.watchers:
                del self._watches[stream]

    async def follow(self) -> None:
        """Raises when the connection is lost, since asyncpg never restores a LISTEN."""
        async with own_connection(self._url) as connection:
            await connection.add_listener("runstone_log", self._on_notice)
            while True:
                await self._poll(connection)
                await asyncio.sleep(POLL_SECONDS)

    async def _poll(self, connection: Connection) -> None:
        heads = await connection.fetch(
            "SELECT watched, version, type FROM unnest($1::text[]) watched, LATERAL"
            " (SELECT version, type FROM events WHERE stream = watched ORDER BY version DESC LIMIT 1) head",
            list(self._watches),
        )
        for stream, version, wire_type in heads:
            self._heard(stream, version, wire_type)

    def _on_notice(self, _connection: object, _pid: int, _channel: str, payload: object) -> None:
        stream, version, wire_type = str(payload).split()
        self._heard(stream, int(version), wire_type)
        self.appended.set()

    def _heard(self, stream: str, version: int, wire_type: str) -> None:
        watch = self._watches.get(stream)
        if watch and version > watch.version:
            watch.version, watch.wire_type = version, wire_type
            watch.fire()
