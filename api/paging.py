"""Lists, a page at a time. A cursor is the last item's key, so a page is stable while the list grows."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TypeVar

from runstone.api.views.common import Page
from runstone.engine.errors import InvalidInput

T = TypeVar("T")

DEFAULT_LIMIT = 100
MAX_LIMIT = 1_000
# A page of cases, steps or turns ends early once it holds this much text.
PAGE_BYTES = 16_000_000


def page_size(limit: int) -> int:
    return min(limit, MAX_LIMIT)


def number_in(cursor: str | None, name: str = "cursor") -> int | None:
    if cursor and not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise InvalidInput(f"The {name} is not one that this list gave.")
    return int(cursor) if cursor else None


def cut(found: Sequence[T], limit: int, key: Callable[[T], object]) -> tuple[list[T], str | None]:
    """The page and the next cursor, from a read of `page_size(limit) + 1` items."""
    size = page_size(limit)
    return list(found[:size]), str(key(found[size - 1])) if len(found) > size else None


async def every_item(read: Callable[..., Awaitable[Page[T]]]) -> AsyncIterator[T]:
    """`read` takes `limit` and `cursor`."""
    cursor = None
    while True:
        page = await read(limit=MAX_LIMIT, cursor=cursor)
        for item in page.items:
            yield item
        if (cursor := page.next_cursor) is None:
            return
