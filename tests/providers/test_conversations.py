import json

import msgspec
import pytest
from aiohttp import web

from runstone.engine.domain.generation import Function, Message, ModelRequest, Reply, Tool, ToolCall
from runstone.engine.loopback import loopback_server
from runstone.engine.providers.adapters.reader import Tokens
from runstone.engine.providers.replies import cost_of
from runstone.engine.providers.scripted import scripted_endpoint
from runstone.engine.providers.settings import Price
from runstone.engine.providers.tool_names import ToolNames
from tests.support.provider_replies import SIGNATURE, reply_body, stream_of
from tests.support.providers import KINDS, MODEL, Says, Streamed, ask, client_for, connected, error

each_kind = pytest.mark.parametrize("kind", KINDS)
SHELL = Tool(Function("os.run", "Run it.", {"type": "object", "properties": {"z": {"type": "string"}}}))
CALLS = [("os_run", {"z": "ls", "a": 1}), ("os_run", {"z": "pwd"})]
START = (Message("system", "Be brief."), Message("user", "Look around."))


async def two_turns(client, conversation="trial-1"):
    """Returns the first reply, which goes back as it would after being stored."""

    async def send(*messages):
        request = ModelRequest((*START, *messages), tools=(SHELL,), conversation=conversation)
        return await client.complete(f"lab:{MODEL}", request)

    reply = msgspec.json.decode(msgspec.json.encode(await send(), order="sorted"), type=Reply)
    results = (
        Message("tool", f"result {n}", tool_call_id=call.id) for n, call in enumerate(reply.tool_calls)
    )
    await send(reply.as_message(), *results)
    return reply


@each_kind
@pytest.mark.parametrize("sent_as", [Says, dict])
async def test_tool_calls_are_read_under_their_own_names_and_answered(kind, sent_as):
    async with connected(kind, sent_as(reply_body(kind, "On it.", calls=CALLS)), "Done.") as (server, client):
        reply = await two_turns(client)
    assert [(call.name, call.parsed_arguments()) for call in reply.tool_calls] == [
        ("os.run", arguments) for _, arguments in CALLS
    ]
    assert (reply.text, reply.usage.finish_reason) == ("On it.", "stop")
    assert len({call.id for call in reply.tool_calls}) == 2
    second = json.dumps(server.calls[1].body)
    assert "os.run" not in second
    assert second.index("pwd") < second.index("result 0") < second.index("result 1")
    assert "tools" not in reply.settings_sent


@pytest.mark.parametrize(
    ("kind", "given", "returned"),
    [
        ("anthropic", lambda body: body["content"], lambda sent: sent["messages"][1]["content"]),
        ("google-ai", lambda body: body["candidates"][0]["content"], lambda sent: sent["contents"][1]),
        ("responses", lambda body: body["output"], lambda sent: sent["input"][2:-2]),
        ("openai-compatible", lambda body: body["choices"][0]["message"], lambda sent: sent["messages"][2]),
        ("ollama", lambda body: body["message"]["thinking"], lambda sent: sent["messages"][2]["thinking"]),
    ],
)
async def test_reasoning_and_its_signature_go_back_unchanged(kind, given, returned):
    body = reply_body(kind, "On it.", reasoning="Let me see.", calls=CALLS)
    if kind == "anthropic":
        body["content"].insert(1, {"type": "redacted_thinking", "data": "opaque"})
    async with connected(kind, Says(body), "Done.") as (server, client):
        await two_turns(client)
    assert returned(server.calls[1].body) == given(body)


def chunks(*deltas):
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": "tool_calls"}]
    return Streamed([f"data: {json.dumps({'choices': [choice]})}\n\n".encode() for choice in choices])


async def test_a_gateways_reasoning_details_and_signatures_are_put_together_and_go_back():
    detail, signed = {"type": "reasoning.text", "index": 0}, {"google": {"thought_signature": SIGNATURE}}
    pieces = [{"text": "Let me "}, {"text": "see."}, {"signature": SIGNATURE}]
    call = {"id": "a", "function": {"name": "os_run", "arguments": "{}"}, "extra_content": signed}
    stream = chunks(*({"reasoning_details": [detail | piece]} for piece in pieces), {"tool_calls": [call]})
    async with connected("openai-compatible", stream, "Done.") as (server, client):
        await two_turns(client)
    turn = server.calls[1].body["messages"][2]
    assert turn["reasoning_details"] == [detail | {"text": "Let me see.", "signature": SIGNATURE}]
    assert turn["tool_calls"][0]["extra_content"] == signed


@pytest.mark.parametrize("marks", [({"id": "a", "index": 0}, {"id": "b", "index": 0}), ({}, {})])
async def test_calls_are_told_apart_on_servers_that_do_not_number_them(marks):
    function = {"name": "os_run", "arguments": {"z": "ls"}}
    stream = chunks(*({"tool_calls": [mark | {"function": function}]} for mark in marks))
    async with connected("openai-compatible", stream, "Done.") as (_, client):
        assert [call.parsed_arguments() for call in (await two_turns(client)).tool_calls] == [{"z": "ls"}] * 2


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
async def test_malformed_arguments_are_kept_as_text_and_go_back_in_a_form_that_is_taken(kind):
    async with connected(kind, Says(reply_body(kind, "", calls=[("os_run", '{"z": "l')])), "Sorry.") as (
        server,
        client,
    ):
        (call,) = (await two_turns(client)).tool_calls
    assert (call.arguments, call.parsed_arguments()) == ('{"z": "l', None)
    assert "malformed_arguments" in str(server.calls[1].body)


@pytest.mark.parametrize(
    ("kind", "response"),
    [
        ("ollama", error("ollama", 500, "error parsing tool call: raw='run(credit balance', err=EOF")),
        (
            "openai-compatible",
            error("openai", 400, "Failed.", code="tool_use_failed", failed_generation="run("),
        ),
        ("google-ai", {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "run("}]}),
    ],
)
async def test_a_call_that_the_provider_cannot_parse_is_the_models_reply(kind, response):
    async with connected(kind, response, "Sorry.") as (_, client):
        (call,) = (await two_turns(client)).tool_calls
    assert (call.name, "run(" in call.arguments) == ("unreadable_call", True)


async def test_an_interrupted_replys_unsigned_thinking_does_not_go_back():
    stream = stream_of("anthropic", reply_body("anthropic", "", reasoning="Let me see."))[:3]
    blocked = b'data: {"type": "error", "error": {"message": "Blocked by content filtering policy"}}\n\n'
    async with connected("anthropic", Streamed([*stream, blocked]), "Done.") as (server, client):
        await two_turns(client)
    assert "thinking" not in str(server.calls[1].body)


@pytest.mark.parametrize(
    ("kind", "hint"),
    [("anthropic", "cache_control"), ("openai", "prompt_cache_key"), ("responses", "prompt_cache_key")],
)
async def test_a_conversation_alone_is_cached_and_a_server_may_refuse_that(kind, hint):
    calling = Says(reply_body(kind, "", calls=CALLS))
    async with connected(kind, calling) as (server, client):
        await two_turns(client), await two_turns(client, conversation=None)
        assert [str(call.body).count(hint) for call in server.calls] == [1, 1, 0, 0]
        server.replies = [lambda call: error(kind, 400, f"No {hint}.") if hint in str(call.body) else calling]
        assert (await two_turns(client)).tool_calls


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "ollama"])
@pytest.mark.parametrize(("cache_read", "cost"), [(0.5, 3 * 2000 + 8 * 500), (None, 11 * 2000)])
async def test_cached_tokens_are_counted_and_priced(kind, cache_read, cost):
    prices = {MODEL: Price(2, 0, cache_read=cache_read)}
    async with connected(kind, Says(reply_body(kind, "4", cached=8)), prices=prices) as (_, client):
        usage = (await two_turns(client)).usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.cost_nanodollars) == (11, 8, cost)


@pytest.mark.parametrize(
    ("price", "microdollars"),
    [
        (Price(2, 0, cache_write=3, cache_write_1h=5), 22 + 60 * 3 + 40 * 5),
        (Price(2, 0, cache_write=3), 22 + 60 * 3 + 40 * 4),
        (Price(2, 0), 22 + 60 * 2.5 + 40 * 4),
    ],
)
async def test_tokens_written_to_the_cache_are_priced_by_how_long_they_are_kept(price, microdollars):
    body = reply_body("anthropic", "4")
    by_lifetime = {"ephemeral_5m_input_tokens": 60, "ephemeral_1h_input_tokens": 40}
    body["usage"] |= {"cache_creation_input_tokens": 100, "cache_creation": by_lifetime}
    async with connected("anthropic", Says(body), prices={MODEL: price}) as (_, client):
        reply = await two_turns(client)

    assert (reply.usage.input_tokens, reply.usage.cache_write_tokens) == (111, 100)
    # A harness's cap is charged from the counts on record.
    assert reply.usage.cost_nanodollars == cost_of(Tokens.charged_for(reply, 0), price) == microdollars * 1000


@each_kind
async def test_a_chat_keeps_every_message_and_the_order_of_its_turns(kind):
    roles = ("system", "system", "user", "assistant", "user", "user")
    chat = tuple(Message(role, f"<{n}>") for n, role in enumerate(roles))
    async with connected(kind) as (server, client):
        await client.complete(f"lab:{MODEL}", ModelRequest(chat))
    sent = json.dumps(server.calls[0].body)
    places = [sent.index(message.content) for message in chat]
    assert places == sorted(places)
    assert ('"role": "model"' if kind == "google-ai" else '"role": "assistant"') in sent[
        places[2] : places[3]
    ]


def test_names_that_would_be_spelt_alike_stay_apart():
    names = ["a.b", "a_b", "a:b", "9", "é" * 70, "è" * 70]
    tools = tuple(Tool(Function(name)) for name in names)
    spelling = ToolNames(tools)
    sent = [tool.function.name for tool in spelling.applied_to(ModelRequest((), tools=tools)).tools]
    assert [spelling.original(name) for name in sent] == names
    assert all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in sent)


async def test_a_model_that_takes_tools_only_in_the_responses_api_keeps_chat_completions_for_the_rest():
    paths = []

    async def handle(request):
        paths.append(request.path.removeprefix("/v1/"))
        if paths[-1] != "responses" and "tools" in await request.json():
            return error("openai", 400, "Function tools are not supported here. Use /v1/responses.")
        return web.json_response(reply_body(paths[-1], "4"))

    async with loopback_server(handle) as origin, client_for("openai", f"{origin}/v1") as client:
        await two_turns(client)
        await ask(client, seed=1)
    assert paths == ["chat/completions", "responses", "responses", "chat/completions"]


async def test_a_script_can_call_tools():
    def script(_, messages):
        return Reply("", tool_calls=(ToolCall("a", "os_run", "{}"),)) if len(messages) == 2 else "Done."

    async with scripted_endpoint(script) as url, client_for("openai-compatible", url) as client:
        assert (await two_turns(client)).tool_calls == (ToolCall("a", "os.run", "{}"),)
