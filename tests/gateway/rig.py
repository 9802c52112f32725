"""A gateway with a real file for its store, in front of a loopback provider."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import msgspec

from runstone.cli.records.calls import CallFile
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.domain.transcript import RecordedCall
from runstone.engine.gateway.proxy.playback import Playback
from runstone.engine.gateway.proxy.server import FixedModel, RecordingGateway
from runstone.engine.loopback import loopback_server
from runstone.engine.providers.settings import Price
from tests.support.providers import MODEL, FakeProvider, connected

PRICE = Price(input=1000, output=2000)
COST = 25_000_000
KINDS = ("openai", "responses", "anthropic", "google-ai")


@dataclass
class Rig:
    kind: str
    provider: FakeProvider
    gateway: RecordingGateway
    store: CallFile
    path: Path
    origin: str
    session: aiohttp.ClientSession

    @property
    def recorded(self):
        return [msgspec.json.decode(line, type=RecordedCall) for line in self.path.read_bytes().splitlines()]

    def request(self, said="Hello", *, stream=False, kind=None, key=None, headers=None, **fields):
        """`said` is a text, or the parts of one message."""
        kind, body = kind or self.kind, {"model": "another", "stream": stream}
        if kind == "google-ai":
            path = "/v1beta/models/another:" + (
                "streamGenerateContent?alt=sse" if stream else "generateContent"
            )
            body = {"contents": [{"parts": [{"text": said}] if isinstance(said, str) else said}]}
        else:
            path = {"responses": "/v1/responses", "anthropic": "/v1/messages"}.get(
                kind, "/v1/chat/completions"
            )
            body["input" if kind == "responses" else "messages"] = [{"role": "user", "content": said}]
        headers = {"Authorization": f"Bearer {key or self.gateway.key}"} | (headers or {})
        return self.session.post(self.origin + path, json=body | fields, headers=headers)

    async def ask(self, *said, **options):
        async with self.request(*said, **options) as response:
            return response.status, await response.text()

    async def refusal(self, *said, **options):
        status, text = await self.ask(*said, **options)
        return status, json.loads(text)["error"]["message"]


@asynccontextmanager
async def gateway_to(kind, *replies, settings=None, max_cost=None, earlier=(), **table):
    settings, path = settings or GenerationSettings(), Path(f"calls-{len(list(Path().iterdir()))}.jsonl")
    store, playback = CallFile(path, PRICE, max_cost), Playback(earlier)
    async with connected(kind, *replies, prices={MODEL: PRICE}, **table) as (provider, models):
        line = await models.line(f"lab:{MODEL}", settings)
        model = FixedModel(MODEL, line.endpoint.provider.type, settings, line)
        gateway = RecordingGateway(model, store, playback.transcript, playback, lambda *_: asyncio.sleep(0))
        async with loopback_server(gateway.handle) as origin, aiohttp.ClientSession() as session:
            yield Rig(kind, provider, gateway, store, path, origin, session)
            await gateway.close(0)
    store.close()
