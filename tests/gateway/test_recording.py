"""Streams, failures, what is stored, and what is given back from it."""

import asyncio
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runstone.engine.domain.transcript import HarnessRequest, StoredRequest, Transcript
from tests.gateway.rig import KINDS, gateway_to
from tests.support.provider_replies import reply_body, stream_of
from tests.support.providers import Streamed, error, hang_up, never

LAST_WORDS = {
    "openai": b'"finish_reason": "stop"',
    "responses": b"response.completed",
    "anthropic": b"end_turn",
    "google-ai": b"STOP",
}


@pytest.mark.parametrize("kind", KINDS)
async def test_tokens_are_passed_on_while_the_provider_is_still_writing(kind):
    events = stream_of(kind, reply_body(kind, "firstlater"))
    written = events[: 1 + next(n for n, event in enumerate(events) if b'"first"' in event)]
    async with gateway_to(kind, Streamed(written, then=never)) as rig, rig.request(stream=True) as response:
        assert await response.content.readexactly(len(b"".join(written))) == b"".join(written)


@pytest.mark.parametrize("kind", KINDS)
async def test_the_end_of_a_stream_waits_until_its_call_is_durable(kind):
    events, asked, durable = stream_of(kind, reply_body(kind, "Hello")), asyncio.Event(), asyncio.Event()
    async with gateway_to(kind, Streamed(events)) as rig:

        async def keep(*_):
            asked.set()
            await durable.wait()

        rig.store.keep = keep
        options = {"stream_options": {"include_usage": True}} if kind == "openai" else {}
        async with rig.request(stream=True, **options) as response:
            await asked.wait()
            await asyncio.sleep(0.02)
            early = response.content.read_nowait()
            durable.set()
            assert LAST_WORDS[kind] not in early
            assert early + await response.read() == b"".join(events)


async def test_a_call_that_cannot_be_kept_gives_no_reply_and_ends_the_calls():
    async with gateway_to("openai") as rig:
        rig.store.close()
        assert [(await rig.ask())[0], (await rig.ask())[0], len(rig.provider.calls)] == [500, 401, 1]


async def test_tokens_are_counted_for_a_stream_whose_harness_did_not_ask_for_them():
    async with gateway_to("openai") as rig:
        _, text = await rig.ask(stream=True)
        assert ('"choices": []' in text, rig.recorded[0].reply.usage.input_tokens) == (False, 11)


async def test_a_server_that_refuses_what_the_gateway_adds_is_asked_without_it():
    async with gateway_to("openai", error("openai", 400, "Unknown field stream_options"), "Hello") as rig:
        assert [(await rig.ask(stream=True))[0] for _ in range(2)] == [200, 200]
        assert ["stream_options" in call.body for call in rig.provider.calls] == [True, False, False]


async def test_a_busy_provider_is_tried_again_but_a_full_context_is_the_harnesss_to_mend():
    full = error("openai", 400, "Too long", code="context_length_exceeded")
    async with gateway_to("openai", error("openai", 429, "Slow down"), "Hello", full) as rig:
        assert (await rig.ask())[0] == 200
        status, text = await rig.ask()
        assert (status, json.loads(text), rig.recorded[0].reply.usage.retries) == (
            400,
            json.loads(full.body),
            1,
        )


async def test_an_overload_before_the_first_token_is_tried_again():
    start = stream_of("anthropic", reply_body("anthropic", "Hello"))[0]
    overloaded = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
    async with gateway_to("anthropic", Streamed([start, overloaded], gap=0.01), "Hello") as rig:
        _, text = await rig.ask(stream=True)
        assert (text.count("event: message_start"), "error" in text) == (1, False)


async def test_a_route_that_the_provider_or_the_model_lacks_is_the_harnesss_to_mend():
    async with gateway_to("openai") as rig:
        assert await rig.refusal(kind="responses") == (
            404,
            "Runstone: The provider 'lab' does not serve /responses.",
        )
    async with gateway_to("responses") as rig:
        status, message = await rig.refusal(kind="openai")
        assert (status, "v1/responses" in message, rig.store.problem) == (404, True, None)


async def test_a_stream_that_breaks_off_ends_in_the_protocols_error_and_is_not_asked_again():
    begun = stream_of("anthropic", reply_body("anthropic", "Hello"))[:3]
    async with gateway_to("anthropic", Streamed(begun, gap=0.01, then=hang_up)) as rig:
        _, text = await rig.ask(stream=True)
        assert text.startswith(b"".join(begun).decode() + "event: error\n")
        assert len(rig.provider.calls) == 1


async def test_recorded_requests_get_their_own_replies_in_any_order_and_only_the_rest_is_bought():
    count = iter(range(100))
    async with gateway_to("openai", lambda _: f"reply {next(count)}") as first:
        before = await asyncio.gather(*(first.ask(said, stream=said == "b") for said in "aabbc"))
    async with gateway_to("openai", "new", earlier=first.recorded) as second:
        after = await asyncio.gather(*(second.ask(said, stream=said == "b") for said in "cbaba"))
        assert sorted(zip("cbaba", after, strict=True)) == sorted(zip("aabbc", before, strict=True))
        assert second.provider.calls == []
        assert "new" in (await second.ask("a"))[1]


def test_a_conversation_is_stored_in_proportion_to_its_length():
    def stored_bytes(turns):
        transcript, fields = Transcript(), {"tools": ["a long schema" * 50]}
        messages = [{"content": f"{turn:05} {'words ' * 20}"} for turn in range(turns)]
        requests = (HarnessRequest("route", messages[:turn], fields) for turn in range(turns))
        return sum(len(msgspec.json.encode(transcript.add(request))) for request in requests)

    assert stored_bytes(200) < 10.5 * stored_bytes(20)


pieces = st.sampled_from(["a", 1, None, {"x": 1, "y": [2]}, {"y": [2], "x": 1}, "1"])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.lists(pieces, max_size=4), st.dictionaries(st.sampled_from("fg"), pieces))))
def test_every_request_is_read_back_as_it_was_made(made):
    requests = [HarnessRequest("route", *parts) for parts in made]
    written, read = Transcript(), Transcript()
    stored = msgspec.json.encode([written.add(request) for request in requests])
    keys = [read.read(request) for request in msgspec.json.decode(stored, type=list[StoredRequest])]
    assert [read.request(key) for key in keys] == requests
    assert [read.key_of(request) for request in requests] == keys
