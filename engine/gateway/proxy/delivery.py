"""A response on its way to the harness. A harness that is slow to read it never holds up the call."""

import asyncio
from contextlib import suppress

from aiohttp import web

from runstone.engine.gateway.proxy.protocols import Declined, Route, error_body, error_event

_STREAM = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
# The gateway has already made every retry that was worth making, and the SDKs obey this header.
_JSON = {"Content-Type": "application/json", "x-should-retry": "false"}


def whole_response(status: int, body: bytes, *, streamed: bool = False) -> web.Response:
    """A stream's status went out before any error in it."""
    return web.Response(status=200 if streamed else status, body=body, headers=_STREAM if streamed else _JSON)


class Delivery:
    def __init__(self, route: Route) -> None:
        self.is_abandoned = False
        self._route = route
        self._unsent: list[bytes] = []
        self._has_begun = False
        self._status: int | None = None
        self._changed = asyncio.Event()

    def send(self, event: bytes) -> None:
        self._has_begun = True
        self._unsent.append(event)
        self._changed.set()

    def finish(self, status: int, rest: bytes, *, streamed: bool) -> None:
        self.send(rest)
        self._status, self._has_begun = status, streamed

    def fail(self, error: Declined) -> None:
        body = error_body(self._route.family, error)
        rest = error_event(self._route, body) if self._has_begun else body
        self.finish(error.status, rest, streamed=self._has_begun)

    async def respond(self, http: web.BaseRequest) -> web.StreamResponse:
        try:
            await self._changed.wait()
            if self._status is not None:
                return whole_response(self._status, self._taken(), streamed=self._has_begun)
            response = web.StreamResponse(headers=_STREAM)
            with suppress(ConnectionError):
                await response.prepare(http)
                while self._status is None or self._unsent:
                    await self._changed.wait()
                    await response.write(self._taken())
            return response
        finally:
            self.is_abandoned = self._status is None

    def _taken(self) -> bytes:
        self._changed.clear()
        taken, self._unsent = b"".join(self._unsent), []
        return taken
