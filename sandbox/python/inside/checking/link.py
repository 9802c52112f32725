"""One end of the pipes between a check and its program. Each serves the other while it waits."""

import _signal as signal  # type: ignore[import-not-found]
import os
import sys
from _thread import RLock
from collections.abc import Callable
from contextlib import suppress
from json import JSONDecoder, encoder
from typing import Any, NoReturn

from runstone.sandbox.python.inside.checking.actions import OF_THE_CHECK, OF_THE_PROGRAM
from runstone.sandbox.python.inside.checking.packing import Packer, flat_tuple
from runstone.sandbox.python.inside.checking.sharing import Copy
from runstone.sandbox.python.inside.scratch import MAIN

# Has unittest leave this module's frames out of its reports.
__unittest = True

_RETURNED, _RAISED = "returned", "raised"
_SIZE_BYTES = 4
_PIPE_BYTES = 2**16
_FRAMES_SHOWN = 30
# What `JSONEncoder.encode` would build anew for every message.
_encode = vars(encoder)["c_make_encoder"](
    None, None, encoder.encode_basestring, None, ":", ",", False, False, True
)
_decode = JSONDecoder(object_hook=flat_tuple).raw_decode


class Link:
    """`guarded` is the check's end, which trusts nothing that it reads."""

    def __init__(self, *, guarded: bool) -> None:
        self.guarded = guarded
        self._actions = OF_THE_CHECK if guarded else OF_THE_PROGRAM
        self._turn = RLock()
        self.packer = Packer(self, guarded=guarded)
        self.differences: set[int] = set()
        self.under_test: set[type] = set()
        self.last_listed: tuple[Any, tuple[Any, ...]] | None = None
        self.surroundings: Callable[[], tuple[Any, ...]] = tuple
        self.expects_stop = not guarded
        # By an exception's id: the lines of the program that it passed through.
        self.frames: dict[int, Any] = {}

    def attach(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._streams = sys.stdout, sys.stderr
        os.register_at_fork(after_in_child=self.packer.forked)

    def forget(self, mirror: Any) -> None:
        self.differences.discard(id(mirror))
        self.packer.loans.give_back(mirror)

    def ask(self, action: str, *arguments: Any) -> Any:
        self.last_listed = None
        is_next = action == "special" and arguments[1] == "__next__"
        if action in ("call", "special", "await") and (changes := self.surroundings()):
            action, arguments = "with", (changes, action, *arguments)
        with self._turn:
            crossed: list[Copy] = []
            self._send(action, list(arguments), [], crossed)
            kind, values = self._serve_until_answered(crossed)
            self.packer.copies.release(crossed)
        if kind == _RETURNED:
            return values[0]
        self.frames[id(values[0])] = values[1]
        if isinstance(values[0], StopIteration) and not (self.expects_stop or is_next):
            # It would quietly end a `map` over the test's inputs.
            raise RuntimeError("The program raised StopIteration.") from values[0]
        raise values[0]

    def offer(self, value: Any) -> None:
        """The program's first words, which no one asked for."""
        self._turn.acquire()
        self._send(_RETURNED, [value], [], [])

    def take_offer(self) -> Any:
        return self._serve_until_answered([])[1][0]

    def serve(self) -> NoReturn:
        """Gives up its turn while it acts, so that the program's threads can call back."""
        while True:
            crossed: list[Copy] = []
            action, arguments = self._receive(crossed)
            self._turn.release()
            answer = self._act(action, arguments)
            self._turn.acquire()
            self._answer(*answer, crossed)

    def _serve_until_answered(self, of_the_call: list[Copy]) -> tuple[str, list[Any]]:
        while True:
            crossed: list[Copy] = []
            kind, values = self._receive(crossed)
            if kind in (_RETURNED, _RAISED):
                of_the_call += crossed
                return kind, values
            self._answer(*self._act(kind, values), crossed)

    def _act(self, action: str, arguments: list[Any]) -> tuple[str, list[Any]]:
        try:
            if self.guarded and not self.packer.loans.is_lent(arguments[0]):
                raise TypeError("The program can use only what the check has given it.")
            return _RETURNED, [self._actions[action](*arguments)]
        except BaseException as error:
            lines = lines_of_the_program(error)
            # It stays lent, and is not to keep the program's frames alive.
            return _RAISED, [error if self.guarded else error.with_traceback(None), lines]

    def _answer(self, kind: str, values: list[Any], crossed: list[Copy]) -> None:
        try:
            self._send(kind, values, crossed[:], crossed)
        except Exception as error:
            self._send(_RAISED, [TypeError(f"The result cannot be passed on: {error}"), ()], [], crossed)
        self.packer.copies.release(crossed)

    def _send(self, kind: str, values: list[Any], watched: list[Copy], crossed: list[Copy]) -> None:
        packed = self.packer.pack([*values, *self.packer.copies.changed(watched)], crossed)
        body = "".join(_encode([kind, len(values), packed], 0)).encode("utf-8", "surrogatepass")
        for stream in self._streams:
            # Both sides write to the same two pipes, and their lines are to stay in order.
            try:
                stream.flush()
            except ValueError:
                continue
        rest = memoryview(len(body).to_bytes(_SIZE_BYTES) + body)
        try:
            while rest:
                rest = rest[os.write(self._outgoing, rest) :]
        except BrokenPipeError:
            _wait_for_the_end()

    def _receive(self, crossed: list[Copy]) -> tuple[str, list[Any]]:
        try:
            body = self._read(int.from_bytes(self._read(_SIZE_BYTES)))
            kind, count, packed = _decode(body.decode("utf-8", "surrogatepass"))[0]
            values = self.packer.unpack(packed, crossed)[:count]
            if kind == _RAISED and not (isinstance(values[0], BaseException) and len(values) == 2):
                raise TypeError("it raised something that is no exception")
            return str(kind), [values[0], *values[1:]]
        except BaseException as error:
            # Not raised, since a check that expects an exception would take it for the program's.
            os.write(2, f"A value could not pass between the program and the check: {error!r}\n".encode())
            os._exit(1)

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            data += os.read(self._incoming, min(size - len(data), _PIPE_BYTES)) or _wait_for_the_end()
        return data


def _wait_for_the_end() -> NoReturn:
    """The other side is ending, and the supervisor is to report its exit code, not this one's."""
    while True:
        with suppress(BaseException):
            signal.pause()


def lines_of_the_program(error: BaseException) -> tuple[tuple[int, str], ...]:
    lines, trace = [], error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == MAIN:
            lines.append((trace.tb_lineno, trace.tb_frame.f_code.co_name))
        trace = trace.tb_next
    return tuple(lines[-_FRAMES_SHOWN:])
