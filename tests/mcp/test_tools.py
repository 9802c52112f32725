import asyncio
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from runstone.cli.mcp.replies import MAX_REPLY_CHARACTERS, bounded_json
from runstone.cli.mcp.server import build_server
from runstone.engine.errors import TooLarge
from tests.support.deployment import open_deployment, quiz

DOCS = Path(__file__).parents[2] / "docs/how-to/mcp.md"


class Agent:
    def __init__(self, client):
        self.client, self.called = client, set()

    async def text(self, tool, *, refused=False, **arguments):
        self.called.add(tool)
        result = await self.client.call_tool(tool, arguments)
        (content,) = result.content
        assert result.is_error == refused, content.text
        assert len(content.text) <= MAX_REPLY_CHARACTERS
        return content.text

    async def call(self, tool, **arguments):
        return json.loads(await self.text(tool, **arguments))


@pytest.fixture(scope="module")
async def server(databases, tmp_path_factory):
    async with databases.fresh() as url, open_deployment(tmp_path_factory.mktemp("home"), url) as deployment:
        await deployment.operator.publish(quiz())
        yield deployment


@contextlib.asynccontextmanager
async def agent_of(user):
    with user.client() as http:
        async with Client(build_server(http)) as client:
            yield Agent(client)


async def test_the_official_client_lists_and_calls_every_tool_over_stdio(server, monkeypatch):
    runner = await server.user("runner")
    variables = {**os.environ, "RUNSTONE_URL": server.url, "RUNSTONE_API_KEY": runner.key}
    command = str(Path(sys.executable).with_name("runstone"))
    async with Client(StdioServerParameters(command=command, args=["mcp"], env=variables)) as client:
        agent, tools = Agent(client), (await client.list_tools()).tools

        assert (await agent.call("find_challenges", search="quiz"))["items"][0]["slug"] == "quiz"
        assert (await agent.text("read_challenge", challenge="quiz")).startswith("# Quiz")
        first = await agent.call("read_public_cases", challenge="quiz", limit=1)
        rest = await agent.call("read_public_cases", challenge="quiz", cursor=first["next_cursor"])
        assert [case["id"] for case in first["items"] + rest["items"]] == ["c0", "c1"]
        assert "lab" in (await agent.call("read_run_options", challenge="quiz"))["providers"]

        options = {"skill": "terse", "instructions": "Be terse.", "settings": {"temperature": 0.5}}
        run = await agent.call("start_run", challenge="quiz", model="lab:model", **options)
        run = await agent.call("follow_run", run_id=run["id"])
        assert (run["status"], run["score"], run["settings"]) == ("completed", 100, {"temperature": 0.5})
        assert server.model.asked[-1][1][0] == {"role": "system", "content": "Be terse."}
        steps = (await agent.call("read_run_steps", run_id=run["id"]))["items"]
        assert [step.get("answer") for step in steps] == ["0", "1", None]
        (row,) = (await agent.call("read_leaderboard", challenge="quiz"))["items"]
        assert (row["rank"], row["model"], row["score"]) == (1, "lab:model", 100)

        release = asyncio.Event()
        monkeypatch.setattr(server.model, "answer", lambda *_: asyncio.wait_for(_late(release), 30))
        slow = await agent.call("start_run", challenge="quiz", model="lab:slow")
        assert (await agent.call("follow_run", run_id=slow["id"], wait_seconds=0))["score"] is None
        assert await agent.call("cancel_run", run_id=slow["id"]) == {"status": "cancelled"}
        release.set()

        link = {"url": "https://example.com/solution", "title": "Mine"}
        submission = await agent.call("submit_solution", challenge="quiz", **link)
        assert await runner.items("/api/user/submissions") == [submission]

    assert agent.called == {tool.name for tool in tools}
    assert agent.called == set(re.findall(r"^\| `(\w+_\w+)` \|", DOCS.read_text(), re.MULTILINE))
    changing = {tool.name for tool in tools if not tool.annotations.read_only_hint}
    assert changing == {"start_run", "cancel_run", "submit_solution"}


async def _late(release):
    await release.wait()
    return "late"


async def test_a_refusal_is_a_tool_error_that_names_the_cause(server):
    async with agent_of(await server.user("other", ["read:challenges"])) as agent:
        run = {"challenge": "quiz", "model": "lab:model", "refused": True}

        assert "NOT_FOUND" in await agent.text("read_challenge", challenge="absent", refused=True)
        assert "run:episodes" in await agent.text("start_run", **run)
        assert "base_url" in await agent.text("start_run", **run, settings={"base_url": "x"})
        assert "`skill`" in await agent.text("start_run", **run, instructions="Be terse.")
    async with agent_of(server.operator) as agent:
        assert "HARNESS_NOT_FOUND" in await agent.text("start_run", **run, harness="absent")


async def test_a_private_case_is_held_out_even_from_an_operators_agent(server):
    case = {"id": "hidden", "prompt": "Say classified", "expected": "confidential"}
    await server.operator.publish(quiz("held-out", cases=[case]))
    run = await server.operator.run("held-out")
    async with agent_of(server.operator) as agent:
        steps = await agent.text("read_run_steps", run_id=run["id"], passed=False)

    assert "classified" in json.dumps(await server.operator.steps(run))
    assert "wrong_answer" in steps
    assert not re.search("classified|confidential", steps)


async def test_long_texts_are_paged_or_cut_and_no_case_is_dropped(server):
    cases = [
        {"id": f"c{n}", "prompt": "語" * 9000, "expected": "x", "visibility": "public"} for n in range(9)
    ]
    await server.operator.publish(quiz("long", instructions="word " * 3000, cases=cases))
    async with agent_of(server.operator) as agent:
        page = await agent.call("read_public_cases", challenge="long")
        parts = [await agent.text("read_challenge", challenge="long")]
        while more := re.search(r"\n\n\[There is more.*offset=(\d+)\.\]$", parts[-1]):
            parts[-1] = parts[-1][: more.start()]
            parts.append(await agent.text("read_challenge", challenge="long", offset=int(more[1])))

    assert [case["prompt"].endswith("more characters cut]") for case in page["items"]] == [True] * 9
    assert len(parts) > 1
    assert "".join(parts) == (await server.operator.call("GET", "/api/challenges/long/markdown")).text


def test_a_reply_that_no_cut_can_fit_asks_for_a_lower_limit():
    with pytest.raises(TooLarge, match="lower limit"):
        bounded_json(list(range(10_000)))


def test_ctrl_c_ends_the_server_while_stdin_is_still_open(server):
    command, pipe = [sys.executable, "-m", "runstone.cli", "mcp"], subprocess.PIPE
    variables = {**os.environ, "RUNSTONE_URL": server.url}
    with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, bufsize=0) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(process.stdout.readline())["id"] == 1
        process.send_signal(signal.SIGINT)

        assert process.wait(timeout=30) == 130
