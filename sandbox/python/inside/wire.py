"""The messages between a worker and the supervisor. Each header is followed by the bytes that it counts."""

from struct import Struct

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


def longest_wait(timeout_seconds: int) -> int:
    """However busy the machine, a program is stopped after this many seconds."""
    return 4 * timeout_seconds + 10
