"""The tokens that a budget holds for a call before it is sent, and is charged afterwards."""

from runstone.engine.domain.generation import GenerationSettings, Reply
from runstone.engine.domain.transcript import HarnessRequest
from runstone.engine.providers.adapters.reader import CHARACTERS_PER_TOKEN, Tokens

# For a call that sets no limit on its reply.
USUAL_OUTPUT_TOKENS = 16_000

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")


def expected_tokens(request: HarnessRequest, size: int, settings: GenerationSettings) -> Tokens:
    config = request.fields.get("generationConfig")
    fields = request.fields | (config if isinstance(config, dict) else {})

    def given(*names: str) -> list[int]:
        return [min(fields[n], 2**31) for n in names if isinstance(fields.get(n), int) and fields[n] > 0]

    limit = settings.max_tokens or max(given(*_LIMITS), default=USUAL_OUTPUT_TOKENS)
    return Tokens(size // CHARACTERS_PER_TOKEN, limit * max(given("n", "candidateCount"), default=1))


def counted_tokens(reply: Reply, status: int, expected: Tokens) -> Tokens:
    """The provider's counts, or else an estimate. A request that it refused is free."""
    was_refused = 400 <= status < 500 and not (reply.text or reply.reasoning or reply.tool_calls)
    return Tokens.charged_for(reply, 0 if was_refused else (expected.input or 0) * CHARACTERS_PER_TOKEN)
