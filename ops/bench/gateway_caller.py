"""python gateway_caller.py IN_TURN AT_ONCE CONCURRENCY: a harness that times its calls, and prints that.

Each call is an agent's turn of about 8 KB, whose last message is new. Every answer is checked.
"""

import asyncio
import itertools
import json
import os
import statistics
import sys
import time
from collections.abc import Iterator

import aiohttp
import uvloop

_EARLIER = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " * 100} for n in range(10)]


async def _measure(in_turn: int, at_once: int, concurrency: int) -> dict[str, float]:
    url, numbers = f"{os.environ['OPENAI_BASE_URL']}/chat/completions", itertools.count()
    figures: dict[str, float] = {}
    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    ) as http:

        async def call(stream: bool) -> float:
            word, began = f"word{next(numbers)}", time.perf_counter()
            messages = [*_EARLIER, {"role": "user", "content": f"Say {word}"}]
            async with http.post(
                url, json={"model": "echo", "messages": messages, "stream": stream}
            ) as reply:
                if f'"{word}"' not in (text := await reply.text()):
                    raise SystemExit(f"A call was not answered: {text[:500]}")
            return time.perf_counter() - began

        async def lane(shared: Iterator[int], stream: bool) -> None:
            for _ in shared:
                await call(stream)

        for form, stream in (("plain", False), ("streamed", True)):
            await asyncio.gather(*(call(stream) for _ in range(concurrency)))
            figures[f"{form}_seconds"] = statistics.median([await call(stream) for _ in range(in_turn)])
            began, calls = time.perf_counter(), iter(range(at_once))
            await asyncio.gather(*(lane(calls, stream) for _ in range(concurrency)))
            figures[f"{form}_rate"] = at_once / (time.perf_counter() - began)
    return figures | {"calls": next(numbers)}


if __name__ == "__main__":
    print(json.dumps(uvloop.run(_measure(*map(int, sys.argv[1:])))))
