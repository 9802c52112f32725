"""Limits, thinking and routes are fitted to each model with no help from the user."""

import asyncio

import pytest

from runstone.engine.domain.generation import GenerationSettings, ModelRequest
from runstone.engine.providers.adapters.google import GoogleAI
from runstone.engine.providers.settings import ProviderSettings
from runstone.engine.providers.traits import Traits
from tests.support.providers import ask, connected, error, failure_of


def claude(max_tokens=64_000, thinking=("adaptive", "disabled"), efforts=()):
    def supported(names):
        return {name: {"supported": True} for name in names}

    capabilities = {"thinking": {"types": supported(thinking)}, "effort": supported(efforts)}
    return {"type": "model", "max_tokens": max_tokens, "capabilities": capabilities}


def shown(context, *capabilities):
    facts = {"tiny.rope.scaling.original_context_length": 4096, "tiny.context_length": context}
    return {"model_info": facts, "capabilities": ["completion", *capabilities]}


def limits(server):
    return [call.body["max_tokens"] for call in server.calls]


def windows(server):
    return [call.body["options"]["num_ctx"] for call in server.calls]


async def test_claudes_own_maximum_is_asked_for_once_and_sent():
    async with connected("anthropic") as (server, client):
        server.description = claude()
        await asyncio.gather(*(ask(client) for _ in range(4)))
        await ask(client, max_tokens=50)
    assert (limits(server), server.described) == ([64_000] * 4 + [50], 1)


async def test_behind_a_gateway_claudes_maximum_is_learnt_from_a_refusal_but_a_chosen_limit_is_kept():
    def capped(call):
        asked = call.body["max_tokens"]
        words = f"max_tokens: {asked} > 32000, which is the maximum allowed number of output tokens for tiny"
        return error("anthropic", 400, words) if asked > 32_000 else "4"

    async with connected("anthropic", capped) as (server, client):
        await ask(client), await ask(client)
        assert (await failure_of(ask(client, max_tokens=40_000))).code == "setting_refused"
    assert limits(server) == [128_000, 32_000, 32_000, 40_000]


@pytest.mark.parametrize(
    "words",
    ["max_tokens is out of range.", "'max_tokens' is too large: {}. The context length is 40960 tokens."],
)
async def test_a_default_limit_that_a_gateway_refuses_is_halved_until_it_passes(words):
    def capped(call):
        asked = call.body["max_tokens"]
        return error("anthropic", 400, words.format(asked)) if asked > 40_000 else "4"

    async with connected("anthropic", capped) as (server, client):
        assert (await ask(client)).text == "4"
    assert limits(server) == [128_000, 64_000, 32_000]


async def test_a_long_prompt_gets_the_room_that_is_left_and_the_next_gets_all_again():
    words = "input length and `max_tokens` exceed context limit: 190000 + 64000 > 200000"
    async with connected("anthropic", error("anthropic", 400, words), "4") as (server, client):
        server.description = claude()
        await ask(client), await ask(client)
    assert limits(server) == [64_000, 10_000, 64_000]


@pytest.mark.parametrize(
    ("description", "effort", "thinking", "level"),
    [
        (claude(), None, None, None),
        (claude(), "max", {"type": "adaptive"}, "max"),
        (None, "xhigh", {"type": "adaptive"}, "xhigh"),
        (claude(), "none", {"type": "disabled"}, None),
        (claude(thinking=["adaptive", "between_tools"]), "none", {"type": "between_tools"}, None),
        (claude(thinking=["enabled"]), "max", {"type": "enabled", "budget_tokens": 48_000}, None),
        (
            claude(thinking=["enabled"], efforts=["low"]),
            "low",
            {"type": "enabled", "budget_tokens": 2048},
            "low",
        ),
    ],
)
async def test_effort_switches_thinking_on_as_each_claude_needs(description, effort, thinking, level):
    async with connected("anthropic") as (server, client):
        server.description = description
        sent = (await ask(client, reasoning_effort=effort)).settings_sent
    assert (sent.get("thinking"), sent.get("output_config", {}).get("effort")) == (thinking, level)


@pytest.mark.parametrize(
    ("kind", "words", "sent"),
    [
        ("anthropic", "adaptive thinking is not supported on this model", "'budget_tokens': 8192"),
        ("google-ai", "Thinking level is not supported for this model.", "'thinkingBudget': 8192"),
        ("ollama", 'think value "medium" is not supported for this model', "'think': True"),
    ],
)
async def test_a_model_that_takes_no_level_of_thinking_is_asked_in_its_own_way(kind, words, sent):
    async with connected(kind, error(kind, 400, words), "4") as (_, client):
        assert sent in str((await ask(client, reasoning_effort="medium")).settings_sent)
    async with connected(kind, error(kind, 400, words)) as (server, client):
        assert (await failure_of(ask(client, reasoning_effort="medium"))).code == "setting_refused"
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("model", "effort", "config"),
    [
        ("gemini-2.5-flash", "xhigh", {"thinkingBudget": 24_576}),
        ("models/gemini-2.5-pro", "xhigh", {"thinkingBudget": 32_768}),
        ("gemini-3-pro", "xhigh", {"thinkingLevel": "XHIGH"}),
    ],
)
def test_each_gemini_family_gets_its_own_form_of_effort(model, effort, config):
    request = ModelRequest((), GenerationSettings(reasoning_effort=effort))
    adapter = GoogleAI(ProviderSettings(type="google-ai"), model, request, Traits())
    assert adapter.fields() == {"generationConfig": {"thinkingConfig": config}}


@pytest.mark.parametrize(
    ("description", "prompt", "window"),
    [
        (shown(40_960, "thinking"), 1, 40_960),
        (shown(262_144, "thinking"), 1, 131_072),
        (shown(131_072), 1, 32_768),
        (shown(131_072), 60_000, 65_536),
        (shown(2048), 1, 2048),
    ],
)
async def test_ollamas_window_has_room_for_the_prompt_and_for_thinking(description, prompt, window):
    async with connected("ollama") as (server, client):
        server.description = description
        await ask(client, "x" * prompt), await ask(client, context_tokens=512)
    assert windows(server) == [window, 512]


async def test_ollamas_default_window_is_halved_until_it_fits_in_memory():
    def small(call):
        fits = call.body["options"]["num_ctx"] <= 40_000
        return "4" if fits else error("ollama", 500, "model requires more system memory than is available")

    async with connected("ollama", small) as (server, client):
        await ask(client), await ask(client)
    assert windows(server) == [131_072, 65_536, 32_768, 32_768]


async def test_a_model_with_only_the_responses_api_is_found_once_and_nothing_is_stored():
    async with connected("responses") as (server, client):
        assert [(await ask(client)).text for _ in range(2)] == ["4", "4"]
    assert (server.turned_away, [call.body["store"] for call in server.calls]) == (1, [False, False])


@pytest.mark.parametrize("setting", [{"seed": 1}, {"stop": ("END",)}])
async def test_a_setting_that_the_responses_api_lacks_is_refused_not_dropped(setting):
    async with connected("responses") as (server, client):
        failure = await failure_of(ask(client, **setting))
    assert (failure.code, failure.fatal, server.calls) == ("setting_refused", True, [])
    assert next(iter(setting)) in failure.message
