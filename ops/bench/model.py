"""The loopback model, in a process of its own. A model's name says how it answers.

`recorded` looks the prompt up, `echo` repeats its last word, `slow` does that after a wait, `copier` writes a
program that copies its input, and `tally` gives the number of calls since it was last asked.
"""

import asyncio
import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import urllib3
import uvloop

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


@contextlib.contextmanager
def loopback_model(replies: Mapping[str, str] | None = None) -> Iterator[Model]:
    """The process ends when its stdin closes, so it cannot outlive this one."""
    command, pipe = [sys.executable, "-P", __file__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as process:
        assert process.stdin
        assert process.stdout
        print(json.dumps(replies or {}), file=process.stdin, flush=True)
        yield Model(process.stdout.readline().strip())


async def _serve(replies: dict[str, str]) -> None:
    calls = 0

    async def answer(model: str, messages: list[dict[str, Any]]) -> str:
        nonlocal calls
        if model == "tally":
            counted, calls = calls, 0
            return str(counted)
        calls += 1
        prompt: str = messages[-1]["content"]
        if model == "recorded":
            return replies[prompt]
        if model == "copier":
            return "```python\nprint(input())\n```"
        if model == "slow":
            await asyncio.sleep(SLOW_SECONDS)
        return prompt.rpartition(" ")[2]

    async with scripted_endpoint(answer) as url:
        print(url, flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(_serve(json.loads(sys.stdin.readline())))
