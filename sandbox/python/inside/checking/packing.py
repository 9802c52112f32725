"""Values as flat JSON, whose reading runs no code of the sender's and needs no recursion.

A message is a table of nodes, children first. A node is a tag, a key, the key of a copy, and parts. A part
is a JSON scalar, `{"": [...]}` for a tuple of them, or `[n]` for the value of node n.
"""

import enum
import os
from collections.abc import Iterator, Sequence
from itertools import count
from types import CodeType, CoroutineType, FrameType, ModuleType, TracebackType
from typing import Any

from runstone.sandbox.python.inside.checking.common_types import common_type, is_common
from runstone.sandbox.python.inside.checking.forms import (
    EXCEPTION,
    MEMBER,
    RECORD,
    Form,
    Parts,
    form_of,
    full_name,
)
from runstone.sandbox.python.inside.checking.loans import Loans
from runstone.sandbox.python.inside.checking.mirror_type import MirrorType, Peer
from runstone.sandbox.python.inside.checking.mirrors import describe, mirror_of
from runstone.sandbox.python.inside.checking.sharing import Copies, Copy

_DATA, _COMMON_TYPE, _PROMPT_TYPE, _CLASS, _HANDLE, _COROUTINE, _YOURS, _LEFT_OUT = range(8)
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
        self.loans = Loans()
        self._forms: dict[type, tuple[type, Form] | None] = {}
        self._common_types: dict[str, type] = {}

    def forked(self) -> None:
        """The other side cannot tell this process from its parent, whose keys and handles must stay good."""
        self.loans.keys, self.copies.keys = count(os.getpid() << 40), count(os.getpid() << 40)
        self.loans.gives_back = False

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
                if type(part) is tuple and _all_scalars(part):
                    node.append({"": part})
                    continue
                is_new = id(part) not in places
                node.append(places.setdefault(id(part), ([], part))[0])
                if is_new:
                    head, children = self._split(part, crossed)
                    if _all_scalars(children):
                        head, children = head + children, []
                    stack.append((head, node[-1], iter(children)))
                    break
            else:
                place.append(len(nodes))
                nodes.append(stack.pop()[0])
        return [nodes.pop(), nodes, self.loans.given_back()]

    def _split(self, value: Any, crossed: list[Copy]) -> tuple[list[Any], Parts]:
        kind = type(value)
        theirs = self.loans.key_of_borrowed(value)
        if found := self._form(kind):
            base, form = found
            if theirs is not None and not form.fill:
                return [_YOURS, theirs, None], []
            parts, copy_key = form.split(base, value), None
            if form.fill:
                copy = self.copies.of(value, base, form)
                copy.parts, copy.calls, copy_key = parts, copy.calls + 1, copy.key
                crossed.append(copy)
            if theirs is not None:
                return [_YOURS, theirs, copy_key], [None, *parts]
            if kind is base and form is not EXCEPTION and is_common(kind):
                return [_DATA, None, copy_key, full_name(kind)], parts
            is_whole = self._is_from_prompt(kind) and form is not EXCEPTION
            return [_DATA, None if is_whole else self.loans.lend(value), copy_key], [kind, *parts]
        if theirs is not None:
            return [_YOURS, theirs, None], []
        if issubclass(kind, type):
            if self._is_from_prompt(value):
                return [_PROMPT_TYPE, None, None], [value.__name__]
            if is_common(value):
                return [_COMMON_TYPE, None, None], [full_name(value)]
            return [_CLASS, self.loans.lend(value), None], describe(value)
        if kind is TracebackType:
            return [_LEFT_OUT, None, None], []
        if self._guarded and issubclass(kind, _INTERNALS):
            raise TypeError(f"A check cannot give the program a {kind.__name__}.")
        return [_COROUTINE if kind is CoroutineType else _HANDLE, self.loans.lend(value), None], [kind]

    def _is_from_prompt(self, kind: type) -> bool:
        return self.prompt_types.get(kind.__name__) is kind

    def _form(self, kind: type) -> tuple[type, Form] | None:
        if kind not in self._forms:
            found = form_of(kind)
            if self._is_from_prompt(kind):
                found = (kind, MEMBER) if issubclass(kind, enum.Enum) else found or (object, RECORD)
            self._forms[kind] = found
        return self._forms[kind]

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
        self.loans.take_back(returned)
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
            return self.loans.lent[key]
        if tag == _COMMON_TYPE:
            return self._common_type(parts[0])
        if tag == _PROMPT_TYPE:
            return self.prompt_types[parts[0]]
        if key is None:
            return self._new(tag, parts)
        return self.loans.borrow(key, lambda: self._new(tag, parts), for_good=tag != _HANDLE)

    def _new(self, tag: int, parts: Parts) -> Any:
        if tag == _LEFT_OUT:
            return None
        if tag == _CLASS:
            return mirror_of(self._peer, *parts)
        kind = self._common_type(parts[0]) if type(parts[0]) is str else parts[0]
        if tag == _DATA:
            found = self._form(kind)
            assert found
            return found[1].make(found[0], kind, parts[1:])
        if not issubclass(type(kind), MirrorType):
            return _Sentinel()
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


def flat_tuple(written: dict[str, Parts]) -> tuple[Any, ...]:
    return tuple(written[""])


def _all_scalars(parts: Sequence[Any]) -> bool:
    kinds = set(map(type, parts))
    numbers = parts if kinds == {int} else [part for part in parts if type(part) is int]
    return kinds <= _SCALARS and (
        not numbers or -_LONGEST_SCALAR < min(numbers) <= max(numbers) < _LONGEST_SCALAR
    )
