"""The trace of a platform run: each call's facts and hashes, and none of its text."""

from datetime import timedelta

from msgspec.structs import replace

from runstone.api.paging import cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services.reading import read_episode
from runstone.api.views.common import as_dollars, as_time
from runstone.api.views.steps import Call, Trace
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain import events
from runstone.engine.domain.events.registry import BY_SHAPE
from runstone.engine.domain.trial.state import trial_id
from runstone.engine.errors import NotFound
from runstone.engine.judging.judges import JUDGES
from runstone.engine.log.store import StoredEvent
from runstone.projections.traces.queries import calls


async def trace(
    platform: Platform, caller: Caller, episode_id: str, *, limit: int, cursor: str | None = None
) -> Trace:
    summary, sees_everything = await read_episode(platform, caller, episode_id)
    if summary.spec.runner != "platform":
        raise NotFound("Only a platform run has a trace.", code="TRACE_NOT_AVAILABLE")
    await platform.projector.caught_up("traces")
    after = number_in(cursor) or 0
    found = await calls(
        platform.pool, summary, after=after, limit=page_size(limit) + 1, public_only=not sees_everything
    )
    versions, next_cursor = cut(found, limit, lambda version: version)
    rows = await platform.log.read_versions(episode_id, versions, content=False)
    items = [_call(rows[version], summary.spec.model) for version in versions]
    if summary.spec.runs_trials:
        items = await _with_whole_trials(platform, episode_id, items)
    result = Trace(items, next_cursor, False, None)
    if summary.is_open:
        return replace(result, incomplete_because="running")
    if summary.interrupted:
        return replace(result, incomplete_because="interrupted")
    if not sees_everything:
        facts = (
            await platform.challenges.find(summary.spec.challenge.id, summary.spec.challenge.version)
        ).published
        if facts.public_cases < facts.cases or JUDGES[summary.spec.judge].runs_code:
            return replace(result, incomplete_because="private_calls_withheld")
    return replace(result, complete=True)


async def _with_whole_trials(platform: Platform, episode_id: str, items: list[Call]) -> list[Call]:
    """A trial lasts from when a worker first took it. Its event has only the time spent in the model."""
    streams = {call.version: trial_id(episode_id, call.task or 0) for call in items if call.kind == "trial"}
    rows = await platform.pool.fetch(
        "SELECT stream, time_us FROM events WHERE stream = ANY($1) AND version = 2", list(streams.values())
    )
    taken_at = {stream: as_time(time_us) for stream, time_us in rows}

    def whole(call: Call) -> Call:
        began = taken_at.get(streams.get(call.version), call.started_at)
        earlier_ms = (call.started_at - began) // timedelta(milliseconds=1)
        return replace(call, started_at=began, duration_ms=max(0, call.duration_ms + earlier_ms))

    return list(map(whole, items))


def _call(row: StoredEvent, model: str) -> Call:
    def lasting(duration_ms: int, outcome: str) -> Call:
        return Call(
            version=row.version,
            kind=kind,
            outcome=outcome,
            started_at=as_time(row.time_us - duration_ms * 1000),
            duration_ms=duration_ms,
            hash=row.hash.hex(),
            content_commitment=row.content_commitment.hex() if row.content_commitment else None,
        )

    event = row.decoded().event
    kind = BY_SHAPE[type(event)].trace or "model"
    if isinstance(event, events.SandboxResult | events.CheckerResult):
        return replace(lasting(event.duration_ms, event.status), step=event.step)
    if isinstance(event, events.ModelFailed):
        return replace(lasting(event.latency_ms, event.code), task=event.draw, model=model)
    assert isinstance(event, events.ModelResponded | events.JudgeResponded)
    usage = event.usage
    call = replace(
        lasting(usage.latency_ms, usage.finish_reason),
        answered_by=usage.answered_by,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost_usd=as_dollars(usage.cost_nanodollars),
        retries=usage.retries,
    )
    if isinstance(event, events.JudgeResponded):
        return replace(call, step=event.step, model=event.model)
    if event.trial:
        call = replace(call, kind="trial", outcome=event.trial.ending)
    return replace(call, task=event.draw, model=model, outcome="copied" if event.copied else call.outcome)
