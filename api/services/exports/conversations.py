"""An episode as conversations, one for each draw that the reader may see whole.

Trials are read through the calls that the API's routes make, so an export holds no more than they give.
"""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any, NamedTuple

from runstone import __version__
from runstone.api.paging import every_item
from runstone.api.platform import Platform
from runstone.api.services import steps, transcripts, trials
from runstone.api.views.common import as_time
from runstone.api.views.steps import Step
from runstone.api.views.trials import ToolUse, TranscriptTurn, Trial
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.assignment import Assignment, creation_of
from runstone.engine.domain.episode.layout import Layout
from runstone.engine.domain.events import HarnessRef
from runstone.engine.domain.generation import Message, Tool, ToolCall
from runstone.engine.domain.privacy import Access
from runstone.engine.errors import NotFound
from runstone.engine.trials.tool_loop import BASH

# A step does not say when its reply came.
UNDATED = as_time(0)


class Conversation(NamedTuple):
    """`system` is the skill. With no `trial` there is one turn at most. Ungraded, it may have no `steps`."""

    draw: int
    repeat: int
    case_id: str | None
    steps: list[Step]
    system: tuple[Message, ...]
    tools: tuple[Tool, ...]
    turns: list[TranscriptTurn]
    trial: Trial | None


async def conversations(platform: Platform, caller: Caller, access: Access) -> AsyncIterator[Conversation]:
    """Those that have settled, in order, and then the trials that are at work or paused."""
    episode_id, spec = access.summary.id, access.summary.spec
    layout = Layout((await creation_of(platform.log, episode_id)).task_sizes, spec.repeats)
    assignment = await trials.assignment_of(platform, episode_id)

    async def read(draw: int, settled: list[Step]) -> Conversation:
        request = assignment.request(draw) if assignment else None
        system = tuple(each for each in request.messages[:1] if each.role == "system") if request else ()
        tools, trial, turns = request.tools if request else (), None, list[TranscriptTurn]()
        if spec.runs_trials:
            trial, turns = await _trial(platform, caller, episode_id, layout.steps_of(draw).start)
        if trial is None:
            turns = _only_turn(settled, assignment, draw, skipping=len(system))
        elif spec.harness:
            # What the model got is what the harness sent, and that is in the turns.
            system, tools = (), ()
        else:
            tools = (BASH,)
        case_id = settled[0].case_id if settled else trial.case_id if trial else None
        repeat = draw // layout.tasks + 1
        return Conversation(draw, repeat, case_id, settled, system, tools, turns, trial)

    seen = set()
    async for draw, settled in _by_draw(platform, access, layout):
        seen.add(draw)
        yield await read(draw, settled)
    if spec.runs_trials:
        async for trial in every_item(partial(trials.unfinished, platform, caller, episode_id)):
            if (draw := layout.draw_of(trial.step)) not in seen:
                yield await read(draw, [])


async def _by_draw(
    platform: Platform, access: Access, layout: Layout
) -> AsyncIterator[tuple[int, list[Step]]]:
    """Leaves out a draw of which the reader sees verdicts alone."""
    draw, group = 0, list[Step]()

    def is_seen() -> bool:
        return any(access.sees_everything or step.visibility == "public" for step in group)

    async for some in steps.in_order(platform, access):
        for step in some:
            if layout.draw_of(step.step) != draw:
                if is_seen():
                    yield draw, group
                draw, group = layout.draw_of(step.step), []
            group.append(step)
    if is_seen():
        yield draw, group


async def _trial(
    platform: Platform, caller: Caller, episode_id: str, step: int
) -> tuple[Trial | None, list[TranscriptTurn]]:
    try:
        trial = await trials.show(platform, caller, episode_id, step)
    except NotFound:
        return None, []
    turns = every_item(partial(transcripts.turns, platform, caller, episode_id, step))
    # One that is at work may have taken more since.
    return trial, [turn async for turn in turns if turn.turn <= trial.turns]


def _only_turn(
    settled: list[Step], assignment: Assignment | None, draw: int, *, skipping: int
) -> list[TranscriptTurn]:
    step = next((step for step in settled if step.answer is not None), None)
    if step is None or step.usage is None:
        return []
    earlier = assignment.request(draw).messages[skipping:-1] if assignment else ()
    turn = TranscriptTurn(
        turn=1,
        time=UNDATED,
        sent=(*earlier, Message("user", step.prompt or "")),
        text=step.answer,
        reasoning=step.reasoning,
        calls=[ToolUse(call.id, call.name, call.arguments) for call in step.tool_calls],
        restores=[],
        usage=step.usage,
    )
    return [turn]


def agent_of(harness: HarnessRef | None) -> tuple[str, str]:
    """Its name and version."""
    return (harness.name, str(harness.version)) if harness else ("runstone", __version__)


def arguments_of(call: ToolUse | ToolCall) -> dict[str, Any] | None:
    return ToolCall(call.id, call.name, call.arguments).parsed_arguments()
