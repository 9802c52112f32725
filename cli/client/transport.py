"""Requests to a server: typed replies, refusals as exceptions, and retries where they are safe."""

from collections.abc import Iterator, Mapping
from typing import TypeVar
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from runstone.api.views.common import ErrorReply, Page
from runstone.api.views.statuses import REFUSALS
from runstone.engine.errors import InvalidInput, LimitReached, Refusal, Unavailable

T = TypeVar("T")
Query = Mapping[str, object]

CONNECTIONS = 64
PAGE_ITEMS = 1_000
CHUNK_BYTES = 2**20
SILENT_SECONDS = 300

_TIMEOUT = urllib3.Timeout(connect=10, read=SILENT_SECONDS)
# urllib3 repeats a POST only where the connection was never made.
_RETRIES = urllib3.Retry(total=2, backoff_factor=0.2, redirect=False, respect_retry_after_header=False)


def segment(text: str) -> str:
    """Text as one part of a path, whatever it holds."""
    if not text.strip("."):
        raise InvalidInput(f"{text!r} is not an id or a name.")
    return quote(text, safe="", errors="replace")


def cut_short() -> Unavailable:
    message = "The export was cut short. Try again; if it goes on, the server's log has the cause."
    return Unavailable(message, code="EXPORT_CUT_SHORT")


class Transport:
    """Safe to share between threads."""

    def __init__(self, url: str, api_key: str | None) -> None:
        self.aim(url, api_key)
        self._pool = urllib3.PoolManager(maxsize=CONNECTIONS, timeout=_TIMEOUT, retries=_RETRIES)

    def aim(self, url: str, api_key: str | None) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise InvalidInput("The server's address must start with http:// or https://.")
        key = (api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("The API key holds characters that no key has.")
        self.url = url.rstrip("/")
        self._headers = {"x-api-key": key} if key else {}

    def get(self, path: str, shape: type[T], query: Query | None = None) -> T:
        return self.decoded(self.send("GET", path, query), shape)

    def post(
        self,
        path: str,
        shape: type[T],
        body: object = None,
        query: Query | None = None,
        *,
        key: str | None = None,
    ) -> T:
        """`key` is an Idempotency-Key."""
        headers = {"idempotency-key": key} if key else None
        return self.decoded(self.send("POST", path, query, body, headers), shape)

    def items(
        self, path: str, shape: type[T], query: Query | None = None, limit: int | None = None
    ) -> Iterator[T]:
        """Every item of a list, or the first `limit`, fetched a page at a time."""
        for page in self.pages(path, shape, query, limit):
            yield from page.items

    def pages(
        self, path: str, shape: type[T], query: Query | None = None, limit: int | None = None
    ) -> Iterator[Page[T]]:
        cursor, left = (query or {}).get("cursor"), float("inf") if limit is None else limit
        while left > 0:
            paging = {"limit": min(left, PAGE_ITEMS), "cursor": cursor}
            page: Page[T] = self.get(path, Page[shape], {**(query or {}), **paging})  # type: ignore[valid-type]
            yield page
            left -= len(page.items)
            if not (cursor := page.next_cursor):
                return

    def download(self, path: str, query: Query) -> Iterator[bytes]:
        reply = self.send("GET", path, query, stream=True)
        try:
            yield from reply.stream(CHUNK_BYTES)
        except urllib3.exceptions.HTTPError:
            raise cut_short() from None
        finally:
            reply.close()

    def send(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        *,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        """A successful reply. Query values of None are left out. With `stream`, its body is left unread."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = self.url + path + (f"?{urlencode(given, doseq=True, errors='replace')}" if given else "")
        sent = {
            **self._headers,
            **({} if body is None else {"content-type": "application/json"}),
            **(headers or {}),
        }
        try:
            payload = None if body is None else msgspec.json.encode(body)
            reply = self._pool.request(
                method, target, body=payload, headers=sent, preload_content=not stream, redirect=False
            )
        except UnicodeEncodeError:
            raise InvalidInput("An argument is not valid UTF-8.") from None
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
            message = (
                f"The server at {self.url} took the request, and sent nothing for {SILENT_SECONDS} s."
                if isinstance(cause, urllib3.exceptions.ReadTimeoutError)
                else f"No server answers at {self.url}: {cause.__cause__ or cause}"
            )
            raise Unavailable(message, code="SERVER_UNREACHABLE") from None
        if reply.status >= 300:
            raise self._refusal(reply)
        return reply

    def close(self) -> None:
        self._pool.clear()

    def decoded(self, reply: urllib3.BaseHTTPResponse, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(reply.data, type=shape)
        except msgspec.DecodeError as error:
            raise Refusal(f"{self.url} did not answer as Runstone does: {error}", code="BAD_REPLY") from None

    def _refusal(self, reply: urllib3.BaseHTTPResponse) -> Refusal:
        try:
            problem = msgspec.json.decode(reply.data, type=ErrorReply).error
        except msgspec.DecodeError:
            return Unavailable(
                f"{self.url} answered {reply.status}, and not as Runstone does.", code="BAD_REPLY"
            )
        if reply.status == 429:
            retry_after = int(_RETRIES.get_retry_after(reply) or 1)
            return LimitReached(problem.message, code=problem.code, retry_after=retry_after)
        if reply.status == 401 and not self._headers:
            return REFUSALS[401]("No API key was given. Set RUNSTONE_API_KEY.")
        return REFUSALS.get(reply.status, Refusal)(problem.message, code=problem.code)


class Topic:
    def __init__(self, transport: Transport) -> None:
        self._http = transport
