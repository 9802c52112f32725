"""Sparing the garbage collector work in a command. A program that uses the client keeps its own ways."""

import atexit
import contextlib
import gc
from collections.abc import Iterator

_is_a_command = False


def tune_for_a_command() -> None:
    """Imports make many objects and no garbage, which the collector would walk as they load and at exit."""
    global _is_a_command
    _is_a_command = True
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)


def keep_for_good() -> None:
    """All that exists now, which is mostly modules. The collector never walks or frees any of it again."""
    if _is_a_command:
        gc.freeze()


@contextlib.contextmanager
def importing() -> Iterator[None]:
    if _is_a_command:
        gc.disable()
    try:
        yield
        keep_for_good()
    finally:
        if _is_a_command:
            gc.enable()
