"""Each official SDK sends what we send, and reads the stand-in's reply as we read it."""

import pytest

from runstone.engine.domain.generation import Function, GenerationSettings, Message, ModelRequest, Tool
from tests.support.provider_replies import ANSWERED_BY, INPUT_TOKENS, OUTPUT_TOKENS, reply_body
from tests.support.providers import KEY, MODEL, QUESTION, SYSTEM, Says, connected, error

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": False}
MESSAGES = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": QUESTION}]
SETTINGS = {"temperature": 0.5, "top_p": 0.9, "max_tokens": 50, "stop": ("END",), "reasoning_effort": "low"}
TOOL = {"name": "add", "description": "Adds.", "parameters": SCHEMA}


def answer(kind):
    return Says(reply_body(kind, "4", reasoning="Hm.", calls=[("add", {"a": "2"})]))


async def ask(client, **settings):
    messages = tuple(Message(**message) for message in MESSAGES)
    request = ModelRequest(messages, GenerationSettings(**settings), SCHEMA, (Tool(Function(**TOOL)),))
    reply = await client.complete(f"lab:{MODEL}", request)
    assert [(call.name, call.parsed_arguments()) for call in reply.tool_calls] == [("add", {"a": "2"})]
    return reply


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
        connected(kind, answer(kind), answer(kind), refusal) as (server, client),
        openai.AsyncOpenAI(
            base_url=server.base_url, api_key=KEY, max_retries=0, _strict_response_validation=True
        ) as sdk,
    ):
        reply = await ask(client, seed=3, **SETTINGS)
        async with sdk.chat.completions.stream(
            tools=[{"type": "function", "function": TOOL}],
            stream_options={"include_usage": True},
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
        ) as stream:
            theirs = await stream.get_final_completion()
        with pytest.raises(openai.RateLimitError) as raised:
            await sdk.chat.completions.create(model=MODEL, messages=MESSAGES)
    assert_same_request(server, "authorization")
    usage, text = theirs.usage, theirs.choices[0].message.content
    assert_same_reading(reply, text, theirs.model, usage.prompt_tokens, usage.completion_tokens)
    assert theirs.choices[0].message.tool_calls[0].function.arguments == reply.tool_calls[0].arguments
    assert raised.value.code == "credit_balance_exhausted"


async def test_responses_match_the_openai_sdk():
    import openai

    async with (
        connected("responses", answer("responses")) as (server, client),
        openai.AsyncOpenAI(base_url=server.base_url, api_key=KEY, _strict_response_validation=True) as sdk,
    ):
        reply = await ask(client, temperature=0.5, max_tokens=50, reasoning_effort="xhigh")
        stream = await sdk.responses.create(
            model=MODEL,
            input=MESSAGES,
            tools=[{"type": "function", "strict": False} | TOOL],
            store=False,
            stream=True,
            include=["reasoning.encrypted_content"],
            temperature=0.5,
            max_output_tokens=50,
            reasoning={"effort": "xhigh"},
            text={"format": {"type": "json_schema", "name": "reply", "strict": True, "schema": SCHEMA}},
        )
        theirs = [event async for event in stream][-1].response
    assert_same_request(server, "authorization")
    usage = theirs.usage
    assert_same_reading(reply, theirs.output_text, theirs.model, usage.input_tokens, usage.output_tokens)
    assert theirs.output[-1].call_id == reply.tool_calls[0].id


async def test_messages_match_the_anthropic_sdk():
    import anthropic

    async with (
        connected("anthropic", answer("anthropic")) as (server, client),
        anthropic.AsyncAnthropic(
            base_url=server.base_url, api_key=KEY, _strict_response_validation=True
        ) as sdk,
    ):
        reply = await ask(client, max_tokens=50, stop=("END",), reasoning_effort="low")
        async with sdk.messages.stream(
            model=MODEL,
            system=SYSTEM,
            messages=[{"role": "user", "content": [{"type": "text", "text": QUESTION}]}],
            tools=[{"name": "add", "description": "Adds.", "input_schema": SCHEMA}],
            thinking={"type": "adaptive"},
            max_tokens=50,
            stop_sequences=["END"],
            output_config={"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
        ) as stream:
            theirs = await stream.get_final_message()
    assert_same_request(server, "authorization", "anthropic-version")
    assert server.calls[0].headers["x-api-key"] == KEY
    thought, text, call = theirs.content
    assert_same_reading(reply, text.text, theirs.model, theirs.usage.input_tokens, theirs.usage.output_tokens)
    assert (reply.reasoning, reply.tool_calls[0].parsed_arguments()) == (thought.thinking, call.input)


@pytest.mark.filterwarnings("ignore:Inheritance class AiohttpClientSession")
async def test_generate_content_matches_the_google_sdk():
    from google import genai
    from google.genai import types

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
        "tools": [
            {
                "function_declarations": [
                    {"name": "add", "description": "Adds.", "parameters_json_schema": SCHEMA}
                ]
            }
        ],
    }
    async with (
        connected("google-ai", answer("google-ai")) as (server, client),
        genai.Client(
            vertexai=False, api_key=KEY, http_options={"base_url": server.base_url, "api_version": "v1beta"}
        ).aio as sdk,
    ):
        reply = await ask(client, seed=3, **SETTINGS)
        stream = await sdk.models.generate_content_stream(model=MODEL, contents=QUESTION, config=config)
        chunks = [chunk async for chunk in stream]
    # The API reads a field in either letter case, and the SDK mixes the two.
    for call in server.calls:
        call.body["generationConfig"] = types.GenerationConfig.model_validate(call.body["generationConfig"])
        call.body["tools"] = [types.Tool.model_validate(tool) for tool in call.body["tools"]]
    assert_same_request(server, "x-goog-api-key")
    parts = [part for chunk in chunks for part in chunk.parts]
    text, usage = "".join(part.text or "" for part in parts if not part.thought), chunks[-1].usage_metadata
    written = usage.candidates_token_count + usage.thoughts_token_count
    assert_same_reading(reply, text, chunks[-1].model_version, usage.prompt_token_count, written)
    assert [part.function_call.args for part in parts if part.function_call] == [{"a": "2"}]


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
        connected("ollama", answer("ollama")) as (server, client),
        ollama.AsyncClient(server.base_url, headers={"authorization": f"Bearer {KEY}"}) as sdk,
    ):
        reply = await ask(client, seed=3, context_tokens=512, **SETTINGS)
        tools = [{"type": "function", "function": TOOL}]
        stream = await sdk.chat(
            MODEL, MESSAGES, tools=tools, think="low", format=SCHEMA, options=options, stream=True
        )
        *_, theirs = lines = [line async for line in stream]
        listed = await sdk.list()
    # The server takes these two, though the SDK does not offer them.
    server.calls[1].body |= {"truncate": False, "shift": False}
    # The SDK drops what Ollama ignores of a tool's schema.
    server.calls[1].body["tools"][0]["function"]["parameters"] |= {"additionalProperties": False}
    assert_same_request(server, "authorization")
    text = "".join(line.message.content for line in lines)
    assert_same_reading(reply, text, theirs.model, theirs.prompt_eval_count, theirs.eval_count)
    assert reply.reasoning == "".join(line.message.thinking or "" for line in lines)
    assert [model.model for model in listed.models] == [f"{MODEL}:latest"]


async def test_the_scripted_endpoint_satisfies_the_openai_sdk():
    import openai

    from runstone.engine.providers.scripted import scripted_endpoint

    async with (
        scripted_endpoint(lambda model, messages: f"{model}: {messages[-1]['content']}") as url,
        openai.AsyncOpenAI(base_url=url, api_key=KEY, _strict_response_validation=True) as sdk,
    ):
        completion = await sdk.chat.completions.create(model=MODEL, messages=MESSAGES)
        stream = await sdk.chat.completions.create(model=MODEL, messages=MESSAGES, stream=True)
        streamed = "".join([choice.delta.content async for chunk in stream for choice in chunk.choices])
    assert completion.choices[0].message.content == streamed == f"{MODEL}: {QUESTION}"
