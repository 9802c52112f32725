"""The messages between a worker and the supervisor. Each header is followed by the bytes that it counts."""

from struct import Struct

SECRET_BYTES = 16

# Sent once, when the supervisor is ready: the version of its Python.
GREETING = Struct("!3H")
# The deadline in seconds, and the size of the job: a marshalled (source, stdin, check, secret, files).
REQUEST = Struct("!II")
# How it ended, whether the container may be used again, exit code, milliseconds, size of stdout, size of
# stderr. The proof (SECRET_BYTES), stdout and stderr follow.
REPLY = Struct("!B?iIII")

EXITED, TIMED_OUT, WROTE_TOO_MUCH = range(3)


def longest_wait(timeout_seconds: int) -> int:
    """However busy the machine, a program is stopped after this many seconds."""
    return 4 * timeout_seconds + 10
