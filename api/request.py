"""A request as handlers see it."""

import asyncio
import codecs
from typing import Annotated, Any, cast

import msgspec
from litestar import Request
from litestar.params import QueryParameter

from runstone.api.platform import Platform
from runstone.engine.accounts.caller import Caller
from runstone.engine.errors import InvalidInput
from runstone.engine.json_text import decode_json

# Damaged JSON is scanned in Python, which for a larger body would hold up every other request.
BYTES_DECODED_INLINE = 100_000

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

    async def json(self) -> Any:
        """The handler's `data`, strictly: Litestar would take "1" for 1, and fail on a lone surrogate."""
        shape = self.route_handler.parsed_fn_signature.parameters["data"].annotation
        body = (await self.body()).removeprefix(codecs.BOM_UTF8)
        try:
            if len(body) > BYTES_DECODED_INLINE:
                return await asyncio.to_thread(decode_json, body, shape)
            return decode_json(body, shape)
        except msgspec.DecodeError as error:
            raise InvalidInput(f"The request's body is not valid: {str(error)[:500]}") from None
