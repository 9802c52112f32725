"""A run's calls to its model: a line of `calls.jsonl` for each, on disk before the harness has its reply."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import msgspec

from runstone.cli.records import store
from runstone.cli.records.formats import CallSummary, Run
from runstone.engine.domain.transcript import RecordedCall
from runstone.engine.errors import InvalidInput
from runstone.engine.gateway.proxy.protocols import Declined
from runstone.engine.gateway.proxy.store import CallStore, Cap
from runstone.engine.providers.adapters.reader import Tokens
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.providers.replies import cost_of
from runstone.engine.providers.settings import Price

_decoder = msgspec.json.Decoder(RecordedCall)


def calls_path(run_id: str) -> Path:
    return store.run_folder(run_id) / "calls.jsonl"


def read_calls(run: Run) -> Iterator[RecordedCall]:
    path = calls_path(run.id)
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            # A line with no end was being written at a crash, so its reply never reached the harness.
            if line.endswith(b"\n"):
                try:
                    yield _decoder.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise InvalidInput(f"{path} is damaged at line {number} ({error}). Restore it.") from None


class CallFile(CallStore):
    """Calls that end while the disk is being synced share the next sync."""

    def __init__(self, path: Path, price: Price | None, max_cost_usd: float | None) -> None:
        self.summaries: list[CallSummary] = []
        # Why the run fails, whatever its harness makes of the errors that it gets.
        self.problem: str | None = None
        self._price, self._cap = price, None
        if max_cost_usd is not None:
            spent = Declined(402, "cost_limit", f"The run reached its cost cap of ${max_cost_usd:g}.")
            self._cap = Cap(max(1, round(max_cost_usd * 1e9)), 0, spent)
        self._file = path.open("xb")
        self._written = self._synced = 0
        self._syncing = asyncio.Lock()
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)

    @contextlib.asynccontextmanager
    async def permit(self, expected: Tokens, *, free: bool) -> AsyncIterator[None]:
        if free or self._cap is None:
            yield
            return
        try:
            async with self._cap.holding(cost_of(expected, self._price) or 0):
                yield
        except Declined as declined:
            if declined.code == "cost_limit":
                self.problem = self.problem or declined.message
            raise

    async def keep(self, call: RecordedCall, counted: Tokens) -> None:
        self._charge(counted)
        await self._append(msgspec.json.encode(call) + b"\n")
        if not call.free:
            self.summaries.append(_summary(call))

    def lose(self, tokens: Tokens) -> None:
        self._charge(tokens)

    def provider_failed(self, failure: ProviderFailure) -> None:
        if failure.fatal:
            self.problem = self.problem or failure.message

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()

    def _charge(self, tokens: Tokens) -> None:
        if self._cap:
            self._cap.charge(cost_of(tokens, self._price) or 0)

    async def _append(self, line: bytes) -> None:
        self._file.write(line)
        self._written = mine = self._written + 1
        async with self._syncing:
            if self._synced < mine:
                self._file.flush()
                written = self._written
                await asyncio.get_running_loop().run_in_executor(None, os.fsync, self._file.fileno())
                self._synced = written


def _summary(call: RecordedCall) -> CallSummary:
    usage, cost = call.reply.usage, call.reply.usage.cost_nanodollars
    return CallSummary(
        route=call.request.route,
        status=call.status,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost_usd=None if cost is None else cost / 1e9,
        latency_ms=usage.latency_ms,
    )
