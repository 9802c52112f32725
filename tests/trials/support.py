"""Small workspace tasks, and a model that runs the commands which a task's own prompt lists."""

import asyncio
import json
import re
from collections import Counter

import msgspec

from runstone.engine.domain.case import Case
from runstone.engine.domain.generation import Reply, ToolCall
from runstone.sandbox.backends.docker import INSTALLATION_LABEL
from runstone.sandbox.backends.docker_discovery import connect
from runstone.sandbox.workspace.engine import EXPIRY_LABEL
from runstone.sandbox.workspace.task import Setup, TaskFile, TaskTests, WorkspaceTask

PRICES = {"prices": {"model": {"input": 0, "output": 1000}}}
REWARD_IS_THE_ANSWER = "cat /app/answer > /logs/verifier/reward.txt || echo 0 > /logs/verifier/reward.txt"
SOLVE = "echo 1 > answer"


def task(name, *commands, test=REWARD_IS_THE_ANSWER, visibility="public", files=(), setup=None, **workspace):
    setup = setup or Setup("runstone-shell", files, workdir="/app")
    return Case(
        name,
        prompt=f"Task {name}: {json.dumps(commands)}",
        visibility=visibility,
        workspace=WorkspaceTask(setup, **workspace),
        tests=TaskTests((TaskFile("test.sh", f"#!/bin/bash\n{test}\n".encode(), 0o755),), seconds=20),
    )


def challenge(*tasks, slug="tasks", **blueprint):
    blueprint = {"sandbox_type": "workspace"} | blueprint
    fields = {"slug": slug, "title": "Tasks", "judge": {"type": "reward"}, "blueprint": blueprint}
    return fields | {"cases": msgspec.to_builtins(tasks)}


def bash(*commands):
    calls = (ToolCall(f"c{n}", "bash", json.dumps({"command": each})) for n, each in enumerate(commands))
    return Reply("Working.", tool_calls=tuple(calls))


class Agent:
    """`calls` counts by (task, turn from 0). `instead` may hold a reply, or a function for one, for each."""

    def __init__(self, model):
        self.calls, self.instead, self.requests = Counter(), {}, {}
        model.answer = lambda *_: self._answer(model.asked.pop()[1])

    async def _answer(self, messages):
        prompt = next(message["content"] for message in messages if message["role"] == "user")
        name, commands = re.search(r"Task (\S+): (\[.*\])", prompt).groups()
        commands, turn = json.loads(commands), sum(message["role"] == "assistant" for message in messages)
        self.calls[name, turn] += 1
        self.requests[name] = messages
        reply = self.instead.pop((name, turn), None)
        reply = await reply() if asyncio.iscoroutinefunction(reply) else reply
        if reply is not None:
            return reply
        return bash(commands[turn]) if turn < len(commands) else "Done."

    def hold(self, name, turn):
        """Holds that call once. Returns two events: it has come, and it may go on."""
        has_come, may_go = asyncio.Event(), asyncio.Event()

        async def wait():
            has_come.set()
            await may_go.wait()

        self.instead[name, turn] = wait
        return has_come, may_go


async def containers(pool):
    """Ids of the installation's workspaces."""
    installation = await pool.fetchval("SELECT id FROM installation")
    client, _ = await connect()
    async with client:
        labels = [EXPIRY_LABEL, f"{INSTALLATION_LABEL}={installation}"]
        return [each.id for each in await client.containers.list(all=True, filters={"label": labels})]


async def kill_containers(pool):
    client, _ = await connect()
    async with client:
        for name in await containers(pool):
            await client.containers.container(name).kill()


async def remove_image(image):
    client, _ = await connect()
    async with client:
        await client.images.delete(image, force=True)


def step_path(episode, step, part):
    return f"/api/episodes/{episode['id']}/steps/{step}/{part}"
