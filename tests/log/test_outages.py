import asyncio
import contextlib
from urllib.parse import parse_qs, urlsplit

import pytest

from runstone.engine.domain.events import Resumed
from runstone.engine.errors import Unavailable
from runstone.engine.log import appending
from runstone.engine.log.appending import Head, NewEvent
from runstone.engine.log.database import open_pool
from runstone.engine.log.store import EventLog

READY_FOR_QUERY = b"Z\0\0\0\x05I"


class Proxy:
    """Stands before the test's own database, and cuts the connection that carries the word `doomed`."""

    def __init__(self, socket):
        self._socket = socket
        self.lose = None
        self.losses = 0
        self.times = 1

    async def serve(self, from_client, to_client):
        from_server, to_server = await asyncio.open_unix_connection(self._socket)
        losing_reply = False

        async def requests():
            nonlocal losing_reply
            while data := await from_client.read(2**16):
                if b"doomed" in data and self.losses < self.times:
                    self.losses += 1
                    if self.lose == "request":
                        break
                    losing_reply = True
                to_server.write(data)
            to_server.close()

        forwarding = asyncio.create_task(requests())
        with contextlib.closing(to_client), contextlib.closing(to_server):
            while data := await from_server.read(2**16):
                if not losing_reply:
                    to_client.write(data)
                elif data.endswith(READY_FOR_QUERY):
                    break
        forwarding.cancel()


@pytest.fixture
async def proxy(database_url):
    url = urlsplit(database_url)
    proxy = Proxy(f"{parse_qs(url.query)['host'][0]}/.s.PGSQL.5432")
    async with await asyncio.start_server(proxy.serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        async with open_pool(f"postgresql://runstone@127.0.0.1:{port}{url.path}?sslmode=disable", 2) as pool:
            proxy.log = EventLog(pool)
            yield proxy


@pytest.mark.parametrize("lost", ["request", "reply"])
async def test_a_commit_of_unknown_outcome_is_neither_lost_nor_doubled(proxy, log, lost):
    proxy.lose = lost
    twice = [NewEvent(Resumed("doomed"))] * 2
    heads = await asyncio.gather(*(proxy.log.append(Head(stream), twice) for stream in "ab"))
    assert (proxy.losses, await log.size()) == (1, 4)
    assert [(await log.append(head, twice)).version for head in heads] == [4, 4]


async def test_a_retry_knows_its_own_commit_after_another_writer_has_followed_it(proxy, log):
    proxy.lose, proxy.times = "reply", 1_000
    uncertain = asyncio.create_task(proxy.log.append(Head("a"), [NewEvent(Resumed("doomed"))]))
    while not await log.size():
        await asyncio.sleep(0.01)
    await log.update("a", lambda _: [NewEvent(Resumed("other"))])
    proxy.times = 0
    assert (await uncertain).version == 1
    assert [recorded.event.by for recorded in await log.history("a")] == ["doomed", "other"]


async def test_a_long_outage_is_a_refusal_and_the_log_then_recovers(proxy, monkeypatch):
    monkeypatch.setattr(appending, "RETRY_SECONDS", 0.1)
    proxy.lose, proxy.times = "request", 1_000
    with pytest.raises(Unavailable) as refusal:
        await proxy.log.append(Head("a"), [NewEvent(Resumed("doomed"))])
    assert refusal.value.code == "DATABASE_UNAVAILABLE"
    assert (await proxy.log.append(Head("a"), [NewEvent(Resumed("owner"))])).version == 1
