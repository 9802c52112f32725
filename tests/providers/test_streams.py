import itertools
import json
import tracemalloc

import pytest
from aiohttp import web

from runstone.engine.domain.generation import MAX_ANSWER_BYTES
from runstone.engine.providers.settings import Price
from tests.support.provider_replies import INPUT_TOKENS, OUTPUT_TOKENS, reply_body, stream_of
from tests.support.providers import (
    KINDS,
    MODEL,
    Says,
    Streamed,
    ask,
    connected,
    error,
    failure_of,
    hang_up,
    never,
)

each_kind = pytest.mark.parametrize("kind", KINDS)
TEXT = "Vier: 四 🎉\u2028\r\n\ndata: [DONE]"


def events(kind, text=TEXT, **more):
    return stream_of(kind, reply_body(kind, text, **more))


def first_half(kind, text="ONE TWO"):
    """The events up to the one with the first half of the text."""
    stream = events(kind, text)
    half = json.dumps(text[: len(text) // 2]).encode()
    return stream[: next(place for place, event in enumerate(stream) if half in event) + 1]


def for_ever(kind, piece):
    *start, last = first_half(kind, piece * 2)
    return itertools.chain(start, itertools.repeat(last))


def in_stream(kind, problem):
    return (
        json.dumps(problem).encode() + b"\n"
        if kind == "ollama"
        else f"data: {json.dumps(problem)}\n\n".encode()
    )


@each_kind
async def test_a_stream_reads_the_same_wherever_the_network_cuts_it(kind):
    raw = b"".join(events(kind, reasoning="Hm.")).replace(rb"\u56db", "四".encode())
    async with connected(kind, Streamed(raw[n : n + 7] for n in range(0, len(raw), 7))) as (server, client):
        reply = await ask(client)
    assert server.calls[0].streams
    assert (reply.text, reply.reasoning, reply.usage.finish_reason) == (TEXT, "Hm.", "stop")
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (INPUT_TOKENS, OUTPUT_TOKENS)


@each_kind
async def test_a_mislabelled_stream_and_a_mislabelled_whole_reply_are_both_read(kind):
    stream = web.Response(body=b"".join(events(kind)).rstrip(), content_type="application/json")
    whole = web.Response(
        text="\n " + json.dumps(reply_body(kind, TEXT), indent=1), content_type="text/event-stream"
    )
    async with connected(kind, stream, whole, max_retries=0) as (_, client):
        assert [(await ask(client)).text for _ in range(2)] == [TEXT, TEXT]


@each_kind
@pytest.mark.parametrize("then", [None, hang_up])
async def test_a_stream_that_is_cut_short_is_a_fault_and_never_a_short_answer(kind, then):
    async with connected(kind, Streamed(first_half(kind), then=then), max_retries=1) as (server, client):
        assert (await failure_of(ask(client))).code == "connection_lost"
    assert len(server.calls) == 2


@each_kind
async def test_an_error_in_mid_stream_is_retried_and_leaves_nothing_of_the_first_try(kind):
    problem = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    async with connected(kind, Streamed([*first_half(kind), in_stream(kind, problem)]), "4") as (_, client):
        reply = await ask(client)
    assert (reply.text, reply.usage.retries) == ("4", 1)


@pytest.mark.parametrize(
    ("kind", "problem", "finish"),
    [
        ("anthropic", {"message": "Output blocked by content filtering policy"}, "content_filter"),
        ("responses", {"code": "invalid_prompt", "message": "No."}, "content_filter"),
        ("openai-compatible", {"message": "Context size has been exceeded."}, "length"),
        ("ollama", "prediction aborted, token repeat limit reached", "length"),
    ],
)
async def test_an_error_that_the_models_own_words_caused_ends_its_reply_there(kind, problem, finish):
    stream = Streamed([*first_half(kind), in_stream(kind, {"error": problem})])
    async with connected(kind, stream, "4") as (_, client):
        reply = await ask(client)
    assert (reply.text, reply.usage.finish_reason) == ("ONE", finish)


@pytest.mark.parametrize(
    "looping",
    [
        reply_body("ollama", "It is" + " so" * 31) | {"done": False},
        Streamed(events("ollama", "It is" + " so" * 31)[:-1]),
        Streamed(events("ollama", "It is" + "\n" * 31)[:-1]),
        Streamed(events("ollama", "", reasoning="Hm" + "." * 31)[:-1]),
        error("ollama", 500, "prediction aborted, token repeat limit reached"),
    ],
)
async def test_a_looping_ollama_model_gets_no_second_chance(looping):
    async with connected("ollama", looping, "4") as (server, client):
        assert (await ask(client)).usage.finish_reason == "length"
    assert len(server.calls) == 1


async def test_an_answer_is_kept_when_only_its_token_counts_are_lost():
    async with connected("openai", Streamed(events("openai")[:-2], gap=0.01, then=hang_up)) as (_, client):
        reply = await ask(client)
    assert (reply.text, reply.usage.retries, reply.usage.output_tokens) == (TEXT, 0, None)


async def test_a_stream_that_ends_in_good_order_with_nothing_said_is_no_answer():
    async with connected("openai", Streamed([b": wait\n\n", b"data: [DONE]\n\n"]), max_retries=0) as (
        _,
        client,
    ):
        assert (await failure_of(ask(client))).code == "invalid_response"


async def test_a_server_that_holds_the_connection_after_its_last_event_holds_up_no_reply():
    async with connected("openai", Streamed(events("openai"), then=never)) as (_, client):
        assert (await ask(client)).text == TEXT


@each_kind
async def test_streamed_calls_share_a_connection(kind):
    async with connected(kind) as (server, client):
        for _ in range(3):
            await ask(client)
    assert len({id(call.request.protocol) for call in server.calls}) == 1


async def test_the_timeout_bounds_silence_and_not_a_long_reply():
    slow = Streamed([b": thinking\n\n"] * 20 + events("openai"), gap=0.05)
    async with connected("openai", slow, timeout_seconds=1, max_retries=0) as (_, client):
        assert (await ask(client)).usage.latency_ms > 1000
    stalled = Streamed(first_half("openai"), then=never)
    async with connected("openai", stalled, timeout_seconds=0.1) as (_, client):
        assert (await failure_of(ask(client))).code == "timeout"


async def test_at_the_overall_bound_a_writing_model_is_cut_off_and_an_idle_server_has_failed():
    writing = Streamed(for_ever("openai", "ha"), gap=0.01)
    idle = Streamed(itertools.repeat(b": thinking\n\n"), gap=0.01)
    async with connected("openai", writing, idle, max_reply_seconds=0.5) as (server, client):
        reply, failure = await ask(client), await failure_of(ask(client))
    assert (reply.text[:2], reply.usage.finish_reason, failure.code) == ("ha", "length", "timeout")
    assert "max_reply_seconds" in failure.message
    assert len(server.calls) == 2


@each_kind
async def test_an_endless_reply_is_cut_off_in_bounded_memory_and_judged(kind):
    async with connected(kind, Streamed(for_ever(kind, "xé" * 20_000))) as (server, client):
        tracemalloc.start()
        try:
            reply = await ask(client)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert MAX_ANSWER_BYTES - 2 <= len(reply.text.encode()) <= MAX_ANSWER_BYTES
    assert (reply.usage.finish_reason, len(server.calls)) == ("length", 1)
    assert peak < 15 * MAX_ANSWER_BYTES


@pytest.mark.parametrize(
    ("kind", "piece", "streamed"),
    [*((kind, "x" * 17, False) for kind in KINDS), ("openai", "xxxxx", False), ("openai", "語" * 6, True)],
)
async def test_an_oversized_reply_in_one_piece_is_cut_off_and_judged(kind, piece, streamed):
    body = reply_body(kind, piece * 1_000_000)
    async with connected(kind, Says(body) if streamed else body) as (server, client):
        reply = await ask(client)
    assert reply.text.startswith(piece * 1000)
    assert len(reply.text.encode()) <= MAX_ANSWER_BYTES
    assert (reply.usage.finish_reason, len(server.calls)) == ("length", 1)


async def test_a_server_that_refuses_stream_options_is_asked_without_them_from_then_on():
    def strict(call):
        return error("openai", 422, "Extra input: stream_options") if "stream_options" in call.body else "4"

    async with connected("openai-compatible", strict, max_retries=0) as (server, client):
        assert [(await ask(client)).text for _ in range(2)] == ["4", "4"]
    assert [call.streams for call in server.calls] == [True] * 3


@each_kind
async def test_a_server_that_refuses_to_stream_is_asked_for_whole_replies_from_then_on(kind):
    def plain(call):
        return error(kind, 400, "You must be verified to stream this model.") if call.streams else "4"

    async with connected(kind, plain, max_retries=0) as (server, client):
        assert [(await ask(client)).text for _ in range(2)] == ["4", "4"]
    assert [call.streams for call in server.calls] == [True, False, False]


async def test_a_priced_model_whose_streams_hold_no_token_counts_is_asked_for_whole_replies():
    def uncounted(call):
        return Says(reply_body("openai", "4") | ({"usage": None} if call.streams else {}))

    async with connected("openai-compatible", uncounted, prices={MODEL: Price(1, 1)}) as (_, client):
        assert [(await ask(client)).usage.cost_nanodollars for _ in range(2)] == [None, 18_000]


def unfinished(text, token):
    body = reply_body("google-ai", text)
    body["candidates"][0] |= {"finishReason": "CONTINUATION", "continuationToken": token}
    return Says(body)


async def test_gemini_is_continued_to_its_end_and_a_failed_part_is_resumed_not_begun_again():
    replies = (
        unfinished("One, ", "YQ=="),
        error("google-ai", 500, "Oops."),
        unfinished("two, ", "Yg=="),
        "three.",
    )
    async with connected("google-ai", *replies) as (server, client):
        reply = await ask(client)
    assert (reply.text, reply.usage.finish_reason) == ("One, two, three.", "stop")
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (3 * INPUT_TOKENS, 3 * OUTPUT_TOKENS)
    assert [call.body.get("continuationToken") for call in server.calls] == [None, "YQ==", "YQ==", "Yg=="]


async def test_a_continued_reply_that_fills_the_context_is_cut_off_and_judged():
    full = error("google-ai", 400, "The input token count exceeds the maximum number of tokens allowed.")
    async with connected("google-ai", unfinished("One, ", "YQ=="), full) as (_, client):
        reply = await ask(client)
    assert (reply.text, reply.usage.finish_reason) == ("One, ", "length")


@pytest.mark.parametrize(("max_tokens", "calls"), [(2 * OUTPUT_TOKENS, 2), (None, 64)])
async def test_gemini_is_not_continued_past_max_tokens_or_for_ever(max_tokens, calls):
    async with connected("google-ai", unfinished("On ", "YQ==")) as (server, client):
        reply = await ask(client, max_tokens=max_tokens)
    assert (reply.usage.finish_reason, len(server.calls)) == ("length", calls)
