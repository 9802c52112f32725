"""What every backend promises: the limits, what goes into an execution and what comes out."""

from typing import Literal

from msgspec import Struct

MAX_SOURCE_BYTES = 200_000
MAX_INPUT_BYTES = 200_000
MAX_STDOUT_BYTES = 200_000
STDERR_TAIL_BYTES = 16_000

Status = Literal["completed", "runtime_error", "timeout", "output_limit"]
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


class Execution(Struct, frozen=True):
    """One run of one program. `files` are put beside it and named, in order, as its arguments."""

    source: bytes
    stdin: bytes
    timeout_seconds: int
    check: bytes | None = None
    files: tuple[tuple[str, bytes], ...] = ()


class Outcome(Struct, frozen=True):
    """`exit_code` is negative for a signal, and None where the sandbox stopped the program."""

    status: Status
    stdout: bytes
    stderr: bytes
    exit_code: int | None
    duration_ms: int
    check_reached_end: bool = False


class SandboxUnavailable(Exception):
    """No working sandbox can be had here. The message says why, and how to mend it."""


class SandboxFailure(Exception):
    """The sandbox broke, as opposed to the program: there is no outcome to score."""
