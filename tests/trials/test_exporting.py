"""Trajectories and traces hold each turn once, and only what their reader may see."""

import asyncio
import base64
import json
import re

import pytest
from aiohttp import web
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from runstone.api.services.exports import otlp
from runstone.engine.domain.generation import Reply, ToolCall
from tests.pages.browsing import text_of
from tests.support.deployment import echo, eventually, program, quiz
from tests.trials.harnesses import publish_harness, questions
from tests.trials.support import REWARD_IS_THE_ANSWER, SOLVE, challenge, task

IDS = re.compile(r'("(?:traceId|spanId|parentSpanId)":")([0-9a-f]+)')


async def exported(api, episode, format_):
    reply = await api.call("GET", f"/api/episodes/{episode['id']}/export", format=format_)
    assert reply.status == 200, reply.text
    return reply.text


def trajectories_in(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def spans_in(text):
    """OTLP's JSON is protobuf's, but for ids, which are in hex."""
    text = IDS.sub(lambda found: found[1] + base64.b64encode(bytes.fromhex(found[2])).decode(), text)
    requests = [json_format.Parse(line, ExportTraceServiceRequest()) for line in text.split("\n")[:-1]]
    spans = [span for request in requests for span in request.resource_spans[0].scope_spans[0].spans]
    by_id = {span.span_id: span for span in spans}
    assert len(by_id) == len(spans)
    assert {(len(span.trace_id), len(span.span_id)) for span in spans} == {(16, 8)}
    assert len({span.trace_id for span in spans}) == [span.parent_span_id for span in spans].count(b"") == 1
    for span in spans:
        parent = by_id[span.parent_span_id or span.span_id]
        assert parent.start_time_unix_nano <= span.start_time_unix_nano <= span.end_time_unix_nano
        assert span.end_time_unix_nano <= parent.end_time_unix_nano
    return spans


def attributes(thing):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in thing.attributes}


def named(spans, name):
    return [attributes(span) for span in spans if span.name == name]


async def test_trials_are_exported_turn_by_turn_and_a_stranger_gets_no_private_one(
    server, agent, monkeypatch
):
    monkeypatch.setattr(otlp, "LINE_BYTES", 4000)
    api, test = server.operator, f"echo TEST-MARKER; {REWARD_IS_THE_ANSWER}"
    tasks = task("open", "echo 語", "", SOLVE, test=test), task("shut", "echo SECRET", visibility="private")
    await api.publish(challenge(*tasks, slug="exported"))
    agent.instead["open", 1] = Reply("", tool_calls=(ToolCall("x", "bash", "[1"),))
    episode = await api.run("exported", skill={"name": "brief", "instructions": "Be brief."})

    first, second = trajectories_in(await exported(api, episode, "atif"))
    steps = first["steps"]
    assert [(step["step_id"], step["source"]) for step in steps] == list(
        enumerate(["system", "user", *["agent"] * 4], 1)
    )
    assert steps[2]["tool_calls"][0]["arguments"] == {"command": "echo 語"}
    assert steps[2]["observation"]["results"][0]["content"].startswith("語")
    assert steps[3]["tool_calls"][0]["extra"] == {"unreadable_arguments": "[1"}
    assert [each["extra"]["reward"] for each in (first, second)] == [1, 0]
    costs = [each["final_metrics"]["total_cost_usd"] for each in (first, second)]
    assert sum(costs) == pytest.approx(episode["usage"]["cost_usd"])

    trace = await exported(api, episode, "otlp")
    spans = spans_in(trace)
    chats = named(spans, "chat model")
    assert trace.count("\n") > 1
    assert sum(chat["gen_ai.usage.input_tokens"] for chat in chats) == episode["usage"]["input_tokens"]
    (result,) = json.loads(chats[1]["gen_ai.input.messages"])
    assert result["parts"][0]["response"].startswith("語")
    assert [tool.get("error.type") for tool in named(spans, "execute_tool bash")] == [
        None,
        "not_run",
        None,
        None,
    ]
    agents = [span for span in spans if span.name == "invoke_agent runstone"]
    assert [attributes(span.events[0])["gen_ai.evaluation.score.value"] for span in agents] == [100, 0]

    stranger = await server.user("stranger")
    for format_ in ("atif", "otlp"):
        text = await exported(stranger, episode, format_)
        assert "echo 語" in text
        assert not re.search("SECRET|TEST-MARKER|shut", text)


async def test_a_trial_at_work_is_exported_as_far_as_it_has_come(server, agent):
    api = server.operator
    await api.publish(challenge(task("slow", "true", "true"), slug="unfinished"))
    has_come, may_go = agent.hold("slow", 1)
    episode = await api.start("unfinished")
    await asyncio.wait_for(has_come.wait(), 60)
    await eventually(lambda: api.items(f"/api/episodes/{episode['id']}/trials"))
    (trajectory,) = trajectories_in(await exported(api, episode, "atif"))
    assert (len(trajectory["steps"]), trajectory["extra"]["verdicts"]) == (2, [])
    assert len(named(spans_in(await exported(api, episode, "otlp")), "chat model")) == 1
    may_go.set()
    await api.wait(episode)


async def test_a_harness_is_exported_and_shown_with_its_own_requests(server):
    api = server.operator
    server.model.answer = lambda *_: "yes"
    await publish_harness(api, "twice", "ask('Warm up'); answer(ask(task)); sys.exit('PRINTED')")
    await api.publish(questions("asked", "Sure?", visibility="public"))
    episode = await api.run("asked", harness="twice")

    (trajectory,) = trajectories_in(await exported(api, episode, "atif"))
    assert trajectory["agent"] == {"name": "twice", "version": "1", "model_name": "lab:model"}
    assert [step["message"] for step in trajectory["steps"]] == ["Warm up", "yes", "Sure?", "yes"]
    spans = spans_in(await exported(api, episode, "otlp"))
    assert [span.name for span in spans] == [
        "invoke_agent twice",
        "chat model",
        "chat model",
        "episode asked",
    ]

    page = f"/episodes/{episode['id']}"
    said = await text_of(await server.signed_in("olga", operator=True), page)
    assert re.search("ended with an error.* Expected yes .* PRINTED .* Warm up Turn 1 .* Turn 2", said)
    said = await text_of(await server.signed_in("sam"), page)
    assert ("Turn 2" in said, "PRINTED" in said) == (True, False)


async def test_plain_runs_have_their_calls_failures_and_executions(server):
    api, refusal = server.operator, {"error": {"message": "no"}}
    server.model.answer = lambda _, prompt: web.json_response(refusal, status=400) if "1" in prompt else "0"
    await api.publish(quiz(allow_local_execution=True))
    episode = await api.run("quiz")
    chats = named(spans_in(await exported(api, episode, "otlp")), "chat model")
    assert ["error.type" in chat for chat in chats] == [False, True, False]
    assert json.loads(chats[0]["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "0"}]
    (seen,) = trajectories_in(await exported(await server.user("other"), episode, "atif"))
    assert [(step["source"], step["message"]) for step in seen["steps"]] == [
        ("user", "Say 0"),
        ("agent", "0"),
    ]

    server.model.answer = lambda *_: program("print(input())")
    await api.publish(echo())
    episode = await api.run("echo")
    spans = spans_in(await exported(api, episode, "otlp"))
    assert (len(named(spans, "chat model")), len(named(spans, "sandbox"))) == (1, 3)
    assert len(named(spans_in(await exported(await server.user("third"), episode, "otlp")), "sandbox")) == 2

    own = await api.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "m"})
    refused = await api.call("GET", f"/api/episodes/{own['id']}/export", format="otlp")
    assert refused.code == "TRACE_NOT_AVAILABLE"
