"""Turning a fork of the supervisor into `python main.py`."""

# Importing pathlib would make every fork larger.
# ruff: noqa: PTH108

import builtins
import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from mmap import mmap
from os import _exit
from types import FunctionType, ModuleType
from typing import NoReturn

from runstone.sandbox.python.inside.checking.sides import Served, check_in_process
from runstone.sandbox.python.inside.receiving import receive_job, receive_some
from runstone.sandbox.python.inside.scratch import CHECK, HOME, MAIN

# The boot script and `Program.run` are on the stack below the program.
_OWN_FRAMES = 2
# And at most these, below a function that a check calls from its own process.
_SERVING_FRAMES = 8
_LARGEST_RECURSION_LIMIT = 2**31 - 1
# A program that imports one of these may have left work for the interpreter's shutdown.
_NEED_SHUTDOWN = ("atexit", "ctypes", "gc", "threading")
# Where packages import them for every program, these do that work instead.
SHUTDOWN_STEPS: dict[str, Callable[[], object]] = {}
_ONLY_OURS = ("runstone", "ast", "_ast", "json", "_json")
# Larger input and files are held in memory, so that they take none of the program's disk.
_LARGEST_ON_DISK = 1_000_000
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_LOADERS = {name: SourceFileLoader(name, MAIN) for name in ("__main__", "main")}


def prepare_interpreter(preload: Callable[[], None] | None) -> None:
    """Done once, so that every fork starts with it."""
    for name in list(sys.modules):
        if name.partition(".")[0] in (*_ONLY_OURS, *_NEED_SHUTDOWN):
            del sys.modules[name]
    if preload:
        # Only now, so that packages share with the program whichever of those modules they import.
        preload()
    os.chdir(HOME)
    sys.path[0] = HOME
    _discount_frames(_OWN_FRAMES)
    sys.argv, sys.orig_argv = ["main.py"], ["python3", "main.py"]
    stdin = _stdin_for_a_file()
    vars(sys).update(stdin=stdin, __stdin__=stdin)
    gc.collect()
    gc.freeze()


def _stdin_for_a_file() -> io.TextIOWrapper:
    """A stream learns when it is made that it can seek. Each fork then puts its own file beneath it."""
    worker, empty = os.dup(0), os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    raw = io.FileIO(0, closefd=False)
    raw.name = "<stdin>"
    text = io.TextIOWrapper(io.BufferedReader(raw), "utf-8", "surrogateescape", "\n")
    vars(text).update(mode="r")
    os.dup2(worker, 0)
    os.close(worker)
    os.close(empty)
    return text


def _discount_frames(frames: int) -> None:
    get_limit, set_limit = sys.getrecursionlimit, sys.setrecursionlimit

    def getrecursionlimit() -> int:
        return get_limit() - frames

    def setrecursionlimit(limit: int, /) -> None:
        set_limit(limit)
        set_limit(min(limit + frames, _LARGEST_RECURSION_LIMIT))

    setrecursionlimit(get_limit())
    sys.getrecursionlimit, sys.setrecursionlimit = getrecursionlimit, setrecursionlimit


def _put(file: int, content: bytes) -> None:
    if os.write(file, content) < len(content):
        raise OSError("The files of this execution are larger than the sandbox's disk.")


def _write(path: str, content: bytes) -> None:
    _put(file := os.open(path, _NEW_FILE, 0o644), content)
    os.close(file)


def _receive_file(path: str, size: int, verifier: int) -> None:
    is_on_disk = verifier == 1 or size <= _LARGEST_ON_DISK
    file = os.open(path, _NEW_FILE, 0o644) if is_on_disk else os.memfd_create("input")
    while size:
        _put(file, chunk := receive_some(size))
        size -= len(chunk)
    if is_on_disk:
        os.close(file)
    else:
        os.symlink(f"/proc/{os.getpid()}/fd/{file}", path)  # noqa: PTH211


class Program:
    """It is `served` to a check that runs apart. One that does not comes in the job, with a `proof`."""

    def __init__(self, size: int, verifier: int, proof: mmap | None, served: Served | None) -> None:
        self._source, self._check, self._secret, self._classes, input_size, files = receive_job(size)
        self._verifier, self._proof, self._served = verifier, proof, served
        # A real file, as in `python main.py < input`: programs ask for its size, seek in it and map it.
        _receive_file(MAIN, input_size, verifier)
        stdin = os.open(MAIN, os.O_RDONLY)
        os.unlink(MAIN)
        _write(MAIN, self._source)
        for name, file_size in files:
            _receive_file(name, file_size, verifier)
            sys.argv.append(name)
            sys.orig_argv.append(name)
        os.dup2(stdin, 0)
        os.close(stdin)
        # From here on, the collector sees only the program's own objects.
        gc.freeze()

    def run(self) -> NoReturn:
        module = _new_module("__main__" if self._check is None and not self._served else "main")
        namespace = module.__dict__
        try:
            # Compiled first, since the program could replace `compile`.
            check = None if self._check is None else compile(self._check, CHECK, "exec")
            # Unlike exec(), a plain call costs the same one level of recursion in every Python.
            FunctionType(compile(self._source, MAIN, "exec"), namespace)()
            if self._served:
                _discount_frames(_SERVING_FRAMES)
                self._served.serve(module, self._classes)
            if check is not None and self._proof is not None:
                if self._verifier == 1:
                    FunctionType(check, namespace)()
                else:
                    check_in_process(self._check, check, module)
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
                _write(CHECK, self._check)
        trace = failure.__traceback__.tb_next if failure.__traceback__ else None
        while trace and trace.tb_frame.f_code.co_filename.startswith("runstone."):
            trace = trace.tb_next
        sys.excepthook(type(failure), failure.with_traceback(trace), trace)
        _leave(1)


def _new_module(name: str) -> ModuleType:
    sys.modules["__main__"] = ModuleType("__main__")
    module = sys.modules.setdefault(name, ModuleType(name))
    module.__dict__.update(
        __loader__=_LOADERS[name], __annotations__={}, __builtins__=builtins, __file__=MAIN, __cached__=None
    )
    return module


def _leave(code: int) -> NoReturn:
    """Shutting Python down takes longer than most programs do. It is skipped where no one could tell."""
    try:
        for step in SHUTDOWN_STEPS.values():
            step()
        if not _needs_shutdown():
            sys.stdout.flush()
            sys.stderr.flush()
            _exit(code)
    except Exception:
        pass
    raise SystemExit(code)


def _needs_shutdown() -> bool:
    for name in _NEED_SHUTDOWN:
        if name in sys.modules and name not in SHUTDOWN_STEPS:
            return True
    for kind in set(map(type, gc.get_objects())):
        if hasattr(kind, "__del__"):
            return True
    return sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__
