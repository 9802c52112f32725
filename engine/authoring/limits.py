"""How large a challenge may be."""

from runstone.engine.domain.episode.layout import MAX_STEPS

# Of the challenge as compact JSON, which is how it is sent to a server.
MAX_CHALLENGE_BYTES = 256_000_000
MAX_TEXT_BYTES = 4_000_000
MAX_IO_BYTES = 32 * 2**20
MAX_CASES = MAX_STEPS
