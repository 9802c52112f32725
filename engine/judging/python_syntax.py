"""Python's own parser, made safe to call from a server's threads."""

import gc
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_turn = threading.Lock()


@contextmanager
def parsing_alone() -> Iterator[None]:
    """Silences the parser's warnings, and keeps any other parse from starting meanwhile.

    Python 3.11 has one count of depth for all the trees being built, and raises SystemError if two
    overlap. Only the garbage collector can run other code in the middle of one.
    """
    with _turn, warnings.catch_warnings(action="ignore"):
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_collecting:
                gc.enable()
