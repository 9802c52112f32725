"""Each provider's own SDK, unchanged, through the gateway."""

import anthropic
import openai
import pytest
from google import genai
from google.genai import types

from tests.gateway.rig import COST, gateway_to
from tests.support.provider_replies import SIGNATURE, reply_body
from tests.support.providers import Says

SCHEMA = {"type": "object", "properties": {"url": {"type": "string"}}}
ARGUMENTS = {"url": "https://example.com/page"}
QUESTION = {"role": "user", "content": "Read it."}

streamed_or_not = pytest.mark.parametrize("stream", [False, True])


def a_call_then_an_answer(kind):
    return gateway_to(kind, Says(reply_body(kind, "", reasoning="Hm.", calls=[("read", ARGUMENTS)])), "Done.")


def assert_both_turns_recorded(rig, stream):
    first, second = rig.recorded
    assert [(call.name, call.parsed_arguments()) for call in first.reply.tool_calls] == [("read", ARGUMENTS)]
    assert (second.reply.text, second.streamed, second.reply.usage.cost_nanodollars) == (
        "Done.",
        stream,
        COST,
    )
    assert "Read it." not in str(second.request)


@streamed_or_not
async def test_chat_completions_run_a_tool(stream):
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    async with a_call_then_an_answer("openai") as rig:
        client = openai.AsyncOpenAI(base_url=f"{rig.origin}/v1", api_key=rig.gateway.key).chat.completions

        async def turn(*messages):
            if not stream:
                return (await client.create(model="m", messages=messages, tools=tools)).choices[0].message
            async with client.stream(model="m", messages=messages, tools=tools) as events:
                return (await events.get_final_completion()).choices[0].message

        called = await turn(QUESTION)
        result = {"role": "tool", "tool_call_id": called.tool_calls[0].id, "content": "Text"}
        assert (await turn(QUESTION, called, result)).content == "Done."
        assert_both_turns_recorded(rig, stream)


@streamed_or_not
async def test_responses_run_a_tool_and_carry_reasoning_with_nothing_stored(stream):
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]
    async with a_call_then_an_answer("responses") as rig:
        client = openai.AsyncOpenAI(base_url=f"{rig.origin}/v1", api_key=rig.gateway.key).responses

        async def turn(*items):
            given = await client.create(model="m", input=list(items), tools=tools, stream=stream, store=True)
            return [event async for event in given][-1].response if stream else given

        called = (await turn(QUESTION)).output
        result = {"type": "function_call_output", "call_id": called[-1].call_id, "output": "Text"}
        assert (await turn(QUESTION, *called, result)).output_text == "Done."
        sent = rig.provider.calls[1].body
        assert (sent["store"], sent["include"]) == (False, ["reasoning.encrypted_content"])
        assert (sent["input"][1]["id"], sent["input"][1]["encrypted_content"]) == ("rs_1", SIGNATURE)
        assert_both_turns_recorded(rig, stream)


@streamed_or_not
async def test_anthropic_messages_run_a_tool(stream):
    options = {"model": "m", "max_tokens": 99, "tools": [{"name": "read", "input_schema": SCHEMA}]}
    async with a_call_then_an_answer("anthropic") as rig:
        client = anthropic.AsyncAnthropic(base_url=rig.origin, api_key=rig.gateway.key).messages

        async def turn(*messages):
            if not stream:
                return await client.create(messages=messages, **options)
            async with client.stream(messages=messages, **options) as events:
                return await events.get_final_message()

        called = (await turn(QUESTION)).content
        result = {"type": "tool_result", "tool_use_id": called[-1].id, "content": "Text"}
        turns = {"role": "assistant", "content": called}, {"role": "user", "content": [result]}
        assert (await turn(QUESTION, *turns)).content[0].text == "Done."
        sent = rig.provider.calls[1].body
        assert (sent["max_tokens"], sent["messages"][1]["content"][0]["signature"]) == (99, SIGNATURE)
        assert_both_turns_recorded(rig, stream)


@streamed_or_not
async def test_gemini_runs_a_tool(stream):
    declared = types.FunctionDeclaration(name="read", parameters_json_schema=SCHEMA)
    config = types.GenerateContentConfig(
        tools=[{"function_declarations": [declared]}], system_instruction="Go."
    )
    async with a_call_then_an_answer("google-ai") as rig:
        client = genai.Client(api_key=rig.gateway.key, http_options={"base_url": rig.origin}).aio
        chat = client.chats.create(model="m", config=config)

        async def turn(message):
            if stream:
                return "".join([chunk.text or "" async for chunk in await chat.send_message_stream(message)])
            return (await chat.send_message(message)).text

        await turn("Read it.")
        assert await turn(types.Part.from_function_response(name="read", response=ARGUMENTS)) == "Done."
        assert SIGNATURE in str(rig.provider.calls[1].body)
        assert_both_turns_recorded(rig, stream)
        await client.aclose()


async def test_counting_tokens_is_passed_on_and_is_no_model_call():
    async with gateway_to("anthropic", {"input_tokens": 12}) as rig:
        client = anthropic.AsyncAnthropic(base_url=rig.origin, api_key=rig.gateway.key).messages
        assert (await client.count_tokens(model="m", messages=[QUESTION])).input_tokens == 12
        assert rig.provider.calls[0].body == {"model": "tiny", "messages": [QUESTION]}
        assert ([call.free for call in rig.recorded], rig.store.summaries) == ([True], [])


async def test_each_sdk_raises_its_own_error_for_a_provider_of_another_protocol():
    async with gateway_to("anthropic") as rig:
        client = openai.AsyncOpenAI(base_url=f"{rig.origin}/v1", api_key=rig.gateway.key)
        with pytest.raises(openai.BadRequestError, match=r"speaks OpenAI.*speaks Anthropic"):
            await client.chat.completions.create(model="m", messages=[QUESTION])
        google = genai.Client(api_key=rig.gateway.key, http_options={"base_url": rig.origin}).aio
        with pytest.raises(genai.errors.ClientError, match=r"INVALID_ARGUMENT.*speaks Gemini"):
            await google.models.generate_content(model="m", contents="Hello")
        await google.aclose()
    async with gateway_to("openai") as rig:
        client = anthropic.AsyncAnthropic(base_url=rig.origin, api_key=rig.gateway.key)
        with pytest.raises(anthropic.BadRequestError, match="speaks Anthropic"):
            await client.messages.create(model="m", max_tokens=9, messages=[QUESTION])
