"""A harness's work in one trial: it gets a gateway of its own, and runs until it is over.

After a crash it runs again from the start. What it had asked is answered from the record, and not bought.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable
from shlex import quote
from typing import NamedTuple

from runstone.engine.catalog.assignment import Assignment
from runstone.engine.domain.events import WorkEnding, trial
from runstone.engine.domain.generation import MAX_ANSWER_BYTES
from runstone.engine.domain.transcript import HarnessRequest, RecordedCall
from runstone.engine.domain.trial.rules import Order
from runstone.engine.gateway.channel import Channel
from runstone.engine.gateway.proxy.protocols import sdk_variables
from runstone.engine.gateway.proxy.server import FixedModel, RecordingGateway
from runstone.engine.halting import Halted
from runstone.engine.loopback import http_server
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.trial_journal import TrialJournal
from runstone.engine.trials.harness.brief import ANSWER_PATH
from runstone.engine.trials.harness.calls import TrialCalls
from runstone.engine.trials.harness.clock import WorkClock
from runstone.engine.trials.harness.restoring import Restoring
from runstone.sandbox.harness.images import USE_OWN_PACKAGES
from runstone.sandbox.harness.relay import Server
from runstone.sandbox.workspace.results import CommandResult, WorkspaceLost
from runstone.sandbox.workspace.workspace import Workspace

# What a harness has, after it is refused a call at a limit, to leave its answer.
LAST_WORDS_SECONDS = 10
# For calls that a harness left in flight when it ended.
LANDING_SECONDS = 30

# The error for a request that is not HTTP quotes it, and so could put a private case in the worker's log.
_NO_LOG = logging.Logger(__name__, logging.CRITICAL + 1)
# Its source, once compiled, would be among the changed files that a public trial shows.
_VARIABLES = {"PYTHONDONTWRITEBYTECODE": "1"} | dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1,localhost")
_LOOK_SECONDS = 0.25
_INTERRUPT_AGAIN_SECONDS = 10

OpenRelay = Callable[[Server], contextlib.AbstractAsyncContextManager[int]]


class HarnessResult(NamedTuple):
    """`answer` is None where the task has a workspace."""

    ending: WorkEnding
    ended: trial.HarnessEnded
    output: trial.HarnessOutput
    answer: str | None


class HarnessRun:
    """`order` gives what the episode wants of the trial at that moment."""

    _playback: Restoring

    def __init__(
        self,
        recorder: Recorder[TrialJournal],
        channel: Channel,
        workspace: Workspace,
        assignment: Assignment,
        order: Callable[[], Order],
    ) -> None:
        self._recorder, self._state = recorder, recorder.journal.state
        self._channel, self._workspace, self._assignment, self._order = channel, workspace, assignment, order
        self._blueprint = assignment.evaluator.definition.blueprint
        self._clock, self._changed = WorkClock(), asyncio.Event()
        self._calls = TrialCalls(recorder, channel, self._blueprint, self._clock, self._changed.set)
        self._worked_before = self._state.worked_ms / 1000
        self._cut_short: WorkEnding | None = None

    async def run(
        self, command: str, variables: dict[str, str], seconds: float, relay: OpenRelay
    ) -> HarnessResult:
        """Raises Halted or ProviderFailure where the trial must pause, ungraded."""
        recorded = [call async for call in self._recorder.journal.relayed_calls()]
        self._playback = await asyncio.to_thread(Restoring, recorded)
        if self._state.turns:
            self._recorder.record(trial.TrialRestored(self._state.private, 0, 0))
        del recorded
        settings = self._assignment.spec.settings
        line = await self._channel.line(settings)
        model = FixedModel(line.model_name, line.endpoint.provider.type, settings, line)
        gateway = RecordingGateway(
            model, self._calls, self._playback.transcript, self._playback, self._played
        )
        # A reply that a stopped trial has paid for is given to it when it goes on.
        patience = line.endpoint.provider.max_reply_seconds
        try:
            async with relay(http_server(gateway.handle, _NO_LOG)) as port:
                variables = variables | sdk_variables(
                    f"http://127.0.0.1:{port}", gateway.key, line.model_name
                )
                ran = await self._supervise(_script(command, variables), seconds)
                duration_ms = self._clock.milliseconds
            await gateway.close(patience if self._cut_short == "stopped" else LANDING_SECONDS)
        except WorkspaceLost:
            await gateway.close(patience)
            raise
        finally:
            await gateway.abort()
        if gateway.failure:
            raise gateway.failure
        if self._cut_short == "stopped" and self._order() != "grade_as_it_stands":
            raise self._calls.stopped_by or Halted
        return await self._outcome(ran, duration_ms, gateway)

    async def _played(self, request: HarnessRequest, call: RecordedCall | None) -> None:
        if call is None:
            # Going through the record again is quicker than the work was, and must not give time back.
            self._clock.set_to_at_least(self._worked_before)

    async def _supervise(self, script: str, seconds: float) -> CommandResult:
        self._clock.restart()
        running = asyncio.create_task(self._workspace.run(script, math.inf))
        running.add_done_callback(lambda _: self._changed.set())
        limit_at = halted_at = math.inf
        interrupted_at = -math.inf
        try:
            while not running.done():
                now = time.monotonic()
                limit_at = min(limit_at, now) if self._calls.limit else limit_at
                halted_at = min(halted_at, now) if self._channel.halt.is_set else halted_at
                if self._calls.stopped_by or self._is_to_stop(now - halted_at):
                    self._cut_short = self._cut_short or "stopped"
                elif now - limit_at >= LAST_WORDS_SECONDS or self._clock.seconds >= seconds:
                    self._cut_short = self._cut_short or self._calls.limit or "time_limit"
                if self._cut_short and now - interrupted_at >= _INTERRUPT_AGAIN_SECONDS:
                    interrupted_at = now
                    await self._workspace.interrupt()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _LOOK_SECONDS)
                self._changed.clear()
            if self._calls.stopped_by:
                self._cut_short = self._cut_short or "stopped"
            return running.result()
        finally:
            running.cancel()

    def _is_to_stop(self, halted_for: float) -> bool:
        """One that is graded as it stands first gets through its record, and acts on its last reply."""
        if halted_for < 0 or self._order() != "grade_as_it_stands":
            return halted_for >= 0
        return not self._playback.unused and halted_for >= self._blueprint.timeout_seconds

    async def _outcome(
        self, ran: CommandResult, duration_ms: int, gateway: RecordingGateway
    ) -> HarnessResult:
        answer, has_answer = None, True
        if not self._assignment.spec.has_workspace:
            left = await self._workspace.read(ANSWER_PATH, MAX_ANSWER_BYTES)
            answer, has_answer = (left or b"").decode(errors="replace"), left is not None
        ending: WorkEnding = (
            "crashed" if ran.exit_code != 0 else "finished" if has_answer else "no_answer_file"
        )
        ending = self._cut_short or self._calls.limit or ending
        if gateway.heard_another_protocol and not self._state.turns:
            ending = "wrong_protocol"
        diverged_at = self._playback.diverged_at
        exit_code = None if self._cut_short else ran.exit_code
        ended = trial.HarnessEnded(self._state.private, duration_ms, exit_code, diverged_at)
        # The shell's account of an interruption is worded for a model that will go on.
        output = ran.text.rpartition("[The shell ended")[0] if ran.status == "shell_ended" else ran.text
        difference = self._playback.first_difference if diverged_at else None
        return HarnessResult(ending, ended, trial.HarnessOutput(output, difference), answer)


def _script(command: str, variables: dict[str, str]) -> str:
    """In a shell of its own, so that the key is in no state that the workspace's shell saves."""
    exports = " ".join(quote(f"{name}={value}") for name, value in (variables | _VARIABLES).items())
    return f"(export {exports}; {USE_OWN_PACKAGES}; eval {quote(command)})"
