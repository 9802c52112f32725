"""What a harness cannot do through the gateway."""

import asyncio
import json

import pytest

from runstone.engine.domain.generation import GenerationSettings
from tests.gateway.rig import KINDS, gateway_to
from tests.support.provider_replies import reply_body, stream_of
from tests.support.providers import KEY, Streamed, error

URL = "https://example.com/private-case"
each_protocol = pytest.mark.parametrize("kind", KINDS)

REFUSED = {
    "openai": [
        {"said": [{"type": "image_url", "image_url": {"url": URL}}]},
        {"said": [{"type": "image_url", "image_url": URL}]},
        {"said": [{"image_url": [URL]}]},
        {"said": [{"type": "video_url", "video_url": {"url": "data:x"}}]},
        {"said": [{"type": "file", "file": {"file_id": "file-1"}}]},
        {"said": [{"type": "file", "file": {"file_data": URL}}]},
        {"said": [{"type": "input_audio", "input_audio": {"data": URL}}]},
        {"web_search_options": {}},
        {"models": ["dearer"]},
        {"api_base": URL},
        {"n": 1000},
        {"tools": [{"type": "web_search"}]},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": {"$ref": URL}}}},
    ],
    "responses": [
        {"said": [{"type": "input_image", "image_url": URL}]},
        {"said": [{"type": "input_file", "file_url": URL}]},
        {"tools": [{"type": "mcp", "server_url": URL}]},
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        {"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]},
        {"previous_response_id": "resp_of_another_trial"},
        {"conversation": "conv_1"},
        {"background": True},
        {"input": [{"type": "item_reference", "id": "msg_9"}]},
        {"input": [{"id": "msg_9"}]},
        {"input": [{"type": "reasoning", "id": "rs_9", "summary": []}]},
    ],
    "anthropic": [
        {"said": [{"type": "image", "source": {"type": "url", "url": URL}}]},
        {"said": [{"type": "tool_result", "content": [{"type": "document", "source": {"type": "file"}}]}]},
        {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]},
        {"mcp_servers": [{"url": URL}]},
        {"container": "container_1"},
        {"fallbacks": [{"model": "dearer"}]},
    ],
    "google-ai": [
        {"said": [{"fileData": {"fileUri": URL}}]},
        {"said": [{"functionResponse": {"parts": [{"file_data": {"file_uri": URL}}]}}]},
        {"tools": [{"url_context": {}}]},
        {"tools": {"googleSearch": {}}},
        {"cached_content": "cachedContents/1"},
    ],
}


@each_protocol
async def test_remote_addresses_hosted_tools_and_stored_things_never_reach_the_provider(kind):
    async with gateway_to(kind) as rig:
        for request in REFUSED[kind]:
            status, message = await rig.refusal(**request)
            assert (status, message.startswith("Runstone: ")) == (400, True), request
        assert rig.provider.calls == []


async def test_an_id_that_the_provider_only_echoes_does_not_become_the_harnesss_own():
    tools = [{"type": "function", "name": "f", "parameters": {"id": "rs_9"}}]
    async with gateway_to("responses", reply_body("responses", "Hi") | {"tools": tools}) as rig:
        assert "rs_9" in (await rig.ask(tools=tools))[1]
        assert (await rig.ask(input=[{"type": "reasoning", "id": "rs_9", "summary": []}]))[0] == 400


async def test_an_address_in_text_and_an_image_sent_whole_are_allowed():
    parts = [
        {"type": "text", "text": URL},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}},
    ]
    async with gateway_to("openai") as rig:
        assert (await rig.ask(parts, web_search_options=None))[0] == 200


@each_protocol
async def test_the_model_and_the_episodes_settings_replace_the_harnesss(kind):
    asked = {
        "openai": {"temperature": 2, "max_tokens": 9999, "top_p": 0.5},
        "responses": {"temperature": 2, "max_output_tokens": 9999, "top_p": 0.5},
        "anthropic": {"temperature": 1, "max_tokens": 9999, "top_p": 0.5},
        "google-ai": {"generation_config": {"temperature": 2, "max_output_tokens": 9999, "top_p": 0.5}},
    }
    async with gateway_to(kind, settings=GenerationSettings(temperature=0.25, max_tokens=77)) as rig:
        await rig.ask(**asked[kind], metadata={"case": "secret"}, headers={"X-Case": "secret"})
        (call,) = rig.provider.calls
    sent = f"{call.path} {call.body} {call.headers}"
    assert all(word in sent for word in ("tiny", "'temperature': 0.25", ": 77", ": 0.5", KEY))
    assert not any(word in sent for word in ("another", ": 9999", "secret", rig.gateway.key))


async def test_only_listed_routes_and_betas_are_served():
    async with gateway_to("anthropic") as rig:
        for path in ("/v1/files", "/v1/messages/batches", "/v1/messages/../files", "/v1/models/x:predict"):
            async with rig.session.post(
                rig.origin + path, headers={"x-api-key": rig.gateway.key}
            ) as response:
                assert response.status == 404
        await rig.ask(headers={"anthropic-beta": "mcp-client-2025-11-20, interleaved-thinking-2025-05-14"})
        assert [call.headers["anthropic-beta"] for call in rig.provider.calls] == [
            "interleaved-thinking-2025-05-14"
        ]


async def test_a_key_is_good_for_its_own_gateway_until_that_closes():
    async with gateway_to("openai") as one, gateway_to("openai") as other:
        assert (await one.ask(key=other.gateway.key))[0] == 401
        assert (await one.ask())[0] == 200
        await one.gateway.close(0)
        assert ((await one.ask())[0], len(one.provider.calls)) == (401, 1)


@each_protocol
async def test_the_providers_key_comes_back_in_no_reply_error_or_header(kind):
    echo, masked = f"Your key is {KEY}.", f"{KEY[:8]}********{KEY[-4:]}"
    broken = [*stream_of(kind, reply_body(kind, "Hello"))[:2], b'data: {"error": "%s"}\n\n' % KEY.encode()]
    escaped = error(kind, 400, "")
    escaped.body = b'{"error": {"message": "%s"}}' % KEY.replace("t", "\\u0074").encode()
    errors = [error(kind, status, f"{echo} {masked}", headers={"X-Key": KEY}) for status in (400, 401, 500)]
    async with gateway_to(kind, echo, escaped, *errors, Streamed(broken), max_retries=0) as rig:
        for stream in (False, False, False, False, False, True):
            async with rig.request(stream=stream) as response:
                seen = f"{response.headers} {await response.text()}"
            assert not any(part in seen for part in (KEY[-10:], f"*{KEY[-4:]}"))
        assert [call.status for call in rig.recorded] == [200, 400, 400, 401, 500, 502]
        assert KEY not in str(rig.recorded)


async def test_calls_started_together_pass_the_budget_by_one_call_at_most():
    async with gateway_to("openai", max_cost=0.06) as rig:
        answers = await asyncio.gather(*(rig.ask(max_tokens=1) for _ in range(20)))
        assert sorted(status for status, _ in answers) == [200] * 3 + [402] * 17
        assert (json.loads(max(answers)[1])["error"]["code"], len(rig.provider.calls)) == ("cost_limit", 3)


async def test_hanging_up_on_a_stream_does_not_avoid_its_cost():
    async with gateway_to(
        "openai", Streamed(stream_of("openai", reply_body("openai", "Hi")), gap=0.02)
    ) as rig:
        async with rig.request(stream=True) as response:
            await response.content.readline()
            response.close()
        await rig.gateway.close(30)
        assert [(call.reply.usage.output_tokens, call.abandoned) for call in rig.recorded] == [(7, True)]


@pytest.mark.parametrize("body", [b"", b"[]", b'{"messages": ' + b"[" * 100_000, b"\xff"], ids=len)
async def test_a_body_that_is_no_request_gets_a_clear_error(body):
    async with gateway_to("openai") as rig:
        headers = {"x-api-key": rig.gateway.key}
        async with rig.session.post(
            f"{rig.origin}/v1/chat/completions", data=body, headers=headers
        ) as response:
            assert (response.status, (await response.json())["error"]["code"]) == (400, "invalid_request")
