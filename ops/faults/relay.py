"""A proxy before a database, whose open connections can go silent as they do in a failover."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from urllib.parse import parse_qs, urlsplit


class Relay:
    """`url` reaches the database through it. While `is_dark`, new connections are silent too."""

    def __init__(self, socket: str) -> None:
        self.url = ""
        self.is_dark = False
        self.seconds_per_read = 0.0
        self._socket = socket
        self._silences = 0
        self._writers: list[asyncio.StreamWriter] = []

    def silence(self) -> None:
        """Open connections go on taking bytes, and pass on nothing: not even that one end has closed."""
        self._silences += 1

    async def serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        self._writers = [*(each for each in self._writers if not each.is_closing()), to_client]
        born = -1 if self.is_dark else self._silences
        try:
            from_server, to_server = await asyncio.open_unix_connection(self._socket)
        except OSError:
            to_client.close()
            return
        self._writers.append(to_server)
        await asyncio.gather(
            self._copy(from_client, to_server, born), self._copy(from_server, to_client, born)
        )

    def close(self) -> None:
        for writer in self._writers:
            writer.transport.abort()

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, born: int) -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                if born == self._silences:
                    writer.write(data)
                    await writer.drain()
                if self.seconds_per_read:
                    await asyncio.sleep(self.seconds_per_read)
        if born == self._silences:
            writer.close()


@contextlib.asynccontextmanager
async def open_relay(url: str) -> AsyncIterator[Relay]:
    """`url` names a database on a Unix socket."""
    parts = urlsplit(url)
    relay = Relay(f"{parse_qs(parts.query)['host'][0]}/.s.PGSQL.5432")
    server = await asyncio.start_server(relay.serve, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    relay.url = f"postgresql://runstone@127.0.0.1:{port}{parts.path}?sslmode=disable"
    with contextlib.closing(server), contextlib.closing(relay):
        yield relay
