"""The challenges, the scripted model, and a client that remembers everything that it was told."""

import asyncio
import contextlib
import json
import random
import secrets
import zlib
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from msgspec import to_builtins

from ops.faults.cluster import Cluster
from runstone.engine.domain.case import Case
from runstone.engine.domain.generation import Reply, ToolCall
from runstone.sandbox.images.shell import SHELL_IMAGE
from runstone.sandbox.workspace.task import Setup, TaskFile, TaskTests, WorkspaceTask

PATIENCE_SECONDS = 240
ENDINGS = ("completed", "failed", "cancelled")


def _challenge(slug: str, steps: int, given: str, **fields: object) -> dict[str, Any]:
    cases = [
        {"id": f"c{n}", given: str(n), "expected": str(n), "visibility": "public" if n % 4 else "private"}
        for n in range(steps)
    ]
    return {"slug": slug, "title": slug, "judge": {"type": "exact"}, "cases": cases} | fields


def _chores() -> dict[str, Any]:
    tests = TaskTests((TaskFile("test.sh", b"sleep 0.2; cp /app/reward /logs/verifier/reward.txt", 0o755),))
    workspace = WorkspaceTask(Setup(SHELL_IMAGE, workdir="/app"))
    cases = [
        Case(f"c{n}", str(n), visibility="public" if n % 4 else "private", workspace=workspace, tests=tests)
        for n in range(4)
    ]
    blueprint = {"sandbox_type": "workspace"}
    return _challenge(
        "chores", 0, "", judge={"type": "reward"}, blueprint=blueprint, cases=to_builtins(cases)
    )


CHALLENGES = {
    "quiz": _challenge("quiz", 30, "prompt"),
    "echo": _challenge(
        "echo",
        8,
        "input",
        instructions="Print the input.",
        blueprint={"sandbox_type": "python", "timeout_seconds": 60},
    ),
    "chores": _chores(),
}
# The reward is a tenth for each line, so a command that was lost or run twice changes the score.
_COMMANDS = (
    "mkdir work; cd work; F=lines",
    *["sleep 0.1; echo >> $F"] * 3,
    "echo 0.$(wc -l < $F) > ../reward",
)
_PROGRAM = "```python\nimport time\nn = int(input())\ntime.sleep(0.1)\nprint(n if n % 3 else -1)\n```"


class Model:
    """`calls` counts them by the model's name, which is different for each episode."""

    def __init__(self) -> None:
        self.calls = Counter[str]()

    async def __call__(self, name: str, messages: list[dict[str, Any]]) -> str | Reply:
        self.calls[f"lab:{name}"] += 1
        return await (_act(messages) if "`bash`" in messages[0]["content"] else _answer(messages))


async def _act(messages: list[dict[str, Any]]) -> str | Reply:
    await asyncio.sleep(0.2)
    if (turn := len(messages) // 2) == len(_COMMANDS):
        return "Done."
    return Reply("", tool_calls=(ToolCall(f"call{turn}", "bash", json.dumps({"command": _COMMANDS[turn]})),))


async def _answer(messages: list[dict[str, Any]]) -> str:
    """Wrong on every third case, and slow enough for faults to land in the middle of an episode."""
    prompt = messages[-1]["content"].strip()
    await asyncio.sleep(0.05 + zlib.crc32(prompt.encode()) % 400 / 1000)
    if not prompt.isdigit():
        return _PROGRAM
    return str(prompt) if int(prompt) % 3 else "wrong"


@dataclass
class Told:
    """`events` are (episode, version, type, position). A private event shows no position."""

    events: set[tuple[str, int, str, int | None]] = field(default_factory=set)
    started: dict[str, str] = field(default_factory=dict)
    cancels: dict[str, bool] = field(default_factory=dict)
    scores: dict[str, float | None] = field(default_factory=dict)
    resumed: int = 0
    server_errors: list[str] = field(default_factory=list)


class _TryAgain(Exception):
    pass


class Traffic:
    def __init__(self, cluster: Cluster, http: aiohttp.ClientSession, key: str, seed: int) -> None:
        self.told = Told()
        self._cluster, self._http, self._key, self._random = cluster, http, key, random.Random(seed)

    async def call(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        """Sent again, under one idempotency key, until some API process gives a definite answer."""
        headers = {"idempotency-key": secrets.token_hex(8)}
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                with contextlib.suppress(_TryAgain):
                    async with self._request(method, path, headers, body) as reply:
                        return reply.status, await reply.json()
                await asyncio.sleep(0.3)

    async def start(self, slug: str) -> str:
        asked = {"challenge": slug, "model": f"lab:m{secrets.token_hex(6)}"}
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                status, made = await self.call("POST", "/api/episodes", asked)
                if status == 201:
                    self.told.started[made["id"]] = slug
                    return str(made["id"])
                # No worker may have a sandbox just now.
                assert slug != "quiz", made
                await asyncio.sleep(0.5)

    async def run(self, slug: str, *, cancel_at: int | None = None) -> str:
        """Follows an episode to its end. With `cancel_at`, cancels it once so many verdicts are in."""
        episode = await self.start(slug)
        path = f"/api/episodes/{episode}"
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                with contextlib.suppress(_TryAgain):
                    await self._follow(episode, cancel_at)
                _, shown = await self.call("GET", path)
                lost_trials = slug == "chores" and {each["code"] for each in shown["causes"]} == {
                    "sandbox_failure"
                }
                if shown["stop_reason"] == "worker_failure" or (lost_trials and shown["status"] == "failed"):
                    # Its workers, or a trial's containers, really were killed four times in a row.
                    await self.call("POST", f"{path}/resume")
                    self.told.resumed += 1
                elif shown["status"] in ENDINGS and not shown["landing"]:
                    self.told.scores[episode] = shown["score"]
                    return episode
                await asyncio.sleep(0.3)

    async def _follow(self, episode: str, cancel_at: int | None) -> None:
        path, verdicts = f"/api/episodes/{episode}", 0
        async with self._request("GET", f"{path}/events", {"accept": "text/event-stream"}) as reply:
            async for line in reply.content:
                if not (line.startswith(b"data:") and line.endswith(b"\n")):
                    continue
                event = json.loads(line[5:])
                self.told.events.add((episode, event["version"], event["type"], event.get("position")))
                verdicts += event["type"] == "judged"
                if verdicts == cancel_at and episode not in self.told.cancels:
                    status, _ = await self.call("POST", f"{path}/cancel", {"force": verdicts % 2 == 0})
                    self.told.cancels[episode] = status == 200

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, path: str, headers: dict[str, str], body: object = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        urls = [api.said["url"] for api in self._cluster.apis if api.said]
        if not urls:
            raise _TryAgain
        url, headers = self._random.choice(urls) + path, headers | {"x-api-key": self._key}
        try:
            async with self._http.request(method, url, json=body, headers=headers) as reply:
                if reply.status == 500:
                    self.told.server_errors.append(f"{method} {path}: {await reply.text()}")
                if reply.status >= 500:
                    raise _TryAgain
                yield reply
        except aiohttp.ClientError as error:
            raise _TryAgain from error
