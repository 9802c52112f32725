"""Calls, commands and verdicts as the attributes that OpenTelemetry's GenAI conventions name."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from runstone.api.services.exports.conversations import Conversation, arguments_of
from runstone.api.services.exports.spans import Attributes
from runstone.api.views.common import as_dollars
from runstone.api.views.episodes import Episode
from runstone.api.views.steps import Step
from runstone.api.views.trials import ToolUse, TranscriptTurn
from runstone.engine.domain.generation import Message, ToolCall
from runstone.engine.providers.settings import ProviderSettings

_WELL_KNOWN = {"openai": "openai", "anthropic": "anthropic", "google-ai": "gcp.gemini"}


def model_attributes(model: str, providers: Mapping[str, ProviderSettings]) -> Attributes:
    """A provider that the conventions have no name for keeps the operator's."""
    provider, _, name = model.partition(":")
    kind = providers[provider].type if provider in providers else provider
    return {"gen_ai.provider.name": _WELL_KNOWN.get(kind, provider), "gen_ai.request.model": name}


def chat_attributes(episode: Episode, conversation: Conversation, turn: TranscriptTurn) -> Attributes:
    """The input is what came since the last reply. Whole, it would grow as the square of the turns."""
    usage, settings, is_first = turn.usage, episode.settings, turn.turn == 1
    finish_reason = "tool_call" if turn.calls and usage.finish_reason == "stop" else usage.finish_reason
    results = [
        Message("tool", call.result, tool_call_id=call.id)
        for call in (() if is_first else conversation.turns[turn.turn - 2].calls)
        if call.result is not None
    ]
    sent = [{"role": message.role, "parts": _parts(message)} for message in (*results, *turn.sent)]
    parts = [{"type": "reasoning", "content": turn.reasoning}] if turn.reasoning else []
    parts += [*_parts(Message("assistant", turn.text or "")), *_call_parts(turn.calls)]
    reply = {"role": "assistant", "parts": parts, "finish_reason": finish_reason}
    system = [part for message in conversation.system for part in _parts(message)] if is_first else []
    tools = [{"type": "function", **msgspec.to_builtins(tool.function)} for tool in conversation.tools]
    return {
        "gen_ai.request.temperature": settings.temperature,
        "gen_ai.request.top_p": settings.top_p,
        "gen_ai.request.max_tokens": settings.max_tokens,
        "gen_ai.request.seed": settings.seed,
        "gen_ai.request.stop_sequences": settings.stop or None,
        "gen_ai.response.model": usage.answered_by,
        "gen_ai.response.finish_reasons": [finish_reason],
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens or None,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens or None,
        "gen_ai.system_instructions": _as_json(system),
        "gen_ai.tool.definitions": _as_json(tools) if is_first else None,
        "gen_ai.input.messages": _as_json(sent),
        "gen_ai.output.messages": None if turn.text is None else _as_json([reply]),
        "runstone.cost_usd": as_dollars(usage.cost_nanodollars),
    }


def tool_attributes(use: ToolUse) -> Attributes:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": use.name,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": use.id,
        "gen_ai.tool.call.arguments": use.arguments,
        "gen_ai.tool.call.result": use.result,
        "process.exit.code": use.exit_code,
    }


def verdict_attributes(episode: Episode, step: Step) -> Attributes:
    return {
        "gen_ai.evaluation.name": episode.judge,
        "gen_ai.evaluation.score.value": None if step.score is None else float(step.score),
        "gen_ai.evaluation.score.label": step.verdict,
        "gen_ai.evaluation.explanation": step.reason or None,
        "error.type": step.error and step.error.code,
        "runstone.step": step.step,
        "runstone.case_id": step.case_id,
    }


def _parts(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.content}]
    text = [{"type": "text", "content": message.content}] if message.content else []
    return text + _call_parts(message.tool_calls)


def _call_parts(calls: Sequence[ToolUse | ToolCall]) -> list[dict[str, Any]]:
    parsed = ((call, arguments_of(call)) for call in calls)
    return [
        {
            "type": "tool_call",
            "id": call.id,
            "name": call.name,
            "arguments": call.arguments if arguments is None else arguments,
        }
        for call, arguments in parsed
    ]


def _as_json(items: list[Any]) -> str | None:
    """Tracing tools read these as JSON text."""
    return msgspec.json.encode(items).decode() if items else None
