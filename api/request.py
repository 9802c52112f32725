"""A request as handlers see it."""

import asyncio
import codecs
import io
from collections.abc import AsyncGenerator, Callable
from typing import Annotated, Any, TypeVar, cast

import msgspec
from litestar import Request
from litestar.exceptions import ClientException
from litestar.params import QueryParameter
from litestar.types import ASGIApp, Receive, Scope, Send

from runstone.api.platform import Platform
from runstone.engine.accounts.caller import Caller
from runstone.engine.errors import InvalidInput, TooLarge
from runstone.engine.json_text import decode_json, has_more_values_than

T = TypeVar("T")

# Damaged JSON is scanned in Python, which for a larger body would hold up every other request.
BYTES_DECODED_INLINE = 100_000
LARGE_BODY_BYTES = 1_000_000
# A sender that has lost its network closes nothing, and would keep its user's turn for good.
SILENT_BODY_SECONDS = 60
# On average. It keeps what a body decodes to within a small multiple of its size.
BYTES_FOR_EACH_VALUE = 8

_TURNS = "turns_held"

Limit = Annotated[int, QueryParameter(ge=1, description="Items on a page. Above 1,000, a page holds 1,000.")]
Cursor = Annotated[str | None, QueryParameter(description="The `next_cursor` of the page before.")]
Wait = Annotated[float, QueryParameter(ge=0, le=60, description="Seconds to wait for it.")]


class ApiRequest(Request[Any, Any, Any]):
    @property
    def platform(self) -> Platform:
        return cast("Platform", self.app.state["platform"])

    @property
    def caller(self) -> Caller:
        """Set by `api.access.guard` on every route that is not public."""
        return cast("Caller", self.scope["user"])

    async def stream(self) -> AsyncGenerator[bytes, None]:
        """A user's large requests take turns. One that waits is read no further."""
        received, held = io.BytesIO(), self.scope["state"][_TURNS]
        try:
            async with asyncio.timeout(None) as silence:
                async for chunk in super().stream():
                    received.write(chunk)
                    if received.tell() > LARGE_BODY_BYTES and not held:
                        turn = self.platform.large_bodies.of(self._sender)
                        await turn.acquire()
                        held.append(turn)
                    if held:
                        silence.reschedule(asyncio.get_running_loop().time() + SILENT_BODY_SECONDS)
        except TimeoutError:
            message = f"No more of the request's body came for {SILENT_BODY_SECONDS} s. Send it again."
            raise ClientException(message, status_code=408, headers={"connection": "close"}) from None
        # In one piece, since joining the chunks would hold the body twice.
        yield received.getvalue()

    @property
    def site_url(self) -> str:
        """This server's address as its users reach it."""
        return self.platform.public_url or f"{self.scope['scheme']}://{self.url.netloc}"

    @property
    def client_address(self) -> str:
        return self.client.host if self.client else ""

    async def json(self) -> Any:
        """The handler's `data`, strictly: Litestar would take "1" for 1, and fail on a lone surrogate."""
        return await self.body_as(self.route_handler.parsed_fn_signature.parameters["data"].annotation)

    async def body_as(self, shape: type[T]) -> T:
        body = await self.body()
        decode = self.route_handler.opt.get("decoder", decode_json)
        try:
            if len(body) <= BYTES_DECODED_INLINE:
                return cast("T", decode(body.removeprefix(codecs.BOM_UTF8), shape))
            async with self.platform.decodings.of(self._sender):
                return cast("T", await asyncio.to_thread(_decoded_within_bounds, decode, body, shape))
        except msgspec.DecodeError as error:
            raise InvalidInput(f"The request's body is not valid: {str(error)[:500]}") from None

    @property
    def _sender(self) -> str:
        """Everyone who has not signed in counts as one."""
        return self.caller.user if self.scope.get("user") else ""


def releasing_turns(app: ASGIApp) -> ASGIApp:
    """A large body is in memory until its request has been answered, so its turn lasts as long."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        held: list[asyncio.Lock] = []
        scope["state"][_TURNS] = held
        try:
            await app(scope, receive, send)
        finally:
            for turn in held:
                # The connection outlives the request, and would keep the body that is cached here.
                scope["state"].clear()
                turn.release()

    return serve


def _decoded_within_bounds(decode: Callable[[bytes, Any], Any], body: bytes, shape: Any) -> Any:
    limit = BYTES_DECODED_INLINE + len(body) // BYTES_FOR_EACH_VALUE
    if has_more_values_than(limit, body):
        raise TooLarge(f"A body of {len(body):,} bytes may hold at most {limit:,} JSON values.")
    return decode(body.removeprefix(codecs.BOM_UTF8), shape)
