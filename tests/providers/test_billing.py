"""All that a provider bills is counted, whether or not it ends up in a reply."""

import asyncio

import pytest

from runstone.engine.domain.generation import Message, ModelRequest
from tests.gateway.rig import KINDS as HARNESS_KINDS
from tests.gateway.rig import gateway_to
from tests.support.deployment import eventually
from tests.support.provider_replies import reply_body, stream_of
from tests.support.providers import MODEL, TYPES, Streamed, ask, connected, error, failure_of, never

REQUEST = ModelRequest((Message("user", "word" * 100),))


def unfinished(kind):
    """A stream that ends after the first half of a text of 2,000 tokens."""
    events = stream_of(kind, reply_body(kind, "".join(f"{n:04}" for n in range(2_000))))
    first_half = next(n for n, each in enumerate(events) if b"00010002" in each and b"1999" not in each)
    return Streamed(events[: first_half + 1])


@pytest.mark.parametrize("kind", TYPES)
async def test_a_broken_try_is_reported_apart_from_the_reply_that_follows(kind):
    lost = []
    async with connected(kind, unfinished(kind), error(kind, 500, "No."), "4") as (_, client):
        reply = await client.complete(f"lab:{MODEL}", REQUEST, lose=lost.append)
    assert (reply.text, reply.usage.output_tokens) == ("4", 7)
    assert [(bool(tokens.input), tokens.output) for tokens in lost] == [(True, 1_000)]


async def test_a_call_that_times_out_costs_its_prompt():
    lost = []
    async with connected("openai", never, timeout_seconds=0.01) as (_, client):
        await failure_of(client.complete(f"lab:{MODEL}", REQUEST, lose=lost.append))
    assert [(tokens.input >= 100, tokens.output) for tokens in lost] == [(True, 0)] * 2


async def test_the_parts_of_a_reply_that_is_given_up_are_lost():
    lost, body = [], reply_body("google-ai", "First part")
    body["candidates"][0] |= {"finishReason": "CONTINUATION", "continuationToken": "next"}
    async with connected("google-ai", body, never) as (server, client):
        call = asyncio.create_task(client.complete(f"lab:{MODEL}", REQUEST, lose=lost.append))
        await eventually(lambda: len(server.calls) == 2)
        call.cancel()
        await asyncio.wait([call])
    assert [(tokens.input, tokens.output) for tokens in lost] == [(11, 7)]


@pytest.mark.parametrize("kind", HARNESS_KINDS)
async def test_a_harness_pays_for_a_stream_that_breaks_off(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with gateway_to(kind, unfinished(kind), max_cost=3) as rig:
        assert [(await rig.ask(stream=True))[0] for _ in range(3)] == [200, 200, 402]


@pytest.mark.parametrize(("total", "output"), [(135, 103), (41, 9), (None, 9), (32, 9)])
async def test_reasoning_that_is_only_in_the_total_counts_as_output(total, output):
    body = reply_body("openai", "4")
    body["usage"] = {"prompt_tokens": 32, "completion_tokens": 9, "total_tokens": total}
    async with connected("openai-compatible", body) as (_, client):
        assert (await ask(client)).usage.output_tokens == output
