"""Reading what the worker sends. The supervisor and its forks take turns at the one stream."""

import marshal
import os
import select
from typing import Any

from runstone.sandbox.python.inside.wire import CHUNK_BYTES

# Ends a container whose worker vanished without hanging up, as behind a broken network.
_ABANDONED_MS = 600_000
_worker = select.poll()
_worker.register(0, select.POLLIN)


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
