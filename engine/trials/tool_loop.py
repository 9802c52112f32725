"""Runstone's own agent: the model is asked, its commands are run, and it is asked again until it stops."""

from collections.abc import Sequence

from msgspec.structs import replace

from runstone.engine.domain.events import WorkEnding
from runstone.engine.domain.events.trial import CallResult, Turn
from runstone.engine.domain.generation import Function, ModelRequest, Tool, ToolCall
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.trials.work import Work

# A model that is stuck can write calls until its reply is full, and each could return a page of output.
MAX_CALLS_OF_A_REPLY = 64

# The model reads this, so a change of wording is a new version of the reward judge.
BASH = Tool(
    Function(
        "bash",
        "Runs a command and returns its output. The shell keeps its folder and variables between calls. "
        "It has no terminal and no input. Start anything that should keep running in the background.",
        {
            "type": "object",
            "properties": {"command": {"type": "string", "description": "The command to run."}},
            "required": ["command"],
        },
    )
)


async def tool_loop(work: Work, opening: ModelRequest, so_far: Sequence[Turn | CallResult]) -> WorkEnding:
    """Goes on from the transcript `so_far`, which may end between a reply and its commands."""
    request = replace(opening, tools=(BASH,), conversation=work.trial_id)
    messages, reply, answered = list(opening.messages), None, 0
    for each in so_far:
        reply, answered = (each.reply, 0) if isinstance(each, Turn) else (reply, answered + 1)
        messages.append((each.reply if isinstance(each, Turn) else each).as_message())

    while reply is None or reply.tool_calls:
        for number, call in enumerate(reply.tool_calls[answered:] if reply else (), answered + 1):
            messages.append((await _answer(work, call, number)).as_message())
        if limit := work.limit_reached():
            return limit
        # The system message is the episode's skill, which has a stream of its own.
        new = () if reply else [message for message in messages if message.role != "system"]
        try:
            reply, answered = await work.ask(replace(request, messages=tuple(messages)), new), 0
        except ProviderFailure as failure:
            if failure.code != "context_overflow":
                raise
            return "context_full"
        messages.append(reply.as_message())
    return "finished"


async def _answer(work: Work, call: ToolCall, number: int) -> CallResult:
    if number > MAX_CALLS_OF_A_REPLY:
        return work.refuse(call.id, f"Only the first {MAX_CALLS_OF_A_REPLY} calls of a reply are run.")
    if call.name != BASH.function.name:
        return work.refuse(call.id, "The call could not be read, or names no tool. The only tool is `bash`.")
    if not isinstance(command := (call.parsed_arguments() or {}).get("command"), str):
        return work.refuse(call.id, 'The arguments must be a JSON object such as {"command": "ls"}.')
    return await work.run(call.id, command)
