"""The messages between a worker and the supervisor. Each header is followed by the bytes that it counts."""

import marshal
import os
import select
from collections.abc import Iterator
from struct import Struct
from typing import Any

SECRET_BYTES = 16
CHUNK_BYTES = 2**20

# Sent once, when the supervisor is ready: the version of its Python.
GREETING = Struct("!3H")
# The verifier, the deadline in seconds, the limit of stdout, and the sizes of two marshalled jobs. The
# program's job follows, then its input and its files, and then the job of a check that runs apart.
REQUEST = Struct("!BIIII")
# How it ended, whether the container may be used again, exit code, milliseconds, size of stdout, size of
# stderr. The proof (SECRET_BYTES), stdout and stderr follow.
REPLY = Struct("!B?iIII")

EXITED, TIMED_OUT, WROTE_TOO_MUCH, OUT_OF_MEMORY = range(4)

# Ends a container whose worker vanished without hanging up, as behind a broken network.
_ABANDONED_SECONDS = 600


def longest_wait(timeout_seconds: int) -> int:
    """However busy the machine, a program is stopped after this many seconds."""
    return 4 * timeout_seconds + 10


def chunks(size: int) -> Iterator[bytes]:
    """So many bytes from the worker, and no more: the next ones are another process's to read."""
    while size:
        if not select.select([0], [], [], _ABANDONED_SECONDS)[0]:
            os._exit(0)
        if not (chunk := os.read(0, min(size, CHUNK_BYTES))):
            os._exit(0)
        size -= len(chunk)
        yield chunk


def receive_job(size: int) -> Any:
    return marshal.loads(b"".join(chunks(size)))
