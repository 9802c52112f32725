"""Keeps slow judging off the event loop: a long reply, an owner's pattern, symbolic algebra.

Such work goes to a side process, where its limit is CPU time, so load cannot change a verdict. Each
challenge has one at a time, so its slow steps wait for each other and for nobody else's.
"""

import asyncio
import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from runstone.engine.judging.candidate import InvalidJudgment
from runstone.engine.judging.side_process import CPU_SECONDS, LENGTH, MEMORY_BYTES, TooSlowHere

LOOP_CHARACTERS = 30_000
_IDLE_PROCESSES = 2

T = TypeVar("T")

_lanes: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], asyncio.Lock] = WeakValueDictionary()
_idle: list["_SideProcess"] = []


async def here_or_aside(lane: str, characters: int, function: Callable[..., T], *arguments: object) -> T:
    """Calls a pure function in place, unless its text is long or it calls `require_side_process`."""
    if characters <= LOOP_CHARACTERS:
        try:
            return function(*arguments)
        except TooSlowHere:
            pass
    return await aside(lane, function, *arguments)


async def aside(lane: str, function: Callable[..., T], *arguments: object) -> T:
    """Calls a pure function in a side process. Raises what it raises, or InvalidJudgment past a limit."""
    async with _lanes.setdefault((asyncio.get_running_loop(), lane), asyncio.Lock()):
        process = _take_process()
        is_reusable = False
        try:
            result, error, is_reusable = await process.ask(pickle.dumps((function, arguments)))
        finally:
            if is_reusable and len(_idle) < _IDLE_PROCESSES:
                _idle.append(process)
            else:
                process.end()
    if isinstance(error, MemoryError):
        raise InvalidJudgment(f"Judging this answer needs over {MEMORY_BYTES // 2**20:,} MB of memory.")
    if error:
        raise error
    return cast(T, result)


def _take_process() -> "_SideProcess":
    while _idle:
        if (process := _idle.pop()).is_alive():
            return process
        process.end()
    return _SideProcess()


@atexit.register
def _end_idle_processes() -> None:
    while _idle:
        _idle.pop().end()


class _SideProcess:
    """It runs only Runstone's own code, so pickle is safe both ways. It ends when its socket closes."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {TooSlowHere.__module__} import serve; serve()"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env={**os.environ, "PYTHONHASHSEED": "0"},
                start_new_session=True,
            )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def ask(self, request: bytes) -> Any:
        try:
            for data in (LENGTH.pack(len(request)), request):
                await asyncio.get_running_loop().sock_sendall(self._socket, data)
            return pickle.loads(await self._receive(*LENGTH.unpack(await self._receive(LENGTH.size))))
        except (EOFError, ConnectionError):
            code = self.end()
        if code == -signal.SIGPROF:
            raise InvalidJudgment(f"Judging this answer did not finish within {CPU_SECONDS} s of CPU time.")
        raise InvalidJudgment(f"The process that was judging this answer ended with exit code {code}.")

    async def _receive(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (more := await asyncio.get_running_loop().sock_recv(self._socket, size - len(data))):
                raise EOFError
            data += more
        return data

    def end(self) -> int:
        self._socket.close()
        self._process.kill()
        return self._process.wait()
