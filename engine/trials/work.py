"""What an agent may do within a trial: ask the model, and run a command. Both are recorded."""

import time
from collections.abc import Sequence

from runstone.engine.domain.attempts import MAX_FRUITLESS_ATTEMPTS
from runstone.engine.domain.case import Blueprint
from runstone.engine.domain.events import WorkEnding, trial
from runstone.engine.domain.generation import Message, ModelRequest, Reply
from runstone.engine.gateway.channel import Channel
from runstone.engine.halting import Halt
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.trial_journal import TrialJournal
from runstone.sandbox.workspace.results import WorkspaceLost
from runstone.sandbox.workspace.task import WorkspaceTask
from runstone.sandbox.workspace.workspace import Workspace

_FATAL = "The container ended whenever this command ran. A new one has everything from before the command."


class Work:
    """Setting `abandoned` interrupts a command. A call to the model is always left to land."""

    def __init__(
        self,
        recorder: Recorder[TrialJournal],
        channel: Channel,
        workspace: Workspace,
        blueprint: Blueprint,
        task: WorkspaceTask,
        abandoned: Halt,
    ) -> None:
        self.trial_id = recorder.journal.id
        self._recorder, self._state = recorder, recorder.journal.state
        self._channel, self._workspace, self._abandoned = channel, workspace, abandoned
        self._blueprint = blueprint
        # Kept here, since the state has only what is durable, and a command's result is not waited for.
        self._left_ms = round(blueprint.trial_seconds(task) * 1000) - self._state.worked_ms
        # Whether every earlier attempt was lost at the command that comes next, and no more are allowed.
        self._is_last_try = (
            self._state.unanswered_calls > 0 and self._state.fruitless_attempts >= MAX_FRUITLESS_ATTEMPTS
        )

    async def restore(self) -> list[trial.Turn | trial.CallResult]:
        """Runs the recorded commands again, with no model call. Returns the transcript so far."""
        transcript = [each async for each in self._recorder.journal.transcript()]
        commands = differed = 0
        for each in transcript:
            if isinstance(each, trial.CallResult) and each.command is not None:
                async with self._abandoned.interrupting():
                    again = await self._workspace.run(each.command, each.timeout_seconds)
                commands, differed = commands + 1, differed + (again.text != each.result)
        if transcript:
            self._recorder.record(trial.TrialRestored(self._state.private, commands, differed))
        return transcript

    def limit_reached(self) -> WorkEnding | None:
        usage = self._state.usage
        if self._left_ms <= 0:
            return "time_limit"
        if self._state.turns >= self._blueprint.max_turns:
            return "turn_limit"
        tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
        return "token_limit" if tokens >= self._blueprint.max_tokens else None

    async def ask(self, request: ModelRequest, new: Sequence[Message] = ()) -> Reply:
        """`new` are those of its messages that are not on record. The reply is durable on return.

        Raises ProviderFailure, or Halted where the episode or its budget allows no more calls.
        """
        async with self._channel.turn():
            reply = await self._channel.complete(request, private=self._state.private)
        self._left_ms -= reply.usage.latency_ms
        taken = trial.TurnTaken(self._state.private, reply.usage, len(reply.tool_calls))
        self._recorder.record(taken, trial.Turn(reply, tuple(new)))
        await self._recorder.durable()
        return reply

    async def run(self, call_id: str, command: str) -> trial.CallResult:
        if self._left_ms <= 0:
            return self.refuse(call_id, "The command was not run, since the time for this task is up.")
        seconds, started = min(self._blueprint.timeout_seconds, self._left_ms / 1000), time.monotonic()
        is_last_try, self._is_last_try = self._is_last_try, False
        try:
            async with self._abandoned.interrupting():
                ran = await self._workspace.run(command, seconds)
        except WorkspaceLost:
            if is_last_try and not self._abandoned.is_set:
                self.refuse(call_id, _FATAL, round((time.monotonic() - started) * 1000))
            raise
        duration_ms = round(ran.seconds * 1000)
        self._left_ms -= duration_ms
        result = trial.CallResult(call_id, ran.text, command, seconds)
        self._recorder.record(trial.CallAnswered(self._state.private, duration_ms, ran.exit_code), result)
        return result

    def refuse(self, call_id: str, reason: str, duration_ms: int = 0) -> trial.CallResult:
        """A restore does not run such a call."""
        result = trial.CallResult(call_id, f"Error: {reason}")
        self._recorder.record(trial.CallAnswered(self._state.private, duration_ms), result)
        return result
