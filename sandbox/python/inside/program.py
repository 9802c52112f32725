"""Turning a fork of the supervisor into `python main.py`."""

# Importing pathlib would make every fork larger.
# ruff: noqa: PTH108

import builtins
import gc
import io
import marshal
import os
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from os import _exit
from types import FunctionType, ModuleType
from typing import NoReturn

from runstone.sandbox.python.inside.scratch import HOME, MAIN

_CHECK = f"{HOME}/check.py"
# The boot script and `Program.run` are on the stack below the program.
_OWN_FRAMES = 2
_LARGEST_RECURSION_LIMIT = 2**31 - 1
# A program that imports one of these may have left work for the interpreter's shutdown.
_NEED_SHUTDOWN = ("atexit", "ctypes", "gc", "threading")


def prepare_interpreter() -> None:
    """Done once, so that every fork starts with it."""
    for name in list(sys.modules):
        if name.partition(".")[0] in ("runstone", *_NEED_SHUTDOWN):
            del sys.modules[name]
    os.chdir(HOME)
    sys.path[0] = HOME
    _discount_own_frames()
    gc.collect()
    gc.freeze()


def _discount_own_frames() -> None:
    get_limit, set_limit = sys.getrecursionlimit, sys.setrecursionlimit

    def getrecursionlimit() -> int:
        return get_limit() - _OWN_FRAMES

    def setrecursionlimit(limit: int, /) -> None:
        set_limit(limit)
        set_limit(min(limit + _OWN_FRAMES, _LARGEST_RECURSION_LIMIT))

    setrecursionlimit(get_limit())
    sys.getrecursionlimit, sys.setrecursionlimit = getrecursionlimit, setrecursionlimit


def _write(path: str, content: bytes) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
    written = os.write(file, content)
    os.close(file)
    if written < len(content):
        raise OSError("The files of this execution are larger than the sandbox's disk.")


class Program:
    def __init__(self, job: memoryview, proof: memoryview) -> None:
        self._source, stdin, self._check, self._secret, files = marshal.loads(job)
        self._proof = proof
        # A real file, as in `python main.py < input`: programs ask for its size, seek in it and map it.
        _write(MAIN, stdin)
        os.close(0)
        os.set_inheritable(os.open(MAIN, os.O_RDONLY), True)
        os.unlink(MAIN)
        _write(MAIN, self._source)
        for name, content in files:
            _write(name, content)
        raw = io.FileIO(0, closefd=False)
        raw.name = "<stdin>"
        text = io.TextIOWrapper(io.BufferedReader(raw), "utf-8", "surrogateescape", "\n")
        sys.argv = ["main.py", *(name for name, _ in files)]
        vars(text).update(mode="r")
        vars(sys).update(stdin=text, __stdin__=text, orig_argv=["python3", *sys.argv])
        # From here on, the collector sees only the program's own objects.
        gc.freeze()

    def run(self) -> NoReturn:
        namespace = _new_module("__main__" if self._check is None else "main")
        try:
            # Compiled first, since the program could replace `compile`.
            check = None if self._check is None else compile(self._check, _CHECK, "exec")
            # Unlike exec(), a plain call costs the same one level of recursion in every Python.
            FunctionType(compile(self._source, MAIN, "exec"), namespace)()
            if check is not None:
                FunctionType(check, namespace)()
                self._proof[:] = self._secret
        except SystemExit as leaving:
            if leaving.code is None or (isinstance(leaving.code, int) and leaving.code == 0):
                _leave(0)
            raise
        except Exception as error:
            failure = error
        else:
            _leave(0)
        if self._check is not None:
            # Only now that it has failed, so that the traceback can quote the line.
            with suppress(OSError):
                _write(_CHECK, self._check)
        trace = failure.__traceback__.tb_next if failure.__traceback__ else None
        sys.excepthook(type(failure), failure.with_traceback(trace), trace)
        _leave(1)


def _new_module(name: str) -> dict[str, object]:
    sys.modules["__main__"] = ModuleType("__main__")
    namespace = vars(sys.modules.setdefault(name, ModuleType(name)))
    namespace.update(
        __loader__=SourceFileLoader(name, MAIN),
        __annotations__={},
        __builtins__=builtins,
        __file__=MAIN,
        __cached__=None,
    )
    return namespace


def _leave(code: int) -> NoReturn:
    """Shutting Python down takes longer than most programs do. It is skipped where no one could tell."""
    with suppress(Exception):
        if (
            sys.modules.keys().isdisjoint(_NEED_SHUTDOWN)
            and (sys.stdout, sys.stderr) == (sys.__stdout__, sys.__stderr__)
            and not any(hasattr(kind, "__del__") for kind in set(map(type, gc.get_objects())))
        ):
            sys.stdout.flush()
            sys.stderr.flush()
            _exit(code)
    raise SystemExit(code)
