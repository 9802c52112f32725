"""Values as flat JSON, whose reading runs no code of the sender's and needs no recursion.

A message is a table of nodes, children first. A node is a tag, a key, the key of a copy, and parts. A part
is a JSON scalar, or `[n]` for the value of node n.
"""

import enum
from collections.abc import Iterator
from itertools import count
from types import CodeType, CoroutineType, FrameType, ModuleType, TracebackType
from typing import Any
from weakref import ref

from runstone.sandbox.python.inside.checking.forms import (
    EXCEPTION,
    MEMBER,
    RECORD,
    Form,
    Parts,
    common_type,
    form_of,
    full_name,
    is_common,
)
from runstone.sandbox.python.inside.checking.mirrors import MirrorType, Peer, describe, mirror_of
from runstone.sandbox.python.inside.checking.sharing import Copies, Copy

_DATA, _COMMON_TYPE, _PROMPT_TYPE, _CLASS, _HANDLE, _COROUTINE, _YOURS = range(7)
_SCALARS = {type(None), bool, int, float, str}
# Python refuses to read and write very long integers in decimal.
_LONGEST_SCALAR = 2**256
_INTERNALS = (CodeType, FrameType, ModuleType)


class Packer:
    """One side's record of what has crossed. Each side has made the `prompt_types` from the prompt."""

    def __init__(self, peer: Peer, *, guarded: bool) -> None:
        self._peer, self._guarded = peer, guarded
        self.prompt_types: dict[str, type] = {}
        self.copies = Copies(guarded)
        self._keys = count()
        # Own objects that the other side can use: by key, and by id with the key and how often it was sent.
        self._lent: dict[int, Any] = {}
        self._loans: dict[int, list[int]] = {}
        # The other side's: by key, and by id with the key and how often it arrived.
        self._borrowed: dict[int, Any] = {}
        self._debts: dict[int, list[int]] = {}
        self._returned: list[list[int]] = []
        self._forms: dict[type, tuple[type, Form] | None] = {}
        self._common_types: dict[str, type] = {}

    def is_lent(self, value: Any) -> bool:
        return id(value) in self._loans

    def is_borrowed(self, value: Any) -> bool:
        return id(value) in self._debts

    def forget(self, handle: Any) -> None:
        if debt := self._debts.pop(id(handle), None):
            self._returned.append(debt)

    def pack(self, values: Parts, crossed: list[Copy]) -> list[Any]:
        nodes: list[list[Any]] = []
        # Holding each value keeps its id from being used again.
        places: dict[int, tuple[list[int], Any]] = {}
        root: list[Any] = []
        stack: list[tuple[list[Any], list[int], Iterator[Any]]] = [(root, [], iter(values))]
        while stack:
            node, place, parts = stack[-1]
            for part in parts:
                if type(part) in _SCALARS and (type(part) is not int or abs(part) < _LONGEST_SCALAR):
                    node.append(part)
                    continue
                is_new = id(part) not in places
                node.append(places.setdefault(id(part), ([], part))[0])
                if is_new:
                    head, children = self._split(part, crossed)
                    if len(children) > 16 and _all_scalars(children):
                        head, children = head + children, []
                    stack.append((head, node[-1], iter(children)))
                    break
            else:
                place.append(len(nodes))
                nodes.append(stack.pop()[0])
        returned, self._returned = self._returned, []
        return [nodes.pop(), nodes, returned]

    def _split(self, value: Any, crossed: list[Copy]) -> tuple[list[Any], Parts]:
        kind = type(value)
        debt = self._debts.get(id(value))
        if found := self._form(kind):
            base, form = found
            if debt and not form.fill:
                return [_YOURS, debt[0], None], []
            parts, copy_key = form.split(base, value), None
            if form.fill:
                copy = self.copies.of(value, base, form)
                copy.parts, copy.calls, copy_key = parts, copy.calls + 1, copy.key
                crossed.append(copy)
            if debt:
                return [_YOURS, debt[0], copy_key], [None, *parts]
            if kind is base and form is not EXCEPTION and is_common(kind):
                return [_DATA, None, copy_key, full_name(kind)], parts
            is_whole = self._is_from_prompt(kind) and form is not EXCEPTION
            return [_DATA, None if is_whole else self._lend(value), copy_key], [kind, *parts]
        if debt:
            return [_YOURS, debt[0], None], []
        if issubclass(kind, type):
            if self._is_from_prompt(value):
                return [_PROMPT_TYPE, None, None], [value.__name__]
            if is_common(value):
                return [_COMMON_TYPE, None, None], [full_name(value)]
            return [_CLASS, self._lend(value), None], describe(value)
        if kind is TracebackType:
            return [_DATA, None, None, "builtins.NoneType"], []
        if self._guarded and issubclass(kind, _INTERNALS):
            raise TypeError(f"A check cannot give the program a {kind.__name__}.")
        return [_COROUTINE if kind is CoroutineType else _HANDLE, self._lend(value), None], [kind]

    def _is_from_prompt(self, kind: type) -> bool:
        return self.prompt_types.get(kind.__name__) is kind

    def _form(self, kind: type) -> tuple[type, Form] | None:
        if kind not in self._forms:
            found = form_of(kind)
            if self._is_from_prompt(kind):
                found = (kind, MEMBER) if issubclass(kind, enum.Enum) else found or (object, RECORD)
            self._forms[kind] = found
        return self._forms[kind]

    def _lend(self, value: Any) -> int:
        loan = self._loans.get(id(value)) or self._loans.setdefault(id(value), [next(self._keys), 0])
        loan[1] += 1
        self._lent[loan[0]] = value
        return loan[0]

    def unpack(self, message: list[Any], crossed: list[Copy]) -> Parts:
        root, nodes, returned = message
        values: dict[int, Any] = {}
        waiting = list(enumerate(nodes))
        while waiting:
            before = len(waiting), len(values)
            # Only a cycle leaves a node for another round.
            waiting = [(at, node) for at, node in waiting if not self._build(at, node, values, crossed)]
            if (len(waiting), len(values)) == before:
                raise ValueError("A value holds itself in a way that none can.")
        for key, times in returned:
            loan = self._loans[id(self._lent[key])]
            loan[1] -= times
            if not loan[1]:
                del self._loans[id(self._lent.pop(key))]
        return [values[part[0]] if type(part) is list else part for part in root]

    def _build(self, at: int, node: list[Any], values: dict[int, Any], crossed: list[Copy]) -> bool:
        tag, key, copy_key, *parts = node
        try:
            resolved = [values[part[0]] if type(part) is list else part for part in parts]
        except KeyError:
            resolved = None
        if copy_key is None:
            if resolved is not None:
                values[at] = self._make(tag, key, resolved)
            return resolved is not None
        if at not in values:
            kind = values[parts[0][0]] if type(parts[0]) is list else parts[0]
            known = self.copies.by_key.get(copy_key)
            values[at] = known.value if known else self._make(tag, key, [kind, *parts[1:2]])
        if resolved is None:
            return False
        found = self._form(type(values[at]))
        assert found
        assert found[1].fill
        copy = self.copies.of(values[at], *found, copy_key)
        copy.calls += 1
        crossed.append(copy)
        if not copy.holds(resolved[1:]):
            found[1].fill(copy.base, copy.value, resolved[1:])
        copy.parts = copy.form.split(copy.base, copy.value)
        return True

    def _make(self, tag: int, key: Any, parts: Parts) -> Any:
        if tag == _YOURS:
            return self._lent[key]
        if tag == _COMMON_TYPE:
            return self._common_type(parts[0])
        if tag == _PROMPT_TYPE:
            return self.prompt_types[parts[0]]
        held = self._borrowed.get(key)
        if (value := held() if type(held) is ref else held) is None:
            value = self._new(tag, parts)
            if key is None:
                return value
            # Only a handle says when it is no longer used.
            self._borrowed[key] = (
                ref(value, lambda _: self._borrowed.pop(key, None)) if tag == _HANDLE else value
            )
            self._debts[id(value)] = [key, 0]
        self._debts[id(value)][1] += 1
        return value

    def _new(self, tag: int, parts: Parts) -> Any:
        if tag == _CLASS:
            return mirror_of(self._peer, *parts)
        kind = self._common_type(parts[0]) if type(parts[0]) is str else parts[0]
        if tag == _DATA:
            found = self._form(kind)
            return found[1].make(found[0], kind, parts[1:]) if found else None
        if kind is object:
            return _Sentinel()
        assert issubclass(type(kind), MirrorType)
        if tag == _HANDLE:
            return object.__new__(kind)

        async def awaited() -> Any:
            return self._peer.ask("await", coroutine)

        coroutine = awaited()
        return coroutine

    def _common_type(self, name: str) -> type:
        return self._common_types.get(name) or self._common_types.setdefault(name, common_type(name))


class _Sentinel:
    """Stands for a bare `object()`."""


def _all_scalars(parts: Parts) -> bool:
    kinds = set(map(type, parts))
    if kinds == {int}:
        return bool(min(parts) > -_LONGEST_SCALAR and max(parts) < _LONGEST_SCALAR)
    return int not in kinds and kinds <= _SCALARS
