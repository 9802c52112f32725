"""The messages between a worker and the supervisor. Each header is followed by the bytes that it counts."""

import marshal
import os
import select
from struct import Struct
from typing import Any

SECRET_BYTES = 16
CHUNK_BYTES = 2**20

# Sent once, when the supervisor is ready: the version of its Python.
GREETING = Struct("!3H")
# The verifier, the deadline in seconds, the limit of stdout, whether there is a check, and the sizes of two
# marshalled jobs. The job of a check that runs apart follows, then the program's, its input and its files.
REQUEST = Struct("!BII?II")
# How it ended, whether the container may be used again, exit code, milliseconds, size of stdout, size of
# stderr. The proof (SECRET_BYTES), stdout and stderr follow.
REPLY = Struct("!B?iIII")

EXITED, TIMED_OUT, WROTE_TOO_MUCH, OUT_OF_MEMORY = range(4)

# Ends a container whose worker vanished without hanging up, as behind a broken network.
_ABANDONED_MS = 600_000
_worker = select.poll()
_worker.register(0, select.POLLIN)


def longest_wait(timeout_seconds: int) -> int:
    """However busy the machine, a program is stopped after this many seconds."""
    return 4 * timeout_seconds + 10


def receive_some(most: int) -> bytes:
    """No more than so many bytes from the worker: the next ones are another process's to read."""
    if not (_worker.poll(_ABANDONED_MS) and (chunk := os.read(0, min(most, CHUNK_BYTES)))):
        os._exit(0)
    return chunk


def receive(size: int) -> bytes:
    chunks = []
    while size:
        chunks.append(chunk := receive_some(size))
        size -= len(chunk)
    return b"".join(chunks)


def receive_job(size: int) -> Any:
    return marshal.loads(receive(size))
