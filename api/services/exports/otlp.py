"""A run's trace under OpenTelemetry's GenAI conventions: OTLP requests in JSON, one on each line.

The run is the root span. Under it is a span for each draw, and under that its calls, commands and judging.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from datetime import timedelta
from functools import partial

from runstone.api.paging import every_item
from runstone.api.platform import Platform
from runstone.api.services import episodes, traces
from runstone.api.services.exports.conversations import Conversation, agent_of, conversations
from runstone.api.services.exports.gen_ai import (
    chat_attributes,
    model_attributes,
    tool_attributes,
    verdict_attributes,
)
from runstone.api.services.exports.spans import Attributes, TraceSpan, request_line
from runstone.api.views.episodes import Episode
from runstone.api.views.steps import Call
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.assignment import creation_of
from runstone.engine.domain.episode.layout import Layout
from runstone.engine.domain.privacy import Access
from runstone.engine.providers.settings import ProviderSettings

# Collectors refuse requests of several times this size.
LINE_BYTES = 3_000_000

_CHAT = {"gen_ai.operation.name": "chat"}

Providers = Mapping[str, ProviderSettings]


async def otlp_chunks(platform: Platform, caller: Caller, access: Access) -> AsyncIterator[bytes]:
    episode = await episodes.show(platform, caller, access.summary.id)
    encoded, size, latest = list[bytes](), 0, episode.ended_at or episode.created_at
    async for conversation, calls in _with_calls(platform, caller, access):
        for span in _draw_spans(episode, conversation, calls, platform.settings.providers):
            if size > LINE_BYTES:
                yield request_line(encoded)
                encoded, size = [], 0
            encoded.append(span.encode(episode.id))
            size, latest = size + len(encoded[-1]), max(latest, span.end)
    attributes = {
        "runstone.episode": episode.id,
        "runstone.challenge": episode.challenge.slug,
        "runstone.challenge_version": episode.challenge.version,
        "runstone.model": episode.model,
        "runstone.status": episode.status,
        "runstone.score": episode.score,
        "runstone.environment_version": episode.environment_version,
        "runstone.rejudges": episode.rejudges,
    }
    error = episode.stop_reason if episode.status == "failed" else None
    root = TraceSpan((), f"episode {episode.challenge.slug}", episode.created_at, latest, attributes, error)
    yield request_line([*encoded, root.encode(episode.id)])


async def _with_calls(
    platform: Platform, caller: Caller, access: Access
) -> AsyncIterator[tuple[Conversation, list[Call]]]:
    """A first pass finds each draw's last call. They come nearly in order, so the second holds few."""
    episode_id, repeats = access.summary.id, access.summary.spec.repeats
    layout = Layout((await creation_of(platform.log, episode_id)).task_sizes, repeats)
    last_versions = [0] * layout.draws
    async for draw, call in _calls(platform, caller, episode_id, layout):
        last_versions[draw] = call.version
    unread, read_to = _calls(platform, caller, episode_id, layout), 0
    held = defaultdict[int, list[Call]](list)
    async for conversation in conversations(platform, caller, access):
        while read_to < last_versions[conversation.draw]:
            draw, call = await anext(unread)
            held[draw].append(call)
            read_to = call.version
        settled = {None, *(step.step for step in conversation.steps)}
        yield conversation, [call for call in held.pop(conversation.draw, ()) if call.step in settled]


async def _calls(
    platform: Platform, caller: Caller, episode_id: str, layout: Layout
) -> AsyncIterator[tuple[int, Call]]:
    """Each with its draw."""
    async for call in every_item(partial(traces.trace, platform, caller, episode_id)):
        if (draw := call.task if call.step is None else layout.draw_of(call.step)) is not None:
            yield draw, call


def _draw_spans(
    episode: Episode, conversation: Conversation, calls: list[Call], providers: Providers
) -> Iterator[TraceSpan]:
    """A rejudging asked no model, so its trace has no call whose tokens would be counted again."""
    draw, trial = (conversation.draw,), conversation.trial
    common: Attributes = {"gen_ai.conversation.id": f"{episode.id}-{conversation.draw}"}
    model, asked = episode.model.partition(":")[2], model_attributes(episode.model, providers)
    children: list[TraceSpan] = []
    for turn in conversation.turns if trial and not episode.rejudges else ():
        began, now = turn.time - timedelta(milliseconds=turn.usage.latency_ms), turn.time
        attributes = common | asked | _CHAT | chat_attributes(episode, conversation, turn)
        children.append(
            TraceSpan((*draw, f"turn {turn.turn}"), f"chat {model}", began, now, attributes, is_call=True)
        )
        for number, use in enumerate(turn.calls):
            if use.duration_ms is not None:
                began, now = now, now + timedelta(milliseconds=use.duration_ms)
                path, error = (*draw, f"tool {turn.turn} {number}"), None
                if use.result is not None and use.command is None:
                    error = "not_run"
                children.append(
                    TraceSpan(path, f"execute_tool {use.name}", began, now, tool_attributes(use), error)
                )
    made = (call for call in calls if call.outcome != "copied" and call.kind != "trial")
    children += (_call_span(episode, conversation, call, providers, common) for call in made)

    times = [time for span in children for time in (span.start, span.end)]
    times += [call.started_at + timedelta(milliseconds=call.duration_ms) for call in calls]
    start, end = min(times, default=episode.created_at), max(times, default=episode.created_at)
    attributes = common | {"runstone.case_id": conversation.case_id, "runstone.repeat": conversation.repeat}
    name = f"task {conversation.case_id}"
    if trial:
        agent, version = agent_of(episode.harness)
        name = f"invoke_agent {agent}"
        attributes |= asked | {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.agent.version": version,
            "runstone.turns": trial.turns,
            "runstone.restores": trial.restores,
            "runstone.ending": trial.ending,
            "runstone.reward": trial.reward,
        }
    error = next((step.error.code for step in conversation.steps if step.error), None)
    events = [("gen_ai.evaluation.result", verdict_attributes(episode, step)) for step in conversation.steps]
    yield TraceSpan(draw, name, start, end, attributes, error, events=events)
    yield from children


def _call_span(
    episode: Episode, conversation: Conversation, call: Call, providers: Providers, common: Attributes
) -> TraceSpan:
    path, start = (conversation.draw, f"event {call.version}"), call.started_at
    end = start + timedelta(milliseconds=call.duration_ms)
    attributes: Attributes = {"runstone.step": call.step, "runstone.event_hash": call.hash}
    if call.kind in ("sandbox", "checker"):
        return TraceSpan(path, call.kind, start, end, attributes | {"runstone.status": call.outcome})
    asked = model_attributes(call.model or "", providers)
    # Only a call that was answered says how often it was retried.
    has_failed = call.retries is None
    attributes |= common | asked | _CHAT
    attributes |= {
        "gen_ai.response.model": call.answered_by,
        "gen_ai.usage.input_tokens": call.input_tokens,
        "gen_ai.usage.output_tokens": call.output_tokens,
        "runstone.cost_usd": call.cost_usd,
        "runstone.role": call.kind,
    }
    if call.kind == "model" and not has_failed and conversation.turns:
        attributes |= chat_attributes(episode, conversation, conversation.turns[0])
    name, error = f"chat {asked['gen_ai.request.model']}", call.outcome if has_failed else None
    return TraceSpan(path, name, start, end, attributes, error, is_call=True)
