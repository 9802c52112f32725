"""Cut a response's bytes into JSON documents: server-sent events, JSON lines, or one whole body."""

import asyncio
import re
from contextlib import suppress

import aiohttp
import msgspec

from runstone.engine.domain.generation import MAX_ANSWER_BYTES
from runstone.engine.providers.adapters.reader import ReplyReader, TooLong
from runstone.engine.providers.failure import Unanswered

# Room for the largest answer, its reasoning, and JSON's escapes.
MAX_DOCUMENT_BYTES = 4 * MAX_ANSWER_BYTES
# How long to wait, after a stream's last event, for the end that lets its connection be used again.
_LINGER_SECONDS = 1
# White space, and a byte order mark.
_BLANK = b" \t\r\n\xef\xbb\xbf"
_EVENT_FIELD = re.compile(rb"(data|event|id|retry)?:")
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+("?)|[\[\]{}]')


async def whole_body(response: aiohttp.ClientResponse, start: bytes = b"") -> bytes:
    """Longer than MAX_DOCUMENT_BYTES only where it was cut short."""
    if response.content.at_eof():
        return start
    body = bytearray(start)
    while len(body) <= MAX_DOCUMENT_BYTES and (chunk := await response.content.readany()):
        body += chunk
    return bytes(body)


async def opening(reader: ReplyReader, response: aiohttp.ClientResponse) -> bytes:
    """Enough of a response to tell its form. Raises Unanswered for an error."""
    if not 200 <= response.status < 300:
        raise Unanswered(await whole_body(response), response.status, response.headers)
    reader.accepted, start = True, b""
    while len(start) < len(b"event:") and (chunk := await response.content.readany()):
        start = (start + chunk).lstrip(_BLANK)
    return start


def is_event_stream(start: bytes) -> bool:
    """Servers ignore `stream` and mislabel what they send, so the first bytes decide."""
    return bool(_EVENT_FIELD.match(start))


async def read_into(reader: ReplyReader, response: aiohttp.ClientResponse) -> None:
    """Raises Unanswered, TooLong, or what the reader raises."""
    start = await opening(reader, response)
    json_lines = "ndjson" in response.headers.get("Content-Type", "")
    if json_lines or is_event_stream(start):
        await _read_stream(Events(reader, json_lines), response, start)
        reader.end_of_stream()
    else:
        read_whole(reader, response, await whole_body(response, start))


def read_whole(reader: ReplyReader, response: aiohttp.ClientResponse, body: bytes) -> None:
    try:
        _hand_over(body, reader, streamed=False)
    except Unanswered as unanswered:
        # A gateway's 200 may hold a rate limit, and its Retry-After.
        raise Unanswered(unanswered.body, response.status, response.headers) from None


async def linger(response: aiohttp.ClientResponse) -> None:
    if not response.content.is_eof():
        with suppress(TimeoutError, aiohttp.ClientError):
            await asyncio.wait_for(response.content.wait_eof(), _LINGER_SECONDS)


class Events:
    def __init__(self, reader: ReplyReader, json_lines: bool) -> None:
        self.reader = reader
        self._json_lines = json_lines
        self._unfinished_line = bytearray()
        self._data = bytearray()

    def feed(self, chunk: bytes) -> None:
        end = chunk.rfind(b"\n") + 1
        if end:
            lines = (bytes(self._unfinished_line) + chunk[:end]).splitlines()
            self._unfinished_line.clear()
            for line in lines:
                if self._json_lines:
                    self._data += line
                    self._dispatch()
                elif line.startswith(b"data:"):
                    self._data += line[5:]
                elif not line:
                    self._dispatch()
        self._unfinished_line += chunk[end:]
        if len(self._unfinished_line) + len(self._data) > MAX_DOCUMENT_BYTES:
            _hand_over(
                bytes(self._data + self._unfinished_line.removeprefix(b"data:")), self.reader, cut=True
            )

    def close(self) -> None:
        if self._unfinished_line or self._data:
            self.feed(b"\n\n")

    def _dispatch(self) -> None:
        data = bytes(self._data).strip()
        self._data.clear()
        if data == b"[DONE]":
            self.reader.ended = True
        elif data and not self.reader.ended:
            _hand_over(data, self.reader)


async def _read_stream(events: Events, response: aiohttp.ClientResponse, chunk: bytes) -> None:
    while chunk:
        events.feed(chunk)
        if events.reader.ended:
            await linger(response)
            return
        chunk = await response.content.readany()
    events.close()


def _hand_over(document: bytes, reader: ReplyReader, *, streamed: bool = True, cut: bool = False) -> None:
    read = reader.event if streamed else reader.whole
    if cut or len(document) > MAX_DOCUMENT_BYTES:
        with suppress(msgspec.DecodeError, Unanswered):
            read(_closed(document))
        raise TooLong if reader.began else Unanswered(document[:1000])
    try:
        read(document)
    except msgspec.DecodeError:
        raise Unanswered(document) from None


def _closed(start: bytes) -> bytes:
    """The start of a JSON document that was cut inside a long string, made whole at that string."""
    closers = bytearray()
    for token in _STRING_OR_BRACKET.finditer(start):
        if token[1] == b"":
            return start[: token.end()] + b'"' + closers[::-1]
        if token[0] in (b"{", b"["):
            closers += b"}" if token[0] == b"{" else b"]"
        elif token[1] is None:
            del closers[-1:]
    return start
