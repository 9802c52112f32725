"""What the check's process does, and what the program's does once it is loaded."""

import ast
import os
import sys
from contextlib import suppress
from importlib import import_module
from mmap import mmap
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from runstone.sandbox.python.inside.checking.link import Link, lines_of_the_program
from runstone.sandbox.python.inside.checking.names import Names
from runstone.sandbox.python.inside.checking.surroundings import Surroundings
from runstone.sandbox.python.inside.checking.testing import Tests
from runstone.sandbox.python.inside.receiving import receive_job
from runstone.sandbox.python.inside.scratch import CHECK, HOME, MAIN

# Python adapts a function's code after a few calls, by writing to it.
_REHEARSALS = 10
_LOOKS_AT_ITS_NAMES = (b"globals(", b"locals(", b"vars()", b"dir()", b"__main__ import", b"__name__]")


class Served:
    """The program's side."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def wait_for_the_check(self, incoming: int, outgoing: int) -> "Served":
        """Until it has read its job, which comes first, and is closed to the program."""
        self._link.attach(incoming, outgoing)
        if not os.read(incoming, 1):
            raise OSError("The check ended before it began.")
        return self

    def serve(self, module: ModuleType, prompt_types: tuple[str, ...]) -> NoReturn:
        members = vars(module)
        kinds = {name: members.get(name) for name in prompt_types}
        self._link.packer.prompt_types = {
            name: kind for name, kind in kinds.items() if isinstance(kind, type)
        }
        functions = tuple((name, value) for name, value in members.items() if type(value) is FunctionType)
        aliases = tuple(
            (name, value.__name__) for name, value in members.items() if type(value) is ModuleType
        )
        self._link.offer((_Globals(members), functions, aliases))
        self._link.serve()


class _Globals:
    def __init__(self, members: dict[str, Any]) -> None:
        self.__dict__ = members


class Check:
    def __init__(self, link: Link) -> None:
        self._link, self._names = link, Names(link)
        self._main = self._names.module()

    def receive(self, size: int, proof: mmap, incoming: int, outgoing: int) -> "Check":
        self._source, self._helpers, self._asked_for, self._secret = receive_job(size)
        os.dup2(empty := os.open(os.devnull, os.O_RDONLY), 0)
        os.close(empty)
        self._link.attach(incoming, outgoing)
        self._outgoing, self._proof = outgoing, proof
        return self

    def run(self) -> NoReturn:
        # No sooner: the supervisor waits for this fork to be ready, and a program may be able to stop it.
        os.write(self._outgoing, b"!")
        # The program can write there, and must not supply the check's modules.
        sys.path.remove(HOME)
        sys.argv = ["check.py"]
        link, streams, code = self._link, (sys.stdout, sys.stderr), 1
        try:
            self._check(link)
            self._proof[:], code = self._secret, 0
        except SystemExit as leaving:
            code = leaving.code if type(leaving.code) is int else int(leaving.code is not None)
            if isinstance(leaving.code, str):
                streams[1].write(f"{leaving.code}\n")
        except BaseException as failure:
            streams[1].write(_report(failure, link.frames.get(id(failure), ())))
        finally:
            for stream in streams:
                with suppress(Exception):
                    stream.flush()
            os._exit(code & 255)

    def _check(self, link: Link) -> None:
        tests = Tests(self._source, compile(self._source, CHECK, "exec"))
        names = self._names
        sys.modules["main"], sys.modules["__main__"] = self._main, ModuleType("__main__")
        names.begin(self._source, self._asked_for)
        if self._helpers:
            names.take_from_prompt(self._helpers)
        link.surroundings = Surroundings(self._source)
        link.expects_stop = b"StopIteration" in self._source + self._helpers
        namespace = vars(sys.modules["__main__"])
        namespace.update(__builtins__=names, __file__=CHECK, __loader__=_Source(self._source))
        if any(words in self._source for words in _LOOKS_AT_ITS_NAMES):
            namespace.update(names.of_the_program())
        tests.run(namespace, lambda: names.used_program, lambda error: id(error) in link.frames)


def prepare_sides() -> tuple[Served, Check]:
    """Once, in the supervisor: what a fork builds for itself costs it a page fault every few objects."""
    program, check = Link(guarded=False), Link(guarded=True)
    for _ in range(_REHEARSALS):
        check.packer.unpack(program.packer.pack([FunctionType, _Globals, (("", 0),)], []), [])
    return Served(program), Check(check)


def check_in_process(source: bytes, code: CodeType, module: ModuleType) -> None:
    """In the program's own namespace, which becomes the main module."""
    tests, namespace = Tests(source, code), vars(module)
    of_the_program = {name for name, value in namespace.items() if type(value) is not ModuleType} - {
        "__name__"
    }
    namespace["__name__"], sys.modules["__main__"] = "__main__", module

    def used_program() -> bool:
        named = (node.id for node in tests.top_level() if isinstance(node, ast.Name))
        return any(name in of_the_program or type(namespace.get(name)) is FunctionType for name in named)

    tests.run(namespace, used_program, lambda leaving: bool(lines_of_the_program(leaving)))


class _Source:
    """Lets tracebacks quote a check that is on no disk."""

    def __init__(self, source: bytes) -> None:
        self._source = source

    def get_source(self, name: str) -> str:
        return self._source.decode(errors="replace")


def _report(failure: BaseException, lines: Any) -> str:
    traceback = import_module("traceback")
    report = traceback.TracebackException.from_exception(failure)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith("runstone.")]
    report.stack += [traceback.FrameSummary(MAIN, line, name) for line, name in lines]
    return "".join(report.format())
