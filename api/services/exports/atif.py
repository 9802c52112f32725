"""Trajectories in Harbor's Agent Trajectory Interchange Format, one on each line."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import msgspec

from runstone.api.platform import Platform
from runstone.api.services.exports.conversations import (
    UNDATED,
    Conversation,
    agent_of,
    arguments_of,
    conversations,
)
from runstone.api.views.common import as_dollars
from runstone.api.views.trials import ToolUse, TranscriptTurn
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.episode.lifecycle import Spending
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.generation import Message, ToolCall
from runstone.engine.domain.privacy import Access

VERSION = "ATIF-v1.7"

AtifFields = dict[str, Any]


async def atif_chunks(platform: Platform, caller: Caller, access: Access) -> AsyncIterator[bytes]:
    async for conversation in conversations(platform, caller, access):
        if conversation.turns:
            yield msgspec.json.encode(_trajectory(access.summary, conversation)) + b"\n"


def _trajectory(summary: Summary, conversation: Conversation) -> AtifFields:
    spec, trial = summary.spec, conversation.trial
    agent, version = agent_of(spec.harness)
    steps, spent = list[AtifFields](), Spending()
    for message in conversation.system:
        _add_sent(steps, message)
    for turn in conversation.turns:
        for message in turn.sent:
            _add_sent(steps, message)
        steps.append(_reply(turn))
        spent = spent.plus(turn.usage)
    verdicts = [
        {"step": step.step, "case_id": step.case_id, "verdict": step.verdict, "score": step.score}
        for step in conversation.steps
    ]
    return _given(
        schema_version=VERSION,
        session_id=f"{summary.id}-{conversation.draw}",
        trajectory_id=f"{summary.id}-{conversation.draw}",
        agent=_given(
            name=agent,
            version=version,
            model_name=spec.model,
            tool_definitions=conversation.tools or None,
        ),
        steps=[{"step_id": number} | step for number, step in enumerate(steps, 1)],
        final_metrics=_given(
            total_prompt_tokens=spent.input_tokens,
            total_completion_tokens=spent.output_tokens,
            total_cached_tokens=sum(turn.usage.cache_read_tokens for turn in conversation.turns),
            total_cost_usd=as_dollars(spent.cost_nanodollars),
            total_steps=len(steps),
        ),
        extra=_given(
            episode=summary.id,
            challenge=spec.challenge.slug,
            challenge_version=spec.challenge.version,
            case_id=conversation.case_id,
            repeat=conversation.repeat,
            rejudges=spec.rejudges,
            verdicts=verdicts,
            reward=trial and trial.reward,
            ending=trial and trial.ending,
            restores=trial and trial.restores,
        ),
    )


def _add_sent(steps: list[AtifFields], message: Message) -> None:
    """A tool's result belongs to the step that called for it, where that is the latest."""
    latest = steps[-1] if steps else {}
    if message.role == "tool" and latest.get("source") == "agent":
        is_called = any(call["tool_call_id"] == message.tool_call_id for call in latest.get("tool_calls", ()))
        result = _given(source_call_id=message.tool_call_id if is_called else None, content=message.content)
        latest.setdefault("observation", {"results": []})["results"].append(result)
    elif message.role == "assistant":
        calls = _tool_calls(message.tool_calls)
        steps.append(
            _given(source="agent", message=message.content, tool_calls=calls, is_copied_context=True)
        )
    else:
        steps.append({"source": "user" if message.role == "user" else "system", "message": message.content})


def _reply(turn: TranscriptTurn) -> AtifFields:
    usage, calls = turn.usage, [call for call in turn.calls if turn.text is not None]
    results = [
        _given(
            source_call_id=call.id,
            content=call.result,
            extra=_given(exit_code=call.exit_code, duration_ms=call.duration_ms),
        )
        for call in calls
        if call.result is not None
    ]
    return _given(
        source="agent",
        timestamp=None if turn.time == UNDATED else turn.time,
        model_name=usage.answered_by,
        message=turn.text or "",
        reasoning_content=turn.reasoning,
        tool_calls=_tool_calls(calls),
        observation={"results": results} if results else None,
        metrics=_given(
            prompt_tokens=usage.input_tokens,
            completion_tokens=usage.output_tokens,
            cached_tokens=usage.cache_read_tokens,
            cost_usd=as_dollars(usage.cost_nanodollars),
        ),
        extra=_given(erased=turn.text is None or None, restores=turn.restores or None) or None,
    )


def _tool_calls(calls: Sequence[ToolUse | ToolCall]) -> list[AtifFields] | None:
    """The format wants an object, so arguments that are none are kept beside it, as they were written."""
    written = []
    for call in calls:
        arguments = arguments_of(call)
        extra = {"unreadable_arguments": call.arguments} if arguments is None else None
        written.append(
            _given(tool_call_id=call.id, function_name=call.name, arguments=arguments or {}, extra=extra)
        )
    return written or None


def _given(**fields: Any) -> AtifFields:
    return {name: value for name, value in fields.items() if value is not None}
