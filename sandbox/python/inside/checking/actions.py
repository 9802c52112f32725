"""What one side may ask the other to do with an object that it was given."""

import copy
import operator
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from itertools import islice
from types import AsyncGeneratorType, CoroutineType, GeneratorType, new_class
from typing import Any

from runstone.sandbox.python.inside.checking.mirror_type import is_dunder
from runstone.sandbox.python.inside.checking.mirrors import SPECIAL
from runstone.sandbox.python.inside.checking.surroundings import CHANGES

Actions = dict[str, Callable[..., Any]]

# What a decorator copies from a function. Any other special attribute can lead to the check's code.
_HARMLESS = ("__name__", "__qualname__", "__module__", "__doc__", "__dict__")
_SUSPENDED = (GeneratorType, CoroutineType, AsyncGeneratorType)
_idle_loops: list[Any] = []


def _call(target: Any, positional: int, *rest: Any) -> Any:
    middle = (len(rest) + positional) // 2
    return target(*rest[:positional], **dict(zip(rest[positional:middle], rest[middle:], strict=True)))


def _special(target: Any, name: str, *arguments: Any) -> Any:
    if name not in SPECIAL or not hasattr(type(target), name):
        raise TypeError(f"{type(target).__name__!r} object has no {name}")
    member = next(vars(kind)[name] for kind in type(target).__mro__ if name in vars(kind))
    return (member.__get__(target) if hasattr(type(member), "__get__") else member)(*arguments)


def _await(target: Any) -> Any:
    """To its end, on a loop of its own, since one that is running here is waiting for this answer."""
    asyncio = import_module("asyncio")
    loop, running = (
        _idle_loops.pop() if _idle_loops else asyncio.new_event_loop(),
        asyncio._get_running_loop(),
    )
    asyncio._set_running_loop(None)
    try:
        return loop.run_until_complete(target)
    finally:
        asyncio._set_running_loop(running)
        _idle_loops.append(loop)


def _fields(target: Any) -> tuple[str, ...]:
    dataclasses = import_module("dataclasses")
    if not dataclasses.is_dataclass(target):
        raise AttributeError("__dataclass_fields__")
    return tuple(field.name for field in dataclasses.fields(target))


def _inherited(owner: type, name: str, instance: Any) -> Any:
    member = vars(owner)[name]
    return member.__get__(instance, owner) if hasattr(type(member), "__get__") else member


def _guarded(action: Callable[..., Any]) -> Callable[..., Any]:
    def act(target: Any, name: str, *value: Any) -> Any:
        is_class = isinstance(target, type)
        if type(name) is not str:
            allowed = False
        elif action is not getattr:
            allowed = not (is_class or is_dunder(name))
        elif is_dunder(name):
            allowed = name in _HARMLESS and not (is_class and name == "__dict__")
        else:
            # A generator holds its frame, and a format string can name any attribute.
            is_text = issubclass(target if is_class else type(target), str)
            allowed = not (isinstance(target, _SUSPENDED) and "_" in name) and not (
                is_text and "format" in name
            )
        if not allowed:
            raise AttributeError(f"The program cannot reach {name!r} of the check's objects.")
        return action(target, name, *value)

    return act


def _with_changes(changes: tuple[tuple[Any, ...], ...], action: str, *arguments: Any) -> Any:
    with ExitStack() as undoing:
        for kind, *details in changes:
            if lasting_for_the_call := CHANGES[kind](*details):
                undoing.enter_context(lasting_for_the_call)
        return OF_THE_PROGRAM[action](*arguments)


_OF_BOTH: Actions = {"call": _call, "special": _special, "await": _await, "dir": dir, "fields": _fields}
OF_THE_CHECK: Actions = {
    **_OF_BOTH,
    **{action.__name__: _guarded(action) for action in (getattr, setattr, delattr)},
    # Copying takes an object apart by its special attributes, but gives back only its like.
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
}
OF_THE_PROGRAM: Actions = {
    **_OF_BOTH,
    **{action.__name__: action for action in (getattr, setattr, delattr, copy.copy, copy.deepcopy)},
    "getitem": operator.getitem,
    "items": lambda target, most: tuple(islice(target, most)),
    "pickle": lambda target: import_module("pickle").dumps(target),
    "unpickle": lambda data: import_module("pickle").loads(data),
    "inherited": _inherited,
    "subclass": lambda name, bases, members: new_class(
        name, bases, exec_body=lambda body: body.update(members)
    ),
    "with": _with_changes,
}
