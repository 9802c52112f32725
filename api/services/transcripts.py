"""A trial's turns, a page at a time."""

from collections.abc import Sequence

from msgspec.structs import replace

from runstone.api.paging import PAGE_BYTES, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services import trials
from runstone.api.services.reading import read_episode
from runstone.api.views.common import Page, as_time
from runstone.api.views.trials import Restore, ToolUse, TranscriptTurn
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.episode.lifecycle import Spending
from runstone.engine.domain.events import trial, wire
from runstone.engine.log.store import StoredEvent

TURNS_PER_READ = 100


async def turns(
    platform: Platform, caller: Caller, episode_id: str, step: int, *, limit: int, cursor: str | None = None
) -> Page[TranscriptTurn]:
    """The cursor is a turn's number. While the trial runs, the last turn may still gain results."""
    work = (await trials.find(platform, await read_episode(platform, caller, episode_id), step)).work
    done, last_version = number_in(cursor) or 0, work.state.version
    # Each turn's first event, and then the end of the stream.
    starts = await platform.log.versions_of(work.id, wire.wire_types(trial.TurnTaken), through=last_version)
    total, stop = len(starts), min(len(starts), done + page_size(limit))
    starts.append(last_version + 1)
    items: list[TranscriptTurn] = []
    size = 0
    while done < stop and size <= PAGE_BYTES:
        first, after_last = starts[done], starts[min(stop, done + TURNS_PER_READ)]
        rows = await platform.log.read_stream(
            work.id, after=first - 1, limit=after_last - first, content=True
        )
        while starts[done] < after_last and size <= PAGE_BYTES:
            own = rows[starts[done] - first : starts[done + 1] - first]
            done, size = done + 1, size + sum(len(row.content or b"") for row in own)
            items.append(_turn(done, own))
    return Page(items, str(done) if done < total else None)


async def spent_by_turn(
    platform: Platform, caller: Caller, episode_id: str, step: int, turn: int
) -> Spending:
    """The sum over its turns, up to and with that one."""
    work = (await trials.find(platform, await read_episode(platform, caller, episode_id), step)).work
    starts = await platform.log.versions_of(
        work.id, wire.wire_types(trial.TurnTaken), through=work.state.version
    )
    spent = Spending()
    for row in (await platform.log.read_versions(work.id, starts[:turn], content=False)).values():
        taken = row.decoded().event
        assert isinstance(taken, trial.TurnTaken)
        spent = spent.plus(taken.usage)
    return spent


def _turn(number: int, rows: Sequence[StoredEvent]) -> TranscriptTurn:
    taken, content = rows[0].decoded().event, rows[0].content_as(trial.Turn)
    assert isinstance(taken, trial.TurnTaken)
    calls = (
        [ToolUse(call.id, call.name, call.arguments) for call in content.reply.tool_calls] if content else []
    )
    calls += [ToolUse("", "", "")] * (taken.calls - len(calls))
    answered, restores = 0, []
    for row in rows[1:]:
        match event := row.decoded().event:
            case trial.CallAnswered():
                call = replace(calls[answered], exit_code=event.exit_code, duration_ms=event.duration_ms)
                ran = row.content_as(trial.CallResult)
                calls[answered] = replace(call, command=ran.command, result=ran.result) if ran else call
                answered += 1
            case trial.TrialRestored():
                by_a_harness = taken.worked_ms > 0
                restores.append(Restore(as_time(row.time_us), event.commands, event.differed, by_a_harness))
    return TranscriptTurn(
        turn=number,
        time=as_time(rows[0].time_us),
        sent=content.sent if content else (),
        text=content.reply.text if content else None,
        reasoning=content.reply.reasoning if content else None,
        calls=calls,
        restores=restores,
        usage=taken.usage,
    )
