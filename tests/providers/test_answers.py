import asyncio

import msgspec
import pytest

from runstone.engine.providers.settings import Price
from tests.support.provider_replies import reply_body
from tests.support.providers import KINDS, MODEL, Says, ask, connected, error

each_type = pytest.mark.parametrize("kind", KINDS)


def choice(message, finish_reason="stop"):
    return {"choices": [{"message": message, "finish_reason": finish_reason}]}


@pytest.mark.parametrize(
    ("kind", "sent"),
    [
        ("openai-compatible", {"model": MODEL, "stream": True, "stream_options": {"include_usage": True}}),
        ("openai", {"model": MODEL, "stream": True, "stream_options": {"include_usage": True}}),
        ("responses", {"model": MODEL, "stream": True, "store": False}),
        ("anthropic", {"model": MODEL, "max_tokens": 128_000, "stream": True}),
        ("google-ai", {}),
        (
            "ollama",
            {
                "model": MODEL,
                "stream": True,
                "truncate": False,
                "shift": False,
                "options": {"num_ctx": 131_072},
            },
        ),
    ],
)
async def test_no_setting_is_sent_unless_chosen_or_needed_and_the_record_equals_the_wire(kind, sent):
    async with connected(kind) as (server, client):
        reply = await ask(client)
    prompt = {"messages", "system", "input", "contents", "systemInstruction"}
    on_wire = {name: value for name, value in server.calls[0].body.items() if name not in prompt}
    assert reply.settings_sent == on_wire == sent


@each_type
async def test_a_temperature_of_zero_counts_as_chosen(kind):
    async with connected(kind) as (server, client):
        await ask(client, temperature=0.0)
    assert b'"temperature":0.0' in msgspec.json.encode(server.calls[0].body)


@pytest.mark.parametrize("setting", [{"temperature": 0.0}, {"top_p": 0.5}])
async def test_a_sampling_setting_goes_to_the_last_anthropic_version_that_takes_it(setting):
    async with connected("anthropic") as (server, client):
        await ask(client, **setting)
    assert server.calls[0].headers["anthropic-version"] == "2023-06-01"


@each_type
async def test_reasoning_is_kept_apart_from_the_answer(kind):
    async with connected(kind, reply_body(kind, "4", reasoning="Perhaps 5.")) as (_, client):
        reply = await ask(client)
    assert (reply.text, reply.reasoning, reply.usage.finish_reason) == ("4", "Perhaps 5.", "stop")


@pytest.mark.parametrize(
    "message",
    [
        {"content": "4", "reasoning": "Hm."},
        {"content": [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "4"}]},
    ],
)
async def test_compatible_servers_other_spellings_of_reasoning_are_read(message):
    async with connected("openai-compatible", choice(message)) as (_, client):
        reply = await ask(client)
    assert (reply.text, reply.reasoning) == ("4", "Hm.")


@each_type
@pytest.mark.parametrize("text", ["def ma", ""])
async def test_a_reply_cut_off_at_the_limit_is_an_answer_and_is_not_asked_for_again(kind, text):
    async with connected(kind, reply_body(kind, text, cut_off=True)) as (server, client):
        reply = await ask(client)
    assert (reply.text, reply.usage.finish_reason, len(server.calls)) == (text, "length", 1)


async def test_openais_400_for_a_reply_that_ran_out_of_tokens_is_a_cut_off_answer():
    words = "Could not finish the message because max_tokens or model output limit was reached."
    async with connected("openai", error("openai", 400, words)) as (_, client):
        reply = await ask(client, max_tokens=5)
    assert (reply.text, reply.usage.finish_reason) == ("", "length")


@pytest.mark.parametrize(
    ("kind", "response"),
    [
        ("openai", choice({"content": None, "refusal": "No."})),
        ("openai", choice(None, "content_filter")),
        ("openai", error("openai", 400, "Filtered.", code="content_filter")),
        ("openai", error("openai", 400, "We've limited access to this content.", code="invalid_prompt")),
        ("openai", error("openai", 403, "Flagged.", code=403, metadata={"flagged_input": "What..."})),
        ("openai", error("openai", 403, "Request blocked: injection patterns detected", code=403)),
        ("responses", {"status": "failed", "error": {"code": "bio_policy", "message": "No."}}),
        (
            "responses",
            {"status": "completed", "output": [{"type": "message", "content": [{"refusal": "No."}]}]},
        ),
        ("anthropic", {"content": [], "stop_reason": "refusal"}),
        ("google-ai", {"promptFeedback": {"blockReason": "SAFETY"}}),
        ("google-ai", {"candidates": [{"finishReason": "RECITATION"}]}),
    ],
)
async def test_a_refusal_is_an_answer_marked_as_filtered(kind, response):
    async with connected(kind, response) as (server, client):
        reply = await ask(client)
    assert (reply.usage.finish_reason, len(server.calls)) == ("content_filter", 1)


@each_type
async def test_a_lone_surrogate_and_nul_arrive_as_text_that_can_be_stored(kind):
    async with connected(kind, "a\0b\ud83c") as (_, client):
        assert (await ask(client)).text == "a\0b\ufffd"


@pytest.mark.parametrize("usage", [None, "many", {"prompt_tokens": -1, "completion_tokens": 1.5}])
async def test_odd_figures_are_unknown_and_lose_no_answer(usage):
    body = reply_body("openai", "4") | {"usage": usage, "model": "a\0b"}
    async with connected("openai", body, prices={MODEL: Price(1, 1)}) as (_, client):
        reply = await ask(client)
    assert reply.text == "4"
    assert msgspec.to_builtins(reply.usage).keys() <= {"latency_ms"}


@each_type
async def test_cost_follows_from_the_operators_prices(kind):
    async with connected(kind, prices={MODEL: Price(input=3, output=15)}) as (_, client):
        assert (await ask(client)).usage.cost_nanodollars == 11 * 3_000 + 7 * 15_000


async def test_a_model_that_takes_no_schema_is_asked_again_without_one():
    async with connected("openai", error("openai", 400, "No response_format here."), "4") as (server, client):
        reply = await ask(client, schema={"type": "object"})
    assert ["response_format" in call.body for call in server.calls] == [True, False]
    assert "response_format" not in reply.settings_sent


async def test_calls_in_flight_reach_the_providers_concurrency_and_never_pass_it():
    full, in_flight, most = asyncio.Event(), 0, 0

    async def held(_):
        nonlocal in_flight, most
        in_flight += 1
        most = max(most, in_flight)
        if in_flight == 3:
            asyncio.get_running_loop().call_later(0.02, full.set)
        await full.wait()
        in_flight -= 1
        return "4"

    async with connected("openai", held, concurrency=3) as (_, client):
        await asyncio.gather(*(ask(client) for _ in range(10)))
    assert most == 3


def stopped(**told):
    return {"choices": [{"message": {"content": "4"}, "finish_reason": "stop"} | told]}


@pytest.mark.parametrize(
    ("kind", "body", "hit"),
    [
        ("anthropic", Says(reply_body("anthropic", "4") | {"stop_reason": "stop_sequence"}), True),
        ("anthropic", "4", False),
        ("openai-compatible", stopped(stop_reason="END"), True),
        ("openai-compatible", stopped(matched_stop="END"), True),
        ("openai-compatible", stopped(native_finish_reason="stop_sequence"), True),
        ("openai-compatible", stopped(stop_reason=128009), False),
        ("openai", "4", False),
    ],
)
async def test_a_stop_string_is_recorded_as_hit_only_where_the_provider_says_so(kind, body, hit):
    async with connected(kind, body) as (_, client):
        assert (await ask(client, stop=("END",))).usage.hit_stop_string is hit
