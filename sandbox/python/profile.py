"""What every backend promises: the limits, what goes into an execution and what comes out."""

from typing import Literal

from msgspec import Struct

MAX_SOURCE_BYTES = 200_000
# Unless a blueprint sets `max_io_bytes`.
MAX_INPUT_BYTES = MAX_STDOUT_BYTES = 200_000
LARGEST_IO_BYTES = 32 * 2**20
STDERR_TAIL_BYTES = 16_000

ExecutionStatus = Literal["completed", "runtime_error", "timeout", "output_limit"]
Verifier = Literal["1", "2"]
Backend = Literal["docker", "bubblewrap"]


class Runtime(Struct, frozen=True, forbid_unknown_fields=True):
    """Everything about a sandbox that can change a program's result."""

    backend: Backend
    image_digest: str
    python_version: str
    memory_mb: int
    processes: int
    disk_mb: int
    hash_seed: int = 0
    container_per_execution: bool = False
    oci_runtime: str | None = None


class Apart(Struct, frozen=True):
    """What a check needs to run in a process of its own, where Python's names are Python's."""

    # The prompt's finished code, which the check runs for itself, and the classes that it defines.
    helpers: bytes = b""
    helper_classes: tuple[str, ...] = ()
    # Names that mean the program's, even if a builtin, a module or a helper has them too.
    asked_for: tuple[str, ...] = ()


class Execution(Struct, frozen=True):
    """One run of one program. `files` are put beside it and named, in order, as its arguments.

    A `check` shares the program's process where `apart` is None, and always under verifier 1.
    """

    source: bytes
    stdin: bytes
    timeout_seconds: int
    check: bytes | None = None
    files: tuple[tuple[str, bytes], ...] = ()
    apart: Apart | None = Apart()
    max_io_bytes: int = MAX_INPUT_BYTES
    verifier: Verifier = "2"


class Outcome(Struct, frozen=True):
    """`exit_code` is negative for a signal, and None where the sandbox stopped the program."""

    status: ExecutionStatus
    stdout: bytes
    stderr: bytes
    exit_code: int | None
    duration_ms: int
    check_reached_end: bool = False
    # Verifier 1 never says so.
    out_of_memory: bool = False


class SandboxUnavailable(Exception):
    """No working sandbox can be had here. The message says why, and how to mend it."""


class SandboxFailure(Exception):
    """The sandbox broke, as opposed to the program: there is no outcome to score."""
