import pytest
from aiohttp import web

from runstone.engine.domain.generation import GenerationSettings, Message, ModelRequest
from tests.support.providers import MODEL, ask, connected, error, failure_of

VLLM = (
    "'max_tokens' or 'max_completion_tokens' is too large: {}. "
    "This model's maximum context length is 8192 tokens and your request has 5000 input tokens."
)


@pytest.mark.parametrize("status", [503, 529])
async def test_an_overloaded_provider_is_given_all_the_time_allowed_and_every_wait_is_a_pause(status):
    waits = []

    async def pause(seconds, _code):
        waits.append(seconds)

    request = ModelRequest((Message("user", "Well?"),), GenerationSettings())
    async with connected("anthropic", error("anthropic", status, "Busy."), backoff_seconds=0.25) as (
        server,
        client,
    ):
        failure = await failure_of(client.complete(f"lab:{MODEL}", request, pause))
    assert (sum(waits), len(server.calls)) == (pytest.approx(150), len(waits) + 1)
    assert (failure.code, failure.fatal) == ("provider_error", True)
    assert "overloaded" in failure.message


async def test_max_retries_where_it_is_set_bounds_an_overload_too():
    async with connected("openai", error("openai", 503, "Busy."), max_retries=1) as (server, client):
        assert not (await failure_of(ask(client))).fatal
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    "passing",
    [
        error("openai", 402, "In-flight budget is full.", code=402, headers={"Retry-After": "0"}),
        error("openai", 429, "Over your input tokens per minute. Reduce the context length."),
    ],
)
async def test_a_limit_that_passes_is_waited_out(passing):
    async with connected("openai-compatible", passing, passing, "4", max_retries=0) as (_, client):
        assert (await ask(client)).text == "4"


@pytest.mark.parametrize("status", [413, 429])
async def test_a_request_above_the_limit_of_tokens_a_minute_is_told_so_at_once(status):
    words = (
        "Request too large for tiny in organization org-1 on tokens per min (TPM): Limit 30, Requested 40."
    )
    async with connected("openai", error("openai", status, words)) as (server, client):
        failure = await failure_of(ask(client))
    assert (failure.code, failure.fatal, len(server.calls)) == ("rate_limited", False, 1)
    assert "fewer tokens a minute" in failure.message


@pytest.mark.parametrize(("limit", "code"), [(9000, "setting_refused"), (4000, "context_overflow")])
async def test_a_max_tokens_that_does_not_fit_the_context_is_named_as_the_cause(limit, code):
    async with connected("openai-compatible", error("openai", 400, VLLM.format(limit))) as (_, client):
        failure = await failure_of(ask(client, max_tokens=limit))
    assert failure.code == code
    assert "max_tokens" in failure.message.partition("It said")[0]


async def test_a_firewalls_block_page_is_not_judged_as_a_refusal():
    async with connected("openai", web.Response(status=403, text="<h1>Request blocked.</h1>")) as (_, client):
        assert (await failure_of(ask(client))).code == "forbidden"
