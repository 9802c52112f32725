"""What a request may hold. Anything else could name another model, or carry a private case out."""

import re
from typing import NamedTuple

from runstone.engine.gateway.proxy.protocols import RESPONSES, Route


class Allowed(NamedTuple):
    fields: frozenset[str]
    # The `type` of every message part and tool, or in Gemini, which has none, each of their keys.
    kinds: re.Pattern[str]
    # Keys that hold the harness's own data, such as a schema, in which a provider acts on nothing.
    opaque: frozenset[str]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _any_of(text: str) -> re.Pattern[str]:
    return re.compile("|".join(text.split()))


# These label a call in the account's dashboard, keep it there, or change its price. None changes a reply.
DROPPED = _words(
    """model store user metadata labels safety_identifier client_metadata service_tier serviceTier
    prompt_cache_key prompt_cache_retention prompt_cache_options"""
)
# What providers keep between calls, where it is open to every trial.
KEPT_BY_PROVIDER = _words(
    "previous_response_id conversation prompt container cachedContent thread background audio"
)
ANTHROPIC_BETAS = re.compile(
    r"(claude-code|computer-use|context-management|model-context-window-exceeded|interleaved-thinking|effort"
    r"|fine-grained-tool-streaming|prompt-caching|structured-outputs|token-efficient-tools|token-counting"
    r"|output-128k|output-300k|pdfs|task-budgets|thinking-token-count)-[\d-]{8,10}"
)

_CHAT = Allowed(
    _words(
        """messages stream stream_options tools tool_choice parallel_tool_calls functions function_call
        response_format prediction n temperature top_p max_tokens max_completion_tokens seed stop
        frequency_penalty presence_penalty logit_bias logprobs top_logprobs reasoning_effort verbosity
        top_k min_p repetition_penalty reasoning thinking cache_control chat_template_kwargs"""
    ),
    _any_of("text refusal image_url input_audio file thinking function custom allowed_tools ephemeral"),
    _words(
        """parameters arguments parsed parsed_arguments format annotations reasoning_details thinking_blocks
        provider_specific_fields"""
    ),
)
_RESPONSES = Allowed(
    _words(
        """input instructions stream stream_options tools tool_choice parallel_tool_calls max_tool_calls text
        include reasoning temperature top_p top_logprobs max_output_tokens truncation context_management"""
    ),
    _any_of(
        """message input_text output_text refusal input_image input_file reasoning summary_text reasoning_text
        compaction (function|custom_tool|local_shell|shell|apply_patch|computer)_call(_output)? function
        custom namespace local_shell shell local apply_patch computer computer_use_preview
        computer_screenshot allowed_tools direct"""
    ),
    _words(
        "parameters parsed parsed_arguments output_schema format annotations action actions operation outcome"
    ),
)
_ANTHROPIC = Allowed(
    _words(
        """messages system stream tools tool_choice max_tokens temperature top_p top_k stop_sequences thinking
        output_config output_format cache_control context_management"""
    ),
    _any_of(
        r"""text image document base64 content search_result thinking redacted_thinking tool_use tool_result
        ephemeral direct custom (bash|text_editor|computer|memory)_\d+ auto any tool none"""
    ),
    _words("input input_schema input_examples citations"),
)
_GEMINI = Allowed(
    _words(
        """contents systemInstruction tools toolConfig generationConfig safetySettings continuationToken
        cacheControl"""
    ),
    _any_of(
        """role parts text thought thoughtSignature inlineData mimeType data displayName mediaResolution
        functionCall functionResponse id name args response functionDeclarations description behavior
        parameters parametersJsonSchema responseJsonSchema"""
    ),
    _words("args response parameters parametersJsonSchema responseJsonSchema mediaResolution"),
)
_BY_FAMILY = {"OpenAI": _CHAT, "Anthropic": _ANTHROPIC, "Gemini": _GEMINI}


def listed_for(route: Route) -> Allowed:
    return _RESPONSES if route is RESPONSES else _BY_FAMILY[route.family]
