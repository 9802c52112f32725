"""Each official SDK sends what we send, and reads the stand-in's reply as we read it."""

import pytest

from tests.support.providers import (
    ANSWERED_BY,
    INPUT_TOKENS,
    KEY,
    MODEL,
    OUTPUT_TOKENS,
    QUESTION,
    SYSTEM,
    ask,
    connected,
    error,
    reply_body,
)

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": False}
MESSAGES = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": QUESTION}]
SETTINGS = {"temperature": 0.5, "top_p": 0.9, "max_tokens": 50, "stop": ("END",), "reasoning_effort": "low"}


def assert_same_request(server, *headers):
    ours, theirs = server.calls[:2]
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    assert [ours.headers[name] for name in headers] == [theirs.headers[name] for name in headers]


def assert_same_reading(reply, text, model, input_tokens, output_tokens):
    usage = reply.usage
    ours = (reply.text, usage.answered_by, usage.input_tokens, usage.output_tokens)
    assert (
        ours == (text, model, input_tokens, output_tokens) == ("4", ANSWERED_BY, INPUT_TOKENS, OUTPUT_TOKENS)
    )


@pytest.mark.parametrize(
    ("kind", "limit"), [("openai", "max_completion_tokens"), ("openai-compatible", "max_tokens")]
)
async def test_chat_completions_match_the_openai_sdk(kind, limit):
    import openai

    refusal = error(kind, 429, "No credit.", code="credit_balance_exhausted")
    async with (
        connected(kind, "4", "4", refusal) as (server, client),
        openai.AsyncOpenAI(
            base_url=server.base_url, api_key=KEY, max_retries=0, _strict_response_validation=True
        ) as sdk,
    ):
        reply = await ask(client, schema=SCHEMA, seed=3, **SETTINGS)
        theirs = await sdk.chat.completions.create(
            model=MODEL,
            messages=MESSAGES,
            temperature=0.5,
            top_p=0.9,
            seed=3,
            stop=["END"],
            reasoning_effort="low",
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": SCHEMA},
            },
            **{limit: 50},
        )
        with pytest.raises(openai.RateLimitError) as raised:
            await sdk.chat.completions.create(model=MODEL, messages=MESSAGES)
    assert_same_request(server, "authorization")
    usage, text = theirs.usage, theirs.choices[0].message.content
    assert_same_reading(reply, text, theirs.model, usage.prompt_tokens, usage.completion_tokens)
    assert raised.value.code == "credit_balance_exhausted"


async def test_messages_match_the_anthropic_sdk():
    import anthropic

    async with (
        connected("anthropic", reply_body("anthropic", "4", reasoning="Hm.")) as (server, client),
        anthropic.AsyncAnthropic(
            base_url=server.base_url, api_key=KEY, _strict_response_validation=True
        ) as sdk,
    ):
        reply = await ask(client, schema=SCHEMA, max_tokens=50, stop=("END",), reasoning_effort="low")
        theirs = await sdk.messages.create(
            model=MODEL,
            system=SYSTEM,
            messages=MESSAGES[1:],
            max_tokens=50,
            stop_sequences=["END"],
            output_config={"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
        )
    assert_same_request(server, "authorization", "anthropic-version")
    assert server.calls[0].headers["x-api-key"] == KEY
    thought, text = theirs.content
    assert_same_reading(reply, text.text, theirs.model, theirs.usage.input_tokens, theirs.usage.output_tokens)
    assert reply.reasoning == thought.thinking


@pytest.mark.filterwarnings("ignore:Inheritance class AiohttpClientSession")
async def test_generate_content_matches_the_google_sdk():
    from google import genai
    from google.genai import types

    body = reply_body("google-ai", "4", reasoning="Hm.")
    config = {
        "system_instruction": {"parts": [{"text": SYSTEM}]},
        "temperature": 0.5,
        "top_p": 0.9,
        "max_output_tokens": 50,
        "seed": 3,
        "stop_sequences": ["END"],
        "response_mime_type": "application/json",
        "response_json_schema": SCHEMA,
        "thinking_config": {"thinking_level": "LOW"},
    }
    async with (
        connected("google-ai", body) as (server, client),
        genai.Client(
            vertexai=False, api_key=KEY, http_options={"base_url": server.base_url, "api_version": "v1beta"}
        ).aio as sdk,
    ):
        reply = await ask(client, schema=SCHEMA, seed=3, **SETTINGS)
        theirs = await sdk.models.generate_content(model=MODEL, contents=QUESTION, config=config)
    # The API reads a field in either letter case, and the SDK mixes the two.
    for call in server.calls:
        call.body["generationConfig"] = types.GenerationConfig.model_validate(call.body["generationConfig"])
    assert_same_request(server, "x-goog-api-key")
    usage = types.GenerateContentResponse.model_validate(body).usage_metadata
    written = usage.candidates_token_count + usage.thoughts_token_count
    assert_same_reading(reply, theirs.text, theirs.model_version, usage.prompt_token_count, written)


async def test_chat_matches_the_ollama_sdk():
    import ollama

    options = {
        "num_ctx": 512,
        "num_predict": 50,
        "temperature": 0.5,
        "top_p": 0.9,
        "seed": 3,
        "stop": ["END"],
    }
    async with (
        connected("ollama", reply_body("ollama", "4", reasoning="Hm.")) as (server, client),
        ollama.AsyncClient(server.base_url, headers={"authorization": f"Bearer {KEY}"}) as sdk,
    ):
        reply = await ask(client, schema=SCHEMA, seed=3, context_tokens=512, **SETTINGS)
        theirs = await sdk.chat(MODEL, MESSAGES, think="low", format=SCHEMA, options=options)
        listed = await sdk.list()
    # The server takes these two, though the SDK does not offer them.
    server.calls[1].body |= {"truncate": False, "shift": False}
    assert not server.calls[1].body.pop("tools")
    assert_same_request(server, "authorization")
    assert_same_reading(
        reply, theirs.message.content, theirs.model, theirs.prompt_eval_count, theirs.eval_count
    )
    assert reply.reasoning == theirs.message.thinking
    assert [model.model for model in listed.models] == [f"{MODEL}:latest"]


async def test_the_scripted_endpoint_satisfies_the_openai_sdk():
    import openai

    from runstone.engine.providers.scripted import scripted_endpoint

    async with (
        scripted_endpoint(lambda model, messages: f"{model}: {messages[-1]['content']}") as url,
        openai.AsyncOpenAI(base_url=url, api_key=KEY, _strict_response_validation=True) as sdk,
    ):
        completion = await sdk.chat.completions.create(model=MODEL, messages=MESSAGES)
    assert completion.choices[0].message.content == f"{MODEL}: {QUESTION}"
