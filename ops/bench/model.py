"""The loopback model, in a process of its own. A model's name says how it answers.

`recorded` looks the prompt up, `echo` repeats its last word, `slow` does that after a wait, `copier` writes a
program that copies its input, and `tally` gives the number of calls since it was last asked.
`guess` repeats only the words that it `knows`. That name and `slow` may have a suffix.
A name that ends in `agent` runs the commands that are listed for a line of its task.
"""

import asyncio
import contextlib
import json
import subprocess
import sys
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import urllib3
import uvloop

from runstone.engine.domain.generation import Reply, ToolCall
from runstone.engine.providers.scripted import scripted_endpoint

CONCURRENCY = 32
SLOW_SECONDS = 0.2


@dataclass(frozen=True)
class Model:
    url: str

    def take_calls(self) -> int:
        reply = urllib3.request(
            "POST", f"{self.url}/chat/completions", json={"model": "tally", "messages": []}
        )
        return int(reply.json()["choices"][0]["message"]["content"])


def knows(model: str, word: str) -> bool:
    """Seven words in ten, and others for each model."""
    return zlib.crc32(f"{model} {word}".encode()) % 10 < 7


@contextlib.contextmanager
def loopback_model(replies: Mapping[str, str] | None = None) -> Iterator[Model]:
    """The process ends when its stdin closes, so it cannot outlive this one."""
    command, pipe = [sys.executable, "-P", __file__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as process:
        assert process.stdin
        assert process.stdout
        print(json.dumps(replies or {}), file=process.stdin, flush=True)
        yield Model(process.stdout.readline().strip())


def _next_turn(model: str, messages: list[dict[str, Any]], scripts: dict[str, str]) -> str | Reply:
    """Each kind of agent makes one call for each command, and one more."""
    task = str(next(message["content"] for message in messages if message["role"] == "user"))
    commands = json.loads(next(script for line, script in scripts.items() if line in task))
    turn = sum(message["role"] == "assistant" for message in messages)
    if model == "typing-agent":
        # Terminus 2 asks whether the task is really complete, so the last command says it first.
        # The wait is the least that its prompt suggests.
        typed = [{"keystrokes": f"{command}\n", "duration": 0.1} for command in commands[turn : turn + 1]]
        is_complete = turn >= len(commands) - 1
        return json.dumps({"analysis": "", "plan": "", "commands": typed, "task_complete": is_complete})
    if turn < len(commands):
        call = ToolCall(f"call_{turn}", "bash", json.dumps({"command": commands[turn]}))
    elif model == "submitting-agent":
        call = ToolCall(f"call_{turn}", "submit", json.dumps({"answer": "Done."}))
    else:
        return "Done."
    return Reply("", tool_calls=(call,))


async def _serve(replies: dict[str, str]) -> None:
    calls = 0

    async def answer(model: str, messages: list[dict[str, Any]]) -> str | Reply:
        nonlocal calls
        if model == "tally":
            counted, calls = calls, 0
            return str(counted)
        calls += 1
        if model.endswith("agent"):
            return _next_turn(model, messages, replies)
        prompt: str = messages[-1]["content"]
        if model == "recorded":
            return replies[prompt]
        if model == "copier":
            return "```python\nprint(input())\n```"
        if model.startswith("slow"):
            await asyncio.sleep(SLOW_SECONDS)
        word = prompt.rpartition(" ")[2]
        return "unknown" if model.startswith("guess") and not knows(model, word) else word

    async with scripted_endpoint(answer) as url:
        print(url, flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(_serve(json.loads(sys.stdin.readline())))
