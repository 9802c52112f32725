"""A trial as the gateway's store: each call is a turn in its stream, within its limits and its budget."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace

from runstone.engine.domain.case import Blueprint
from runstone.engine.domain.events import WorkEnding, trial
from runstone.engine.domain.generation import Reply
from runstone.engine.domain.transcript import RecordedCall
from runstone.engine.gateway.channel import Channel
from runstone.engine.gateway.proxy.messages import new_messages
from runstone.engine.gateway.proxy.protocols import Declined
from runstone.engine.gateway.proxy.store import CallStore, Cap
from runstone.engine.halting import Halted
from runstone.engine.providers.adapters.reader import Tokens
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.providers.replies import cost_of
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.trial_journal import TrialJournal
from runstone.engine.trials.harness.clock import WorkClock

FREE_CALLS_FOR_A_TURN = 10

_STOPPED = (503, "stopped", "The trial has been stopped.")


class TrialCalls(CallStore):
    """`on_change` is called when `limit` or `stopped_by` is set. The trial then ends, or pauses."""

    def __init__(
        self,
        recorder: Recorder[TrialJournal],
        channel: Channel,
        blueprint: Blueprint,
        clock: WorkClock,
        on_change: Callable[[], None],
    ) -> None:
        self.limit: WorkEnding | None = None
        self.stopped_by: Halted | ProviderFailure | None = None
        self._recorder, self._channel, self._clock, self._on_change = recorder, channel, clock, on_change
        state, turns, tokens = recorder.journal.state, blueprint.max_turns, blueprint.max_tokens
        self._private, used = (
            state.private,
            (state.usage.input_tokens or 0) + (state.usage.output_tokens or 0),
        )
        self._turns = Cap(turns, state.turns, _reached("turn_limit", f"{turns:,} calls"))
        self._tokens = Cap(tokens, used, _reached("token_limit", f"{tokens:,} tokens"))
        free = turns * FREE_CALLS_FOR_A_TURN
        self._free = Cap(free, 0, _reached("count_limit", f"{free:,} counts of tokens"))
        # An episode's cap on cost is shared out at one call in flight for each trial.
        self._in_turn = asyncio.Lock() if channel.is_capped else contextlib.nullcontext()

    @contextlib.asynccontextmanager
    async def permit(self, expected: Tokens, *, free: bool) -> AsyncIterator[None]:
        try:
            async with contextlib.AsyncExitStack() as held:
                await held.enter_async_context((self._free if free else self._turns).holding(1))
                if not free:
                    await held.enter_async_context(self._tokens.holding(expected.in_all))
                await held.enter_async_context(self._in_turn)
                if self.stopped_by:
                    raise Declined(*_STOPPED)
                held.enter_context(self._clock.counting(calls=1))
                with self._clock.counting(waiting=1):
                    await held.enter_async_context(self._channel.turn())
                self._channel.waits.begin("slow")
                yield
        except Halted as halted:
            raise self._stop(halted) from None
        except Declined as declined:
            if declined.code in ("turn_limit", "token_limit"):
                self.limit = self.limit or ("turn_limit" if declined.code == "turn_limit" else "token_limit")
                self._on_change()
            raise

    async def keep(self, call: RecordedCall, counted: Tokens) -> None:
        if call.free:
            self._free.charge(1)
            self._recorder.record(trial.TokensCounted(self._private), call)
        else:
            self._turns.charge(1)
            self._tokens.charge(counted.in_all)
            reply = self._charged(call, counted)
            # The reply is stored once, where readers of any trial look for it.
            turn = trial.Turn(reply, new_messages(call.request), replace(call, reply=Reply("")))
            self._recorder.record(
                trial.TurnTaken(self._private, reply.usage, 0, self._clock.milliseconds), turn
            )
        await self._recorder.durable()

    def lose(self, tokens: Tokens) -> None:
        self._channel.lose(tokens, private=self._private)

    async def pause(self, seconds: float, fault: str) -> None:
        with self._clock.counting(waiting=1):
            await self._channel.pause(seconds, fault)

    def provider_failed(self, failure: ProviderFailure) -> None:
        """That is not the harness's doing, so the trial pauses, and is not graded on how it copes."""
        self._channel.note_failure(failure)
        raise self._stop(failure)

    def _charged(self, call: RecordedCall, counted: Tokens) -> Reply:
        """A call that was refused or cut off has no counts, so it is recorded at our estimate."""
        usage = replace(call.reply.usage, input_tokens=counted.input, output_tokens=counted.output)
        if call.status != 200:
            usage = replace(usage, cost_nanodollars=cost_of(counted, self._channel.price))
        self._channel.charge(usage, counted)
        return replace(call.reply, usage=usage)

    def _stop(self, cause: Halted | ProviderFailure) -> Declined:
        self.stopped_by = self.stopped_by or cause
        self._on_change()
        return Declined(*_STOPPED)


def _reached(code: str, limit: str) -> Declined:
    return Declined(402, code, f"The trial has reached its limit of {limit}.")
