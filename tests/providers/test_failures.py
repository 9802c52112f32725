import asyncio
import socket
import time
from email.utils import formatdate

import pytest
from aiohttp import web

from runstone.engine.domain.generation import GenerationSettings, ModelRequest
from runstone.engine.providers.diagnosis import diagnose
from runstone.engine.providers.failure import Fault, Unanswered
from runstone.engine.providers.retry import Retries
from runstone.engine.providers.settings import ProviderSettings
from tests.support.provider_replies import reply_body
from tests.support.providers import (
    TYPES,
    ask,
    client_for,
    connected,
    error,
    failure_of,
    fake_provider,
    hang_up,
    never,
)

each_type = pytest.mark.parametrize("kind", TYPES)
HTML = web.Response(text="<html>Sign in</html>", content_type="text/html")


def gemini_limit(quota, delay):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    words = "You exceeded your current quota, please check your plan and billing details."
    return error("google-ai", 429, words, details=details)


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


@each_type
async def test_a_200_with_no_answer_in_it_is_tried_again_and_never_scored(kind):
    empty = [HTML, {}, [], {"choices": []}, {"candidates": []}, {"error": {"message": "Upstream broke."}}]
    async with connected(kind, *empty, "4", max_retries=6) as (_, client):
        reply = await ask(client)
    assert (reply.text, reply.usage.retries) == ("4", 6)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("openai", {"choices": [{"message": {"content": "The ans"}, "finish_reason": "error"}]}),
        ("anthropic", {"content": [{"type": "text", "text": 4}], "stop_reason": "end_turn"}),
        ("google-ai", {"candidates": [{"finishReason": "OTHER"}]}),
        ("ollama", reply_body("ollama", "") | {"done": False}),
        ("openai", {"choices": [{"message": {"content": ""}, "finish_reason": None}]}),
        ("openai", web.Response(text="denied by the proxy")),
        ("responses", {"status": "in_progress", "output": []}),
    ],
)
async def test_a_reply_that_the_server_broke_off_is_no_answer(kind, body):
    async with connected(kind, body, max_retries=0) as (_, client):
        assert (await failure_of(ask(client))).code == "invalid_response"


@each_type
async def test_passing_faults_are_retried(kind):
    faults = [error(kind, status, "Busy.") for status in (429, 500, 503, 529)]
    async with connected(kind, *faults, hang_up, "4") as (_, client):
        assert (await ask(client)).usage.retries == 5


async def test_retries_end_and_fail_that_call_alone():
    async with connected("openai", error("openai", 500, "Broken."), max_retries=2) as (server, client):
        failure = await failure_of(ask(client))
    assert (failure.code, failure.fatal, len(server.calls)) == ("provider_error", False, 3)
    assert "Broken." in failure.message


@pytest.mark.parametrize(
    ("kind", "status", "words", "fields", "code"),
    [
        ("openai", 401, "Incorrect API key provided.", {"code": "invalid_api_key"}, "bad_key"),
        ("openai", 429, "Over quota.", {"type": "insufficient_quota"}, "quota_spent"),
        ("openai", 429, "No credit.", {"code": "credit_balance_exhausted"}, "quota_spent"),
        ("openai", 429, "Capped.", {"code": "project_spend_limit_exceeded"}, "quota_spent"),
        ("openai", 429, "Capped.", {"code": "organization_usage_limit_exceeded"}, "quota_spent"),
        ("openai", 403, "Country not supported.", {}, "forbidden"),
        ("openai", 404, "No such model.", {"code": "model_not_found"}, "model_not_found"),
        ("openai", 400, "Unsupported value: 'temperature' does not support 0.5.", {}, "setting_refused"),
        ("openai-compatible", 200, "Pay first.", {"code": 402}, "quota_spent"),
        ("openai-compatible", 403, "Key limit exceeded (total limit).", {"code": 403}, "quota_spent"),
        ("anthropic", 401, "invalid x-api-key", {"type": "authentication_error"}, "bad_key"),
        ("anthropic", 400, "Your credit balance is too low.", {}, "quota_spent"),
        ("anthropic", 400, "You have reached your specified workspace API usage limits.", {}, "quota_spent"),
        ("anthropic", 429, "", {"details": {"error_code": "enforced_spend_limit_reached"}}, "quota_spent"),
        ("anthropic", 400, "`temperature` is deprecated for this model.", {}, "setting_refused"),
        ("google-ai", 400, "API key not valid.", {"details": [{"reason": "API_KEY_INVALID"}]}, "bad_key"),
        ("ollama", 400, "tiny does not support tools", {}, "tools_refused"),
        ("ollama", 404, "model 'tiny' not found", {}, "model_not_found"),
        ("ollama", 500, "model requires more system memory (9 GiB) than is available", {}, "out_of_memory"),
    ],
)
async def test_what_never_clears_is_fatal_at_the_first_call(kind, status, words, fields, code):
    async with connected(kind, error(kind, status, words, **fields)) as (server, client):
        window = {"context_tokens": 4096} if kind == "ollama" else {}
        failure = await failure_of(ask(client, temperature=0.5, **window))
    assert (failure.code, failure.fatal, len(server.calls)) == (code, True, 1)


async def test_geminis_limit_for_a_minute_is_waited_out_but_its_limit_for_a_day_is_not():
    minute, day = (
        gemini_limit(f"GenerateRequestsPer{span}PerProject", "0.01s") for span in ("Minute", "Day")
    )
    async with connected("google-ai", minute, day) as (server, client):
        failure = await failure_of(ask(client))
    assert (failure.code, failure.fatal, len(server.calls)) == ("quota_spent", True, 2)


async def test_a_disabled_gemini_account_is_fatal_though_it_answers_200():
    async with connected("google-ai", {"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]}) as (
        _,
        client,
    ):
        assert (await failure_of(ask(client))).fatal


async def test_gemini_missing_a_signature_is_the_requests_fault_and_no_empty_answer():
    unsigned = {"candidates": [{"finishReason": "MISSING_THOUGHT_SIGNATURE"}]}
    async with connected("google-ai", unsigned) as (_, client):
        assert (await failure_of(ask(client))).code == "bad_request"


@pytest.mark.parametrize("status", [429, 500, 529])
async def test_an_error_that_its_provider_calls_final_is_not_tried_again(status):
    final = error("anthropic", status, "No.", headers={"x-should-retry": "false"})
    async with connected("anthropic", final) as (server, client):
        await failure_of(ask(client))
        assert len(server.calls) == 1


async def test_a_fatal_message_never_quotes_the_provider_which_may_quote_a_private_prompt():
    async with connected("openai", error("openai", 403, "Denied: private-marker")) as (_, client):
        assert "private-marker" not in (await failure_of(ask(client, "private-marker"))).message


@pytest.mark.parametrize("prompt", ["What is my credit balance?", 'Explain "content_filter".'])
async def test_an_error_that_echoes_the_prompt_is_not_read_for_the_prompts_words(prompt):
    async with connected("openai", web.Response(status=400, text=f"Bad: {prompt}")) as (_, client):
        assert (await failure_of(ask(client, prompt))).code == "bad_request"


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7"}, b"", 7),
        ({"retry-after": "7", "retry-after-ms": "1500"}, b"", 1.5),
        ({"retry-after": formatdate(0, usegmt=True)}, b"", 0),
        ({"retry-after": "nan"}, b"", None),
        ({}, gemini_limit("PerMinute", "37.5s").body, 37.5),
    ],
)
def test_retry_after_is_read_in_each_of_its_forms(headers, body, seconds):
    assert diagnose(Unanswered(body, 429, headers), ModelRequest(())).retry_after == seconds


def test_waits_are_as_long_as_asked_and_add_up_to_no_more_than_the_bound():
    retries = Retries(ProviderSettings(type="openai", max_wait_seconds=100))
    waits = list(iter(lambda: retries.wait_after(Fault("rate_limited", retry_after=7)), None))
    assert min(waits) >= 7
    assert 93 <= sum(waits) <= 100 + 1e-9


async def test_the_next_call_comes_no_sooner_than_retry_after():
    limit = error("openai", 429, "Slow down.", headers={"Retry-After": "0.1"})
    async with connected("openai", limit, "4") as (_, client):
        began = time.monotonic()
        await ask(client)
    assert time.monotonic() - began >= 0.1


async def test_a_wait_past_the_bound_is_not_begun():
    limit = error("openai", 429, "Slow down.", headers={"Retry-After": "86400"})
    async with connected("openai", limit) as (server, client):
        failure = await failure_of(ask(client))
    assert (failure.code, failure.fatal, len(server.calls)) == ("rate_limited", True, 1)


@pytest.mark.parametrize("reply", [error("openai", 429, "Wait.", headers={"Retry-After": "100"}), never])
async def test_cancelling_interrupts_a_wait_or_a_call_and_frees_its_slot(reply):
    async with connected("openai", reply, "4", concurrency=1) as (server, client):
        waiting = asyncio.create_task(ask(client))
        while not server.calls:
            await asyncio.sleep(0.02)
        waiting.cancel()
        assert (await asyncio.wait_for(ask(client), 30)).text == "4"
    assert waiting.cancelled()


async def test_a_silent_provider_gets_one_more_try():
    async with connected("openai", never, timeout_seconds=0.05) as (server, client):
        assert (await failure_of(ask(client))).code == "timeout"
    assert len(server.calls) <= 2


@pytest.mark.parametrize(
    ("kind", "response"),
    [
        ("ollama", error("ollama", 400, "the input length exceeds the context length")),
        ("ollama", reply_body("ollama", "4") | {"prompt_eval_count": 131_072}),
        ("openai", error("openai", 400, "Too long.", code="context_length_exceeded")),
        ("anthropic", error("anthropic", 400, "prompt is too long: 300000 tokens > 200000 maximum")),
    ],
)
async def test_a_prompt_that_does_not_fit_fails_that_call_without_a_retry(kind, response):
    async with connected(kind, response) as (server, client):
        failure = await failure_of(ask(client))
    assert (failure.code, failure.fatal, len(server.calls)) == ("context_overflow", False, 1)


async def test_a_wrong_path_is_told_apart_from_a_missing_model():
    async with fake_provider("openai") as server, client_for("openai", server.origin) as client:
        assert (await failure_of(ask(client))).code == "wrong_address"
        assert "base_url" in await client.probe("lab")


async def test_https_to_a_plain_server_is_explained():
    async with (
        fake_provider("openai") as server,
        client_for("openai", server.base_url.replace("http", "https")) as client,
    ):
        assert (await failure_of(ask(client))).code == "tls_failed"


async def test_a_stopped_ollama_is_explained_by_a_call_a_probe_and_a_check(closed_port):
    async with client_for("ollama", closed_port) as client:
        called = await failure_of(ask(client))
        checked = await failure_of(client.check("lab:tiny", GenerationSettings()))
        assert called.message == checked.message == await client.probe("lab")
    assert called.fatal
    assert "ollama serve" in called.message


async def test_a_check_finds_a_missing_ollama_model_and_no_other():
    async with connected("ollama") as (server, client):
        server.models = ("Tiny:latest", "hf.co/lab/big:Q4")
        for name in ("tiny", "TINY:latest", "library/tiny", "hf.co/lab/big:q4", "huge:120b-cloud"):
            await client.check(f"lab:{name}", GenerationSettings())
        for name in ("tiny:1b", "iny", "hf.co/lab/big"):
            failure = await failure_of(client.check(f"lab:{name}", GenerationSettings()))
            assert f"ollama pull {name}" in failure.message
    assert not server.calls


@each_type
async def test_a_check_stops_at_a_bad_key_but_not_at_a_server_that_lists_no_models(kind):
    async with connected(kind) as (server, client):
        assert await client.probe("lab") is None
        server.listing = web.Response(status=404)
        await client.check("lab:tiny", GenerationSettings())
        server.listing = error(kind, 401, "Who?")
        assert (await failure_of(client.check("lab:tiny", GenerationSettings()))).code == "bad_key"
