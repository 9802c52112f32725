"""Lists, dictionaries and other changing values of which both sides hold a copy."""

from itertools import count
from operator import is_
from sys import getrefcount
from typing import Any

from runstone.sandbox.python.inside.checking.forms import Form, Parts

# Every message looks through these for changes, so they are few and small.
_RECENT_VALUES, _RECENT_PARTS = 32, 2_000
# The references of a value that only its `Copy` holds, while they are being counted.
_UNUSED = 2


class Copy:
    """One side's copy, with its parts as they were when the sides last agreed."""

    __slots__ = ("base", "calls", "form", "key", "parts", "value")

    def __init__(self, key: int, value: Any, base: type, form: Form) -> None:
        self.key, self.value, self.base, self.form = key, value, base, form
        self.parts: Parts = []
        self.calls = 0

    def holds(self, parts: Parts) -> bool:
        now = self.form.split(self.base, self.value)
        return len(now) == len(parts) and (all(map(is_, now, parts)) or all(map(_same, now, parts)))


def _same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and type(one) in (int, str) and one == other)


class Copies:
    """A copy is kept in step during the call that it crossed in, and afterwards while it is recent.

    Each side forgets by itself: a value whose key is unknown arrives as a new one.
    """

    def __init__(self, first_key: int) -> None:
        self.keys = count(first_key, 2)
        self.by_key: dict[int, Copy] = {}
        self._by_identity: dict[int, Copy] = {}
        self._recent: dict[int, Copy] = {}

    def of(self, value: Any, base: type, form: Form, key: int | None = None) -> Copy:
        if (copy := self._by_identity.get(id(value))) is None:
            copy = Copy(next(self.keys) if key is None else key, value, base, form)
            self.by_key[copy.key] = self._by_identity[id(value)] = copy
        return copy

    def changed(self, in_this_call: list[Copy]) -> list[Any]:
        if not (in_this_call or self._recent):
            return []
        watched = dict.fromkeys((*in_this_call, *self._recent.values()))
        values = [copy.value for copy in watched if not copy.holds(copy.parts)]
        for copy in [*self._recent.values()]:
            if getrefcount(copy.value) <= _UNUSED:
                self._forget(copy)
        return values

    def release(self, copies: list[Copy]) -> None:
        """Each was counted in `calls` when it crossed. Outer values come last, and so are forgotten last."""
        if not copies:
            return
        for left, copy in enumerate(copies, -len(copies)):
            copy.calls -= 1
            if -left <= _RECENT_VALUES and len(copy.parts) <= _RECENT_PARTS:
                self._recent[copy.key] = self._recent.pop(copy.key, copy)
            else:
                self._forget(copy)
        size = sum([len(copy.parts) for copy in self._recent.values()])
        while len(self._recent) > _RECENT_VALUES or size > _RECENT_PARTS:
            oldest = next(iter(self._recent.values()))
            size -= len(oldest.parts)
            self._forget(oldest)

    def _forget(self, copy: Copy) -> None:
        self._recent.pop(copy.key, None)
        if not copy.calls:
            self.by_key.pop(copy.key, None)
            self._by_identity.pop(id(copy.value), None)
