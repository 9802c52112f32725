"""The sandbox's limits as evaluator 1 knew them."""

MAX_SOURCE_BYTES = 200_000
MAX_STDOUT_BYTES = 200_000
STDERR_TAIL_BYTES = 16_000
