"""`run --model`, `run --replay` and `compare`, as commands."""

import asyncio
import sys
from pathlib import Path

import pytest

from runstone.cli.records.local_gateway import LocalGateway
from runstone.cli.records.recorder import record_run
from runstone.engine.gateway.proxy.server import RecordingGateway
from tests.harness import commands
from tests.support.providers import KEY, error, fake_provider

# It asks each of its arguments, and carries on whatever comes back.
AGENT = """
import json, os, sys, urllib.request
for question in sys.argv[1:]:
    body = {"model": os.environ["RUNSTONE_MODEL"], "messages": [{"role": "user", "content": question}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
    except OSError as error:
        print(error)
print(os.environ.get("LAB_KEY"))
"""
SETTINGS = """
[providers.lab]
type = "openai-compatible"
base_url = "%s"
api_key_env = "LAB_KEY"
prices.tiny = {input = 1000, output = 2000}
"""


@pytest.fixture
async def provider(folder, monkeypatch):
    async with fake_provider("openai", "one", "two", "three") as provider:
        Path("agent.py").write_text(AGENT)
        Path("runstone.toml").write_text(SETTINGS % provider.base_url)
        monkeypatch.setenv("RUNSTONE_HOME", str(folder))
        monkeypatch.setenv("LAB_KEY", KEY)
        yield provider


async def runstone(*arguments):
    return await asyncio.to_thread(commands.runstone, *arguments)


async def run(questions, *options):
    return await runstone("run", "--json", "--command", f"{sys.executable} -S agent.py {questions}", *options)


async def test_a_run_is_recorded_then_replayed_with_no_provider_until_a_request_changes(provider):
    recorded = await run("'What is 2 + 2?' same same", "--model", "lab:tiny", "--label", "golden")
    assert [(c["input_tokens"], c["cost_usd"]) for c in recorded.json["calls"]] == [(11, 0.025)] * 3
    assert not any(KEY.encode() in path.read_bytes() for path in Path(".runstone").rglob("*.*"))

    Path("runstone.toml").unlink()
    replayed = await run("same 'What is 2 + 2?' same", "--replay", "golden")
    assert (replayed.code, replayed.stderr.split()[:3]) == (0, ["two", "one", "three"])
    assert (len(replayed.json["calls"]), replayed.json["replay_of"]) == (3, recorded.json["id"])

    changed = await run("'What is 2 + 3?'", "--replay", replayed.json["id"])
    assert (changed.code, changed.json["status"], len(provider.calls)) == (1, "failed", 3)
    assert (
        'messages[0].content\n    recorded: "What is 2 + 2?"\n    now:      "What is 2 + 3?"'
        in changed.stderr
    )


async def test_a_replay_fails_if_the_harness_makes_none_of_the_recorded_calls(provider):
    await run("a b", "--model", "lab:tiny", "--label", "golden")
    fewer, none = await run("a", "--replay", "golden"), await run("", "--replay", "golden")
    assert (fewer.code, "did not make 1 recorded call" in fewer.stderr) == (0, True)
    assert (none.code, "made none of the recorded calls" in none.stderr) == (1, True)


async def test_compare_shows_the_change_in_calls_tokens_and_cost_and_can_gate_on_it(provider):
    for label, questions in (("old", "a b"), ("new", "a b c")):
        await run(questions, "--model", "lab:tiny", "--label", label)
        await runstone("evaluate", "--command", "true")
    allowed = commands.compare("--max-cost-increase", "50%")
    assert allowed.code == 0
    assert (
        "Calls: 2 → 3 (+50.0%).\nTokens: 36 → 54 (+50.0%).\nCost: $0.05 → $0.075 (+50.0%)." in allowed.stdout
    )
    gated = commands.compare("--max-tokens-increase", "49.9", "--json")
    assert (gated.code, gated.json["candidate"]["usage"]) == (
        1,
        {"calls": 3, "tokens": 54, "cost_usd": 0.075},
    )


async def test_a_spent_budget_or_a_refused_key_fails_the_run_whatever_the_harness_says(provider):
    capped = await run("a b c", "--model", "lab:tiny", "--max-cost", "0.03")
    assert (capped.code, len(capped.json["calls"]), "cost cap" in capped.stderr) == (1, 2, True)
    provider.replies[:] = [error("openai", 401, "Bad key")]
    refused = await run("a", "--model", "lab:tiny")
    assert (refused.code, "Check LAB_KEY" in refused.json["gateway_error"]) == (1, True)


async def test_a_harness_that_speaks_only_another_protocol_fails_and_is_told_so(provider):
    Path("agent.py").write_text(AGENT.replace("/chat/completions", "/messages"))
    ran = await run("a", "--model", "lab:tiny")
    assert (ran.code, provider.calls) == (1, [])
    assert "another protocol than the provider of lab:tiny" in ran.json["gateway_error"]


async def test_a_run_with_no_gateway_has_no_calls_and_cannot_be_replayed(provider):
    plain = await runstone("run", "--json", "--command", 'test -z "$RUNSTONE_MODEL"')
    assert (plain.code, "calls" in plain.json) == (0, False)
    for options in (("--replay", plain.json["id"]), ("--model", "nobody:tiny")):
        assert (await run("a", *options)).code == 2
    assert len((await runstone("records", "--json")).json["runs"]) == 1


async def test_a_replay_gives_its_own_key_in_the_providers_variable_as_a_recording_does(
    provider, monkeypatch
):
    Path("agent.py").write_text(AGENT.replace("OPENAI_API_KEY", "LAB_KEY"))
    await run("a", "--model", "lab:tiny", "--label", "golden")
    beside_the_key = await run("a", "--replay", "golden")
    monkeypatch.delenv("LAB_KEY")
    with_no_key = await run("a", "--replay", "golden")

    for replayed in (beside_the_key, with_no_key):
        assert (replayed.code, replayed.stderr.split()[0], KEY in replayed.stderr) == (0, "one", False)


def test_a_gateway_that_breaks_after_its_start_fails_the_run(folder, monkeypatch):
    async def breaking(*_):
        raise OSError("It broke")

    Path("runstone.toml").write_text(SETTINGS % "http://127.0.0.1:9/v1")
    monkeypatch.setenv("RUNSTONE_HOME", str(folder))
    monkeypatch.setenv("LAB_KEY", KEY)
    monkeypatch.setattr(RecordingGateway, "close", breaking)

    gateway = LocalGateway("lab:tiny", None, None)
    record = record_run("true", label=None, timeout=60, keep_stdout=False, gateway=gateway)

    assert (record.status, "It broke" in record.gateway_error) == ("failed", True)
