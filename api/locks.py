"""Work that is done one piece at a time for each user, so that nobody's backlog is in another's way."""

import asyncio
from weakref import WeakValueDictionary


class Locks:
    """One for each name, for as long as anyone holds or awaits it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def of(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())
