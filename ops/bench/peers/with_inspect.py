# mypy: ignore-errors
"""Inspect AI at its quickest: no display, no live log, and containers that stop at once.

A HumanEval problem is a sample, and so has a container of its own. The one program is a single sample, so
all its inputs share a container, where they run side by side.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.util import sandbox
from inspect_ai.util._sandbox.docker import docker

work, isolation, path, url, concurrency = sys.argv[1:]
rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
python = "/usr/local/bin/python3" if isolation == "docker" else os.path.realpath(sys.executable)


async def execute(reply: str, tests: str = "", stdin: str | None = None) -> object:
    source = reply.removeprefix("```python\n").removesuffix("```") + tests
    return await sandbox().exec([python, "-I", "-c", source], input=stdin, timeout=120)


async def humaneval(reply: str, row: dict) -> int:
    return int((await execute(reply, f"\n{row['test']}\ncheck({row['entry_point']})")).success)


async def program(reply: str, row: dict) -> int:
    async def passes(given: str, wanted: str) -> bool:
        ran = await execute(reply, stdin=given)
        return ran.success and ran.stdout.split() == wanted.split()

    return sum(await asyncio.gather(*(passes(*case) for case in row["cases"])))


async def gsm8k(reply: str, row: dict) -> int:
    return int(reply.rpartition("A:")[2].strip().replace(",", "") == row["target"].replace(",", ""))


@scorer(metrics=[mean()])
def passes() -> object:
    judge = {"humaneval": humaneval, "program": program, "gsm8k": gsm8k}[work]

    async def score(state: object, target: object) -> Score:
        return Score(value=await judge(state.output.completion, rows[state.sample_id - 1]))

    return score


if isolation == "docker":
    # Its version check is skipped: it asks for Docker Engine 24, where these tasks run on 20.10 too, and
    # cannot read the version of conda-forge's Compose, which calls itself "dev".
    docker.validate_prereqs = lambda: asyncio.sleep(0)
    service = {
        "image": os.environ["BENCH_IMAGE"],
        "x-local": True,
        "command": "/usr/bin/tail -f /dev/null",
        "network_mode": "none",
        "stop_grace_period": "0s",
    }
    Path("compose.yaml").write_text(json.dumps({"services": {"default": service}}))

os.environ["LAB_API_KEY"] = "unused"
samples = [Sample(row["message"], id=number) for number, row in enumerate(rows, 1)]
where = {"docker": ("docker", "compose.yaml"), "local": "local", "none": None}[isolation]
(log,) = eval(
    Task(samples, scorer=passes(), sandbox=where, name="bench"),
    model="openai-api/lab/recorded",
    model_base_url=url,
    max_connections=int(concurrency),
    display="none",
    log_realtime=False,
    score_display=False,
)
if log.status != "success":
    sys.exit(log.error.message)
print(round(log.results.scores[0].metrics["mean"].value * len(rows)))
