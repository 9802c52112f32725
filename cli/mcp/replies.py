"""A tool's reply, kept small enough for an agent's context."""

from typing import Any

import msgspec

from runstone.engine.errors import TooLarge

MAX_REPLY_CHARACTERS = 24_000
_PAGE_CHARACTERS = 20_000
_SHORTEST_CUT = 200  # Ids, digests and cursors are shorter, so they are never cut.


def bounded_json(value: object) -> str:
    """Cuts the longest texts until the reply fits. No item is dropped, so a page's cursor stays true."""
    plain = msgspec.to_builtins(value)
    longest = MAX_REPLY_CHARACTERS
    while longest >= _SHORTEST_CUT:
        reply = msgspec.json.encode(_with_texts_cut(plain, longest)).decode()
        if len(reply) <= MAX_REPLY_CHARACTERS:
            return reply
        longest = longest * 3 // 4
    raise TooLarge(f"The reply is over {MAX_REPLY_CHARACTERS:,} characters. Ask again with a lower limit.")


def text_page(text: str, offset: int) -> str:
    end = offset + _PAGE_CHARACTERS
    more = f"\n\n[There is more. Call again with offset={end}.]" if end < len(text) else ""
    return text[offset:end] + more


def _with_texts_cut(value: Any, longest: int) -> Any:
    match value:
        case str() if len(value) > longest:
            return f"{value[:longest]}… [{len(value) - longest:,} more characters cut]"
        case list() | tuple():
            return [_with_texts_cut(item, longest) for item in value]
        case dict():
            return {name: _with_texts_cut(item, longest) for name, item in value.items()}
    return value
