"""The worker's end of one container, whichever backend made it."""

import asyncio
import marshal
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING

from runstone.sandbox.packages.wheel import Wheels
from runstone.sandbox.python.inside import wire
from runstone.sandbox.python.profile import (
    STDERR_TAIL_BYTES,
    Backend,
    Execution,
    ExecutionStatus,
    Outcome,
    SandboxFailure,
)

if TYPE_CHECKING:
    from runstone.sandbox.packages.target import Target

# In the order in which they import each other.
_CHECKING = (
    *("mirror_type", "forms", "common_types", "sharing", "loans", "containment", "mirrors", "packing"),
    *("surroundings", "actions", "link", "testing", "names", "sides"),
)
_INSIDE = (
    *("wire", "receiving", "seccomp", "signals", "confinement", "allowances", "scratch", "memory", "watch"),
    *(f"checking.{name}" for name in _CHECKING),
    "program",
)
_FOR_PACKAGES = ("checking.arrays", "checking.tables", "package_folder", "packages")
_PATIENCE_SECONDS = 60
_BOOT = f"""
import marshal, select, sys
if not select.select([0], [], [], {_PATIENCE_SECONDS})[0]:
    sys.exit("No worker attached.")
modules, limits = marshal.loads(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))
while modules:
    name, is_compiled, code = modules.pop(0)
    module = sys.modules[name] = type(sys)(name)
    exec(marshal.loads(code) if is_compiled else compile(code, name, "exec"), vars(module))
supervisor = module.Supervisor(*limits)
supervisor.serve().run()
"""
COMMAND = ("python3", "-c", _BOOT)
HOSTNAME = "sandbox"
ENVIRONMENT = {"HOME": "/tmp", "USER": "sandbox", "LANG": "C.UTF-8", "PYTHONHASHSEED": "0"}
# To give each program a user of its own, and to kill it afterwards.
CAPABILITIES = ("SETUID", "SETGID", "KILL")
# A format that every Python 3 reads, since an operator's image may hold another version than ours.
_MARSHAL_VERSION = 2


@cache
def _module(short_name: str, compiled: bool) -> tuple[str, bool, bytes]:
    """Compiling would be half of a supervisor's start, so one that runs our own Python is sent bytecode."""
    name = f"runstone.sandbox.python.inside.{short_name}"
    loader = SourceFileLoader(name, str(Path(wire.__file__).parent / f"{short_name.replace('.', '/')}.py"))
    if compiled and (code := loader.get_code(name)):
        return name, True, marshal.dumps(_filed_under(name, code))
    return name, False, loader.get_data(loader.path)


def _filed_under(name: str, code: CodeType) -> CodeType:
    """Tracebacks know our frames by this name, and the worker's paths are not for programs to see."""
    constants = tuple(_filed_under(name, it) if type(it) is CodeType else it for it in code.co_consts)
    return code.replace(co_filename=name, co_consts=constants)


def _request(execution: Execution, secret: bytes) -> list[bytes]:
    """A check that runs apart, and its secret, are in a job that the program's process never holds."""
    classes: tuple[str, ...] = ()
    shared, check_job = (execution.check, secret), b""
    if execution.check is not None and execution.verifier != "1" and (apart := execution.apart):
        check_job = marshal.dumps((execution.check, apart.helpers, apart.asked_for, secret), _MARSHAL_VERSION)
        shared, classes = (None, b""), apart.helper_classes
    sizes = [(name, len(content)) for name, content in execution.files]
    job = marshal.dumps((execution.source, *shared, classes, len(execution.stdin), sizes), _MARSHAL_VERSION)
    limits = (int(execution.verifier), execution.timeout_seconds, execution.max_io_bytes)
    header = wire.REQUEST.pack(*limits, execution.check is not None, len(check_job), len(job))
    return [header, check_job, job, execution.stdin, *(content for _, content in execution.files)]


def _in_chunks(parts: list[bytes]) -> Iterator[bytes]:
    if sum(map(len, parts)) <= wire.CHUNK_BYTES:
        yield b"".join(parts)
        return
    for part in parts:
        yield from (part[at : at + wire.CHUNK_BYTES] for at in range(0, len(part), wire.CHUNK_BYTES))


class Container(ABC):
    """Runs one execution at a time. After any exception, or once not `usable`, it must be destroyed."""

    def __init__(self, *, has_own_python: bool) -> None:
        self._has_own_python = has_own_python
        self.python_version = ""
        # Whether its image holds packages, and whether the supervisor imports the slow ones ahead.
        self.has_packages = self.preloads = False
        self._replies = asyncio.StreamReader()
        self._reusable = True

    @abstractmethod
    async def start(self) -> None:
        """Ends with `_greet`."""

    @abstractmethod
    async def destroy(self) -> None:
        """Works at any point after `start` has returned or raised."""

    @abstractmethod
    async def _send(self, data: bytes) -> None: ...

    @abstractmethod
    async def _last_words(self) -> bytes:
        """The stderr of a supervisor that has ended."""

    @property
    def usable(self) -> bool:
        return self._reusable and not self._replies.at_eof()

    async def run(self, execution: Execution) -> Outcome:
        secret = secrets.token_bytes(wire.SECRET_BYTES)
        self._reusable = False
        try:
            async with asyncio.timeout(wire.longest_wait(execution.timeout_seconds) + _PATIENCE_SECONDS):
                for chunk in _in_chunks(_request(execution, secret)):
                    await self._send(chunk)
                header = wire.REPLY.unpack(await self._receive(wire.REPLY.size))
                ending, reusable, exit_code, duration_ms, stdout_size, stderr_size = header
                if stdout_size > execution.max_io_bytes + 1 or stderr_size > STDERR_TAIL_BYTES:
                    raise SandboxFailure("The container's reply is malformed.")
                proof = await self._receive(wire.SECRET_BYTES)
                stdout = (await self._receive(stdout_size))[: execution.max_io_bytes]
                stderr = await self._receive(stderr_size)
        except TimeoutError:
            raise SandboxFailure("The container stopped answering.") from None
        self._reusable = reusable
        status: ExecutionStatus = "completed" if exit_code == 0 else "runtime_error"
        if ending in (wire.TIMED_OUT, wire.WROTE_TOO_MUCH):
            status, exit_code = "timeout" if ending == wire.TIMED_OUT else "output_limit", None
        return Outcome(
            status, stdout, stderr, exit_code, duration_ms, proof == secret, ending == wire.OUT_OF_MEMORY
        )

    async def _greet(self, processes: int, memory_bytes: int | None = None) -> None:
        """`memory_bytes` is for the supervisor to enforce, where the backend does not."""
        limits = (STDERR_TAIL_BYTES, processes, memory_bytes, self.has_packages, self.preloads)
        names = (*_INSIDE, *(_FOR_PACKAGES if self.has_packages else ()), "supervisor")
        modules = [_module(name, self._has_own_python) for name in names]
        start = marshal.dumps((modules, limits), _MARSHAL_VERSION)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._send(b"%d\n%b" % (len(start), start))
                version = wire.GREETING.unpack(await self._receive(wire.GREETING.size))
        except TimeoutError:
            raise SandboxFailure("The container's supervisor did not start in time.") from None
        self.python_version = ".".join(map(str, version))

    async def _receive(self, size: int) -> bytes:
        try:
            return await self._replies.readexactly(size)
        except (asyncio.IncompleteReadError, OSError):
            said = (await self._last_words()).decode(errors="replace").strip()
            raise SandboxFailure(f"The container ended unexpectedly. {said[-500:]}".strip()) from None


class Host(ABC):
    """Where containers are made."""

    backend: Backend
    image_digest: str
    description: str
    # What to try when containers do not start.
    advice: str
    # Whether its image was made from the Python that runs Runstone.
    has_own_python = True

    @abstractmethod
    def container(self) -> Container:
        """A new container, not yet started."""

    @abstractmethod
    async def with_packages(self, wheels: Wheels, target: "Target") -> "Host":
        """The same, with those wheels in its image. Raises PackagesUnavailable."""

    async def answers(self) -> bool:
        return True
