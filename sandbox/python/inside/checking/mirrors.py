"""What stands for the other side's objects and classes. It forwards their use, but never a verdict."""

import io
import re
import sys
import types
from abc import ABCMeta
from collections.abc import Callable, Generator, Iterable
from typing import Any

from runstone.sandbox.python.inside.checking.common_types import class_in_a_package
from runstone.sandbox.python.inside.checking.containment import guard_attribute, guard_operators
from runstone.sandbox.python.inside.checking.forms import form_of, is_exact
from runstone.sandbox.python.inside.checking.mirror_type import (
    MirrorType,
    Peer,
    is_dunder,
    is_mirror,
    remote_attribute,
)

_COMPARISONS = {f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_SIGNS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_ARITHMETIC = {f"__{side}{name}__" for name in _SIGNS.split() for side in ("", "r", "i")}
_CONVERSIONS = "abs neg pos invert round trunc floor ceil int float complex index bool"
_NUMERIC = {f"__{name}__" for name in _CONVERSIONS.split()}
_DISPLAY = {"__repr__", "__str__", "__format__"}
_ITEMS = {"__getitem__", "__setitem__", "__delitem__"}
_OTHERS = (
    "call len iter next reversed contains hash enter exit aiter anext aenter aexit await bytes fspath get"
)
SPECIAL = (
    _COMPARISONS | _ARITHMETIC | _NUMERIC | _DISPLAY | _ITEMS | {f"__{name}__" for name in _OTHERS.split()}
)
# Types that hold no data, which `isinstance` may take a mirror for.
_LIKENESSES = {
    kind.__name__: kind
    for kind in (
        *(types.FunctionType, types.MethodType, types.GeneratorType, types.AsyncGeneratorType),
        *(re.Match, types.CodeType, io.StringIO, io.BytesIO, map, filter, zip, enumerate, reversed, property),
    )
}
_OF_LIKENESSES = ("builtins", "re", "_io")
_UNPICKLING = "_the_other_side"
_OF_THE_EXCEPTION = {"__traceback__", "__cause__", "__context__", "__suppress_context__", "__notes__"}


def describe(kind: type) -> list[Any]:
    """The arguments of `mirror_of`, after the first."""
    # No mirror has an exact parent, so it is told that one's members as its own.
    members = {name: it for base in filter(is_exact, kind.__mro__) for name, it in vars(base).items()}
    members |= vars(kind)
    names = " ".join(name for name in members if isinstance(name, str) and members[name] is not None)
    return [kind.__name__, str(kind.__module__), names, *kind.__bases__]


def mirror_of(peer: Peer, name: str, module: str, names: str, *parents: type) -> type:
    bases = tuple(
        base
        for base in parents
        if type(base) in (type, ABCMeta, MirrorType) and base is not object and not is_exact(base)
    )
    data = next(filter(None, map(form_of, bases)), None)
    own = set(names.split())
    members: dict[str, Any] = {"_peer": peer, "__module__": module}
    if any(type(base) is ABCMeta and hasattr(base, "__contains__") and not form_of(base) for base in bases):
        # `Mapping` would answer it here, by whether the other side gives anything for that key.
        own.add("__contains__")
    if data is None:
        # The operators of a parent from this side would show their operand to the other's methods.
        inherited = {key for base in bases if type(base) is not MirrorType for key in dir(base)}
        own |= inherited & (_COMPARISONS | _ARITHMETIC | {"__hash__"})
        members |= {key: _Inherited(key) for key in own if not is_dunder(key) or key == "__init__"}
        members |= _handle_members(peer, own, _LIKENESSES.get(name) if module in _OF_LIKENESSES else None)
    else:
        members |= _data_members(peer, own, data[0], changes=data[1].fill is not None)
    members |= guard_operators(peer, members, data[0] if data else None)
    local = {*_OF_THE_EXCEPTION, *(getattr(data[0], "__slots__", ()) if data else ())}
    members["__setattr__"] = lambda self, key, value: (
        object.__setattr__(self, key, value) if key in local else peer.ask("setattr", self, key, value)
    )
    members["__delattr__"] = lambda self, key: peer.ask("delattr", self, key)
    members["__dir__"] = lambda self: peer.ask("dir", self)
    members["__deepcopy__"] = lambda self, memo: peer.ask("deepcopy", self)
    members["__copy__"] = lambda self: peer.ask("copy", self)
    members["__reduce_ex__"] = lambda self, protocol: _reduced(peer, self)
    members["__init_subclass__"] = classmethod(lambda cls: None)
    return type.__new__(MirrorType, name, bases, members)


def _reduced(peer: Peer, mirror: Any) -> tuple[Any, ...]:
    """Has an object pickled and unpickled where it lives. Here its pickle is only ever bytes in another."""
    if _UNPICKLING not in sys.modules:

        def unpickle(data: bytes) -> Any:
            return peer.ask("unpickle", data)

        unpickle.__module__, unpickle.__qualname__ = _UNPICKLING, "unpickle"
        vars(sys.modules.setdefault(_UNPICKLING, types.ModuleType(_UNPICKLING))).update(unpickle=unpickle)
    return sys.modules[_UNPICKLING].unpickle, (peer.ask("pickle", mirror),)


class _Inherited:
    """Lets `super()` find a member, since it looks in the classes' own dictionaries."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __set_name__(self, owner: MirrorType, name: str) -> None:
        self._owner = owner

    def __get__(self, instance: Any, kind: type) -> Any:
        return self._owner._peer.ask("inherited", self._owner, self._name, instance)


def _handle_members(peer: Peer, own: set[str], likeness: type | None) -> dict[str, Any]:
    def attribute(self: Any, name: str) -> Any:
        if name == "__class__":
            return likeness or class_in_a_package(type(self)) or type(self)
        if name in ("__deepcopy__", "__reduce_ex__", "__await__"):
            return object.__getattribute__(self, name)
        return guard_attribute(peer, self, name, remote_attribute(peer, self, name))

    def awaited(self: Any) -> Generator[None, None, Any]:
        yield from ()
        return peer.ask("await", self)

    members = {name: _forwarded(peer, name) for name in own & SPECIAL}
    members |= {name: _comparison(peer, name) for name in own & _COMPARISONS}
    members |= {name: _calculation(peer, name) for name in own & (_ARITHMETIC | _NUMERIC)}
    if "__await__" in own:
        members["__await__"] = awaited
    if likeness is types.FunctionType:
        members["__get__"] = lambda self, instance, _=None: (
            self if instance is None else types.MethodType(self, instance)
        )
    return members | {"__getattribute__": attribute, "__del__": lambda self: peer.forget(self)}


def _data_members(peer: Peer, own: set[str], base: type, *, changes: bool) -> dict[str, Any]:
    """A subclass of plain data compares with plain data as its base does."""

    def attribute(self: Any, name: str) -> Any:
        if name == "__dict__" or (
            not is_dunder(name) and ((changes and name[0] != "_") or not hasattr(base, name))
        ):
            return guard_attribute(peer, self, name, peer.ask("getattr", self, name))
        return object.__getattribute__(self, name)

    def binary(name: str) -> Callable[..., Any]:
        remote = (_calculation if name in _ARITHMETIC else _forwarded)(peer, name)

        def method(self: Any, other: Any) -> Any:
            if is_mirror(other) or (base is tuple and name in _ARITHMETIC):
                return remote(self, other)
            return getattr(base, name)(self, other) if hasattr(base, name) else NotImplemented

        return method

    added = {name for name in own & SPECIAL if not hasattr(base, name)} - {"__get__"}
    overridden = own & {"__contains__", *_DISPLAY, *(_ITEMS if changes else ())}
    members: dict[str, Any] = {name: _forwarded(peer, name) for name in added | overridden}
    members |= {name: _calculation(peer, name) for name in added & _NUMERIC}
    members |= {name: binary(name) for name in own & (_COMPARISONS | _ARITHMETIC)}
    if "__missing__" in own:
        members["__getitem__"] = _forwarded(peer, "__getitem__")
    return members | {"__getattribute__": attribute, "__hash__": base.__hash__}


def _forwarded(peer: Peer, name: str) -> Callable[..., Any]:
    def call(self: Any, /, *arguments: Any, **named: Any) -> Any:
        return peer.ask("call", self, len(arguments), *arguments, *named, *named.values())

    def method(self: Any, *arguments: Any) -> Any:
        return peer.ask("special", self, name, *arguments)

    return call if name == "__call__" else method


def _comparison(peer: Peer, name: str) -> Callable[..., Any]:
    return lambda self, other: peer.ask("special", self, name, other) if is_mirror(other) else NotImplemented


def _calculation(peer: Peer, name: str) -> Callable[..., Any]:
    """In `abs(result - 2) < 1e-6` the result is told the expected number, so it may not answer with one."""

    def method(self: Any, *others: Any) -> Any:
        result = peer.ask("special", self, name, *others)
        told = name in _ARITHMETIC and _any_number(others)
        is_difference = not peer.differences.isdisjoint(map(id, (self, *others)))
        if (told or is_difference) and _any_number([result]):
            raise TypeError(f"A {type(self).__name__} object cannot stand for a number.")
        if is_mirror(result) and (is_difference or (told and name.endswith(("add__", "sub__")))):
            peer.differences.add(id(result))
        return result

    return method


def _any_number(values: Iterable[Any]) -> bool:
    bases = [found[0] for value in values if (found := form_of(type(value)))]
    return any(hasattr(base, "__abs__") or hasattr(base, "__float__") for base in bases)
