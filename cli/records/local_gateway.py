"""The gateway of `run --model` and `run --replay`, on the loopback, in a thread beside the harness."""

import asyncio
import contextlib
import os
import threading
import zlib
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future

import uvloop
from msgspec.structs import replace

from runstone.cli.output import note
from runstone.cli.records import store
from runstone.cli.records.calls import CallFile, calls_path, read_calls
from runstone.cli.records.formats import Run
from runstone.engine.domain.generation import GenerationSettings, ProviderType
from runstone.engine.domain.transcript import HarnessRequest, RecordedCall, Transcript
from runstone.engine.errors import InvalidInput
from runstone.engine.gateway.proxy.playback import Playback
from runstone.engine.gateway.proxy.protocols import Declined, sdk_variables
from runstone.engine.gateway.proxy.server import FixedModel, RecordingGateway
from runstone.engine.home import home
from runstone.engine.loopback import loopback_server
from runstone.engine.providers.adapters.reader import Tokens
from runstone.engine.providers.client import ModelClient
from runstone.engine.providers.endpoint import Endpoint
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.providers.settings import price_of, provider_named, split_model
from runstone.engine.settings import load_settings
from runstone.engine.wording import counted

_LANDING_SECONDS = 2
_DIFFERENCES_SHOWN = 5


class LocalGateway:
    """Whatever is wrong with the model or the record is raised here, before a run is begun."""

    _file: CallFile

    def __init__(self, model: str | None, replay: str | None, max_cost_usd: float | None) -> None:
        self._providers = load_settings(home()).providers
        self._replayed = None if replay is None else store.find_run(replay)
        self._transcript, self._max_cost_usd, self._price = Transcript(), max_cost_usd, None
        self._unseen: list[str] = []
        if self._replayed:
            self._model, self._type = _model_of(self._replayed)
            self._playback = _playback_of(self._replayed)
            return
        self._model, self._playback = model or "", Playback(())
        name = split_model(self._model)[0]
        try:
            self._type = Endpoint(name, provider_named(self._providers, name), os.environ).provider.type
        except ProviderFailure as failure:
            raise InvalidInput(failure.message) from None
        self._price = price_of(self._providers, self._model)
        if max_cost_usd is not None and self._price is None:
            raise InvalidInput(f"--max-cost needs a price for {model}. Give it one in runstone.toml.")

    def opened(self, run: Run) -> Run:
        replay_of = self._replayed.id if self._replayed else None
        return replace(run, model=self._model, provider_type=self._type, replay_of=replay_of)

    @contextlib.contextmanager
    def serving(self, run: Run) -> Iterator[dict[str, str]]:
        """Yields the variables that send a harness here."""
        self._file = CallFile(calls_path(run.id), self._price, self._max_cost_usd)
        variables: Future[dict[str, str]] = Future()
        stop: Future[None] = Future()

        async def serve() -> None:
            try:
                async with self._listening() as given:
                    variables.set_result(given)
                    await asyncio.wrap_future(stop)
            except Exception as error:
                if variables.done():
                    self._file.problem = f"The gateway failed, so calls may be unrecorded: {error!r}."
                else:
                    variables.set_exception(error)

        thread = threading.Thread(target=lambda: uvloop.run(serve()), daemon=True)
        thread.start()
        try:
            yield variables.result()
        finally:
            stop.set_result(None)
            thread.join()
            self._file.close()

    def closed(self, run: Run) -> Run:
        problem = self._file.problem
        if self._unseen and not problem:
            problem = f"{counted(len(self._unseen), 'request')} had no recorded reply. {self._unseen[0]}"
        elif self._playback.unused and not self._file.summaries:
            problem = problem or "The harness made none of the recorded calls, so the replay tested nothing."
        elif self._playback.unused:
            note(f"note: the harness did not make {counted(self._playback.unused, 'recorded call')}.")
        status = "failed" if problem and run.status == "succeeded" else run.status
        return replace(run, status=status, calls=self._file.summaries, gateway_error=problem)

    @contextlib.asynccontextmanager
    async def _listening(self) -> AsyncIterator[dict[str, str]]:
        name, settings = split_model(self._model)[1], GenerationSettings()
        async with ModelClient(self._providers) as models:
            line = None if self._replayed else await models.line(self._model, settings)
            model = FixedModel(name, self._type, settings, line)
            gateway = RecordingGateway(model, self._file, self._transcript, self._playback, self._played)
            async with loopback_server(gateway.handle) as origin:
                yield self._variables(gateway.key) | sdk_variables(origin, gateway.key, name)
                await gateway.close(_LANDING_SECONDS)
            if gateway.failure:
                self._file.problem = f"A call could not be recorded: {gateway.failure}."
            elif gateway.heard_another_protocol and not self._file.summaries:
                self._file.problem = self._file.problem or (
                    f"The harness speaks another protocol than the provider of {self._model}, so it made no "
                    "call. Calls are not translated: use another model, or that provider's SDK."
                )

    def _variables(self, key: str) -> dict[str, str]:
        """The gateway's key takes the place of real ones, and no proxy stands between the harness and it."""
        real_keys = ("ANTHROPIC_AUTH_TOKEN", *(provider.api_key_env for provider in self._providers.values()))
        # A replay may run where the provider's key is not set, and its harness still reads that variable.
        own = self._providers.get(split_model(self._model)[0])
        present = {*os.environ, own.api_key_env if own else None}
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        exempt = exempt if exempt == "*" else ",".join(filter(None, (exempt, "127.0.0.1")))
        keys = {name: key for name in real_keys if name and name in present}
        return keys | {"no_proxy": exempt, "NO_PROXY": exempt}

    async def _played(self, request: HarnessRequest, call: RecordedCall | None) -> None:
        if call:
            await self._file.keep(replace(call, request=self._transcript.add(request)), Tokens())
        elif self._replayed:
            is_shown = len(self._unseen) < _DIFFERENCES_SHOWN
            self._unseen.append(self._playback.difference(request) if is_shown else "")
            message = f"This request is not in the record of {self._replayed.id}. {self._unseen[-1]}"
            raise Declined(400, "not_recorded", message.strip())


def _model_of(run: Run) -> tuple[str, ProviderType]:
    if not (run.model and run.provider_type):
        raise InvalidInput(f"{run.id} recorded no calls. Record some with `runstone run --model P:M`.")
    if run.status == "running":
        raise InvalidInput(f"{run.id} is still running. Wait for it, or replay another run.")
    return run.model, run.provider_type


def _playback_of(run: Run) -> Playback:
    calls = list(read_calls(run))
    try:
        playback = Playback(calls)
        for call in calls:
            zlib.decompress(call.body)
    except (ValueError, zlib.error):
        raise InvalidInput(f"{calls_path(run.id)} has been edited or damaged. Restore it.") from None
    return playback
