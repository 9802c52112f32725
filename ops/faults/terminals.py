"""Several commands at once on one home with no server, each with a provider of its own."""

import asyncio
import contextlib
import json
import os
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import psutil

from ops.faults.cluster import RUNSTONE
from runstone.engine.providers.scripted import scripted_endpoint

CASES, LANES = 12, 4
_SETTINGS = f"""
[sandbox]
enabled = false
[providers.openai]
type = "openai"
api_key_env = "OPENAI_API_KEY"
concurrency = {LANES}
"""


class Terminal:
    """Its provider answers one call for each lane, and the rest only once `may_finish` is set."""

    def __init__(self, home: Path) -> None:
        self.home, self.url, self.padding = home, "", ""
        self.asked: list[str] = []
        self.is_halfway, self.may_finish = asyncio.Event(), asyncio.Event()

    async def answer(self, model: str, messages: list[dict[str, Any]]) -> str:
        self.asked.append(model)
        if len(self.asked) == 2 * LANES:
            self.is_halfway.set()
        if len(self.asked) > LANES:
            await self.may_finish.wait()
        return self.padding + str(messages[-1]["content"].split()[-1])

    @property
    def variables(self) -> dict[str, str]:
        return {"RUNSTONE_HOME": str(self.home), "OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "scripted"}

    async def begin(self, *arguments: object) -> Process:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RUNSTONE_")}
        return await asyncio.create_subprocess_exec(
            *RUNSTONE,
            *map(str, arguments),
            "--json",
            env=inherited | self.variables,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )

    async def run(self, *arguments: object) -> Any:
        return await output_of(await self.begin(*arguments))


async def output_of(process: Process) -> Any:
    stdout, stderr = await process.communicate()
    assert b"Traceback" not in stderr, stderr.decode()
    return json.loads(stdout or b"null")


@contextlib.asynccontextmanager
async def open_terminals(home: Path, count: int) -> AsyncIterator[list[Terminal]]:
    """On a new home, which has the challenge `count`."""
    (folder := home / "count").mkdir(parents=True)
    (home / "runstone.toml").write_text(_SETTINGS)
    (folder / "challenge.toml").write_text(
        'slug = "count"\ntitle = "Count"\ncases = "cases.csv"\nallow_local_execution = true\n'
        '[judge]\ntype = "exact"\n'
    )
    rows = "".join(f"c{n},Say {n},{n},public\n" for n in range(CASES))
    (folder / "cases.csv").write_text(f"id,prompt,expected,visibility\n{rows}")
    terminals = [Terminal(home) for _ in range(count)]
    async with contextlib.AsyncExitStack() as stack:
        for terminal in terminals:
            terminal.url = await stack.enter_async_context(scripted_endpoint(terminal.answer))
            stack.callback(terminal.may_finish.set)
        await terminals[0].run("challenge", "publish", folder)
        yield terminals


def working_in(home: Path) -> list[psutil.Process]:
    """Every process of a home's embedded database."""
    return [each for each in psutil.process_iter(["cwd"]) if str(home) in (each.info["cwd"] or "")]


async def share_a_home(home: Path) -> list[str]:
    """One command only queues, one is interrupted, one is killed, and two finish. Says what is wrong."""
    names = ("queued", "interrupted", "killed", "first", "second")
    async with asyncio.timeout(120), open_terminals(home, len(names)) as opened:
        terminals = dict(zip(names, opened, strict=True))
        start = ("episode", "start", "count", "--model")
        await terminals["queued"].run(*start, "openai:queued", "--no-wait")
        running = {name: await terminals[name].begin(*start, f"openai:{name}") for name in names[1:]}
        await asyncio.gather(*(terminals[name].is_halfway.wait() for name in running))
        running["interrupted"].send_signal(signal.SIGINT)
        running["killed"].kill()
        for name, process in running.items():
            if name in ("first", "second"):
                terminals[name].may_finish.set()
            await output_of(process)
        listed = (await terminals["queued"].run("episode", "list"))["items"]

    stopped, completed = ("failed", "interrupted", LANES, 2 * LANES), ("completed", None, CASES, CASES)
    wanted = dict(zip(names, [("queued", None, 0, 0), stopped, stopped, completed, completed], strict=True))
    episodes = {episode["model"].removeprefix("openai:"): episode for episode in listed}
    problems = [f"Process {left.pid} of the commands' database was left." for left in working_in(home)]
    for name, terminal in terminals.items():
        episode = episodes[name]
        found = episode["status"], episode["stop_reason"], episode["counts"]["passed"], len(terminal.asked)
        if found != wanted[name]:
            problems.append(f"The {name} command's status, reason, passes and calls are {found}.")
        if others := set(terminal.asked) - {name}:
            problems.append(f"The {name} command's provider was called for {sorted(others)}.")
    return problems
