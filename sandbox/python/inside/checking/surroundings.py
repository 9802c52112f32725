"""What a check changes and expects the program to meet: streams, patches, the folder and the like."""

import builtins
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from runstone.sandbox.python.inside.checking.common_types import INSTALLED

_OFTEN_REPLACED = ((sys, "stdin"), (sys, "stdout"), (sys, "stderr"), (builtins, "input"), (builtins, "print"))


class Surroundings:
    """The check's side. Words in its source tell what is worth watching."""

    def __init__(self, source: bytes) -> None:
        self._originals = {(module, name): getattr(module, name) for module, name in _OFTEN_REPLACED}
        self._moves = b"environ" in source or b"chdir" in source
        self._always: list[tuple[Any, ...]] = []
        self._once: list[tuple[Any, ...]] = []
        if b"patch" in source and b"mock" in source:
            self._watch_patches()
        if b"random.seed" in source:
            self._watch_seeds()
        if b"random.seed" in source and "numpy" in INSTALLED:
            self._watch_numpy_seeds()
        if b"assertWarns" in source or b"catch_warnings" in source:
            self._always.append(("attribute", "warnings", "warn", _warn))
        if b"assertLogs" in source or b"assertNoLogs" in source or b"addHandler" in source:
            self._always.append(("logs", _log))

    def __call__(self) -> tuple[tuple[Any, ...], ...]:
        """For the next call: each is a key of `CHANGES`, and its arguments."""
        changes, self._once = self._always + self._once, []
        for (module, name), original in self._originals.items():
            if (now := getattr(module, name, original)) is not original:
                changes.append(("attribute", module.__name__, name, now))
        if self._moves:
            changes.append(("place", os.getcwd(), tuple(os.environ.items())))  # noqa: PTH109
        return tuple(changes)

    def _watch_patches(self) -> None:
        patch = import_module("unittest.mock")._patch
        enter = patch.__enter__

        def entering(patcher: Any) -> Any:
            stand_in = enter(patcher)
            if type(patcher.target) is ModuleType and patcher.target.__name__ != "__main__":
                self._originals.setdefault((patcher.target, patcher.attribute), patcher.temp_original)
            return stand_in

        patch.__enter__ = entering

    def _watch_seeds(self) -> None:
        random = import_module("random")
        seed = random.seed

        def seeding(*arguments: Any, **named: Any) -> None:
            seed(*arguments, **named)
            self._once.append(("random", random.getstate()))

        vars(random).update(seed=seeding)

    def _watch_numpy_seeds(self) -> None:
        random = import_module("numpy.random")
        seed = random.seed

        def seeding(*arguments: Any, **named: Any) -> None:
            seed(*arguments, **named)
            self._once.append(("numpy.random", random.get_state()))

        vars(random).update(seed=seeding)


def _warn(message: Any, category: Any = None, *_: Any, **__: Any) -> None:
    import_module("warnings").warn(message, category)


def _log(name: str, level: int, message: str) -> None:
    import_module("logging").getLogger(name).log(level, message)


@contextmanager
def _attribute(module: str, name: str, value: Any) -> Iterator[None]:
    members = vars(import_module(module))
    original = {name: members[name]} if name in members else {}
    members[name] = value
    try:
        yield
    finally:
        members.pop(name, None)
        members.update(original)


@contextmanager
def _logs(log: Callable[[str, int, str], None]) -> Iterator[None]:
    """Every record goes to the check, whose own loggers decide what to keep."""
    logging = import_module("logging")
    handler, level = logging.Handler(), logging.root.level
    handler.emit = lambda record: log(record.name, record.levelno, record.getMessage())
    logging.root.addHandler(handler)
    logging.root.setLevel(logging.NOTSET)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        logging.root.setLevel(level)


def _place(folder: str, variables: tuple[tuple[str, str], ...]) -> None:
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)


# The program's side. Each gives a context manager for the call, or None for a change that lasts.
CHANGES: dict[str, Callable[..., Any]] = {
    "attribute": _attribute,
    "logs": _logs,
    "place": _place,
    "random": lambda state: import_module("random").setstate(state),
    "numpy.random": lambda state: import_module("numpy.random").set_state(state),
}
