"""How the other side's classes behave here."""

import enum
import types
from abc import ABCMeta
from importlib import import_module
from typing import Any, Protocol


class Peer(Protocol):
    # Ids of the mirrors that came of adding a plain number to one, or of subtracting it.
    differences: set[int]
    # Whether this is the check's side, and the program's classes that the check has named.
    guarded: bool
    under_test: set[type]
    # A mirror with its items, until the other side is next asked anything.
    last_listed: tuple[Any, tuple[Any, ...]] | None

    def ask(self, action: str, *arguments: Any) -> Any: ...
    def forget(self, mirror: Any) -> None: ...


class MirrorType(ABCMeta):
    """The type of the other side's classes. It is an `ABCMeta` only so that they can have such parents."""

    _peer: Peer
    __instancecheck__, __subclasscheck__ = type.__instancecheck__, type.__subclasscheck__

    def mro(cls) -> list[type]:
        """So that `issubclass(Colour, Enum)` holds, though no mirror can have `Enum` as a parent."""
        own, *inherited = type.mro(cls)
        # The usual way to an attribute needs the result of this method.
        module = vars(type)["__module__"].__get__(cls)
        is_enum = module == "enum" and cls.__name__ in ("Enum", "Flag")
        return [own, *inherited[:-1], *([getattr(enum, cls.__name__)] if is_enum else []), object]

    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
        """A subclass is made where its parent lives."""
        cell = members.pop("__classcell__", types.CellType())
        peer = next(base for base in bases if isinstance(base, MirrorType))._peer
        cell.cell_contents = peer.ask("subclass", name, bases, members)
        return cell.cell_contents

    def __call__(cls, /, *arguments: Any, **named: Any) -> Any:
        return cls._peer.ask("call", cls, len(arguments), *arguments, *named, *named.values())

    def __getattribute__(cls, name: str) -> Any:
        if name in ("__doc__", "__init__", "__dict__") or not (name == "_peer" or is_dunder(name)):
            return cls._peer.ask("getattr", cls, name)
        return super().__getattribute__(name)

    def __getattr__(cls, name: str) -> Any:
        return remote_attribute(cls._peer, cls, name)

    def __setattr__(cls, name: str, value: Any) -> None:
        cls._peer.ask("setattr", cls, name, value)

    def __delattr__(cls, name: str) -> None:
        cls._peer.ask("delattr", cls, name)

    def __dir__(cls) -> Any:
        return cls._peer.ask("dir", cls)

    def __getitem__(cls, key: Any) -> Any:
        return cls._peer.ask("getitem", cls, key)

    def __iter__(cls) -> Any:
        return cls._peer.ask("special", cls, "__iter__")

    def __len__(cls) -> Any:
        return cls._peer.ask("special", cls, "__len__")

    def __bool__(cls) -> bool:
        return True


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_mirror(value: Any) -> bool:
    return isinstance(type(value), MirrorType)


def remote_attribute(peer: Peer, mirror: Any, name: str) -> Any:
    if name.startswith("__array_") and name != "__array__":
        # By these an object gives numpy an address to read, or answers `np.allclose` itself.
        raise AttributeError(name)
    if name != "__dataclass_fields__":
        return peer.ask("getattr", mirror, name)
    # `dataclasses` knows only fields that it has made itself.
    names, make = peer.ask("fields", mirror), import_module("dataclasses").make_dataclass
    return getattr(make("Fields", names, init=False, repr=False, eq=False), name)
