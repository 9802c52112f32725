"""`in`, set operators and their like tell an object the expected value, so its own answer proves nothing.

They are the program's to answer for a class that the check names, since that is what it tests. Any other
object may stand where plain data should, and is held to the items or the text that it gave beforehand.
"""

import operator
from collections.abc import Callable
from typing import Any

from runstone.sandbox.python.inside.checking.mirror_type import MirrorType, Peer, is_mirror

Method = Callable[..., Any]

_SETS: tuple[type, ...] = (set, frozenset, type({}.keys()), type({}.items()))
_SIGNS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "sub": operator.sub}
_SET_OPERATORS = {
    f"__{side}{name}__": (side, sign) for name, sign in _SIGNS.items() for side in ("", "r", "i")
}
_SET_METHODS = "issubset issuperset isdisjoint union intersection difference symmetric_difference"
_TEXT_METHODS = ("startswith", "endswith")
_GUARDED_METHODS = frozenset((*_SET_METHODS.split(), *_TEXT_METHODS))
# An object may go on for ever.
_MOST_ITEMS = 1_000_000


def note_name(peer: Peer, name: str, value: Any) -> None:
    """The check's spelling decides, or a program could put a class where a function was asked for."""
    # By custom, `Solution` only holds the function under test.
    if type(value) is MirrorType and name[0].isupper() and name != "Solution":
        peer.under_test.add(value)


def guard_operators(peer: Peer, members: dict[str, Method], data: type | None) -> dict[str, Method]:
    """What replaces some of a mirror's `members`. `data` is the type of plain data that it descends from."""
    if not peer.guarded:
        return {}
    guards = {name: _set_operator(peer, name, members[name]) for name in members.keys() & _SET_OPERATORS}
    if "__contains__" in members:
        guards["__contains__"] = _contains(peer, members["__contains__"], getattr(data, "__contains__", None))
    return guards


def guard_attribute(peer: Peer, mirror: Any, name: str, theirs: Any) -> Any:
    if name not in _GUARDED_METHODS or not (_is_doubted(peer, mirror) and callable(theirs)):
        return theirs

    def of_text(*arguments: Any, **named: Any) -> bool:
        shown = getattr(str.__str__(str(mirror)), name)(*arguments, **named)
        return _agreed(mirror, name, shown, theirs(*arguments, **named))

    def of_a_set(*others: Any, **named: Any) -> Any:
        if not any(isinstance(other, (*_SETS, list)) and not is_mirror(other) for other in others):
            return theirs(*others, **named)
        return getattr(set(_items(peer, mirror)), name)(*others)

    return of_text if name in _TEXT_METHODS else of_a_set


def _contains(peer: Peer, theirs: Method, of_plain_data: Method | None) -> Method:
    def contains(self: Any, item: Any) -> Any:
        if is_mirror(item) or not _is_doubted(peer, self):
            return theirs(self, item)
        if of_plain_data:
            return _agreed(self, "in", of_plain_data(self, item), theirs(self, item))
        listed = peer.last_listed
        items = listed[1] if listed and listed[0] is self else _items_if_any(peer, self)
        answer = _agreed(self, "in", item in items, theirs(self, item))
        peer.last_listed = self, items
        return answer

    return contains


def _set_operator(peer: Peer, name: str, theirs: Method) -> Method:
    side, sign = _SET_OPERATORS[name]

    def method(self: Any, other: Any) -> Any:
        if is_mirror(other) or not isinstance(other, (*_SETS, dict)) or not _is_doubted(peer, self):
            return theirs(self, other)
        plain = dict(self) if isinstance(other, dict) else set(_items(peer, self))
        return sign(other, plain) if side == "r" else sign(plain, other)

    return method


def _is_doubted(peer: Peer, mirror: Any) -> bool:
    return peer.guarded and peer.under_test.isdisjoint(type(mirror).__mro__)


def _items(peer: Peer, mirror: Any) -> tuple[Any, ...]:
    return tuple(peer.ask("items", mirror, _MOST_ITEMS))


def _items_if_any(peer: Peer, mirror: Any) -> tuple[Any, ...]:
    try:
        return _items(peer, mirror)
    except TypeError:
        return ()


def _agreed(mirror: Any, test: str, shown: bool, said: Any) -> bool:
    if bool(said) != shown:
        kind = type(mirror).__name__
        raise TypeError(
            f"An object of the class {kind} answers `{test}` otherwise than its contents do. "
            f"Only a check that names its class, as in `isinstance(result, {kind})`, takes its word."
        )
    return shown
