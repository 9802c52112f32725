"""Read requests' bodies, so that no harness can fill its worker's memory."""

import contextlib

from aiohttp import web

from runstone.engine.gateway.proxy.protocols import Declined

MAX_REQUEST_BYTES = 32_000_000
MAX_BYTES_IN_FLIGHT = 4 * MAX_REQUEST_BYTES


class Intake:
    def __init__(self) -> None:
        self._held = 0

    async def read(self, http: web.BaseRequest) -> bytes:
        """Raises Declined. The body counts as in flight until it is released."""
        stated = None if "Content-Encoding" in http.headers else http.content_length
        most = MAX_REQUEST_BYTES if stated is None else stated
        if most <= MAX_REQUEST_BYTES:
            if self._held + most > MAX_BYTES_IN_FLIGHT:
                limit = f"Requests in flight may have at most {MAX_BYTES_IN_FLIGHT:,} bytes together."
                raise Declined(429, "too_much_at_once", limit)
            self._held += most
            try:
                with contextlib.suppress(web.HTTPRequestEntityTooLarge):
                    if len(body := await http.read()) <= MAX_REQUEST_BYTES:
                        self._held += len(body)
                        return body
            finally:
                self._held -= most
        raise Declined(413, "request_too_large", f"A request may have at most {MAX_REQUEST_BYTES:,} bytes.")

    def release(self, size: int) -> None:
        self._held -= size
