# mypy: ignore-errors
"""Inspect AI's `react` agent on task folders, with no display or live log. Its containers stop at once."""

import asyncio
import json
import os
import sys
import tomllib
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.tool import bash
from inspect_ai.util import sandbox
from inspect_ai.util._sandbox.docker import docker

folder, url, at_once = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
tasks = sorted(folder.iterdir())
environment = tomllib.loads((tasks[0] / "task.toml").read_text())["environment"]


@scorer(metrics=[mean()])
def reward() -> object:
    async def score(state: object, target: object) -> Score:
        tests = (folder / state.sample_id / "tests").iterdir()
        await asyncio.gather(*(sandbox().write_file(f"/tests/{f.name}", f.read_text()) for f in tests))
        ran = await sandbox().exec(["sh", "-c", "bash /tests/test.sh >&2; cat /logs/verifier/reward.txt"])
        return Score(value=float(ran.stdout))

    return score


def sample(task: Path) -> Sample:
    files = {file.name: str(file) for file in (task / "environment").iterdir()}
    return Sample((task / "instruction.md").read_text(), id=task.name, files=files)


# As in with_inspect.py, its check of Docker's and Compose's versions is skipped.
docker.validate_prereqs = lambda: asyncio.sleep(0)
service = {
    "image": environment["docker_image"],
    "x-local": True,
    "working_dir": environment["workdir"],
    "command": "sleep infinity",
    "network_mode": "none",
    "stop_grace_period": "0s",
}
Path("compose.yaml").write_text(json.dumps({"services": {"default": service}}))
os.environ["LAB_API_KEY"] = "unused"
agent = react(tools=[bash(timeout=120)])
(log,) = eval(
    Task(
        list(map(sample, tasks)),
        solver=agent,
        scorer=reward(),
        sandbox=("docker", "compose.yaml"),
        name="bench",
    ),
    model="openai-api/lab/submitting-agent",
    model_base_url=url,
    **dict.fromkeys(("max_samples", "max_sandboxes", "max_connections", "max_subprocesses"), at_once),
    message_limit=100,
    display="none",
    log_realtime=False,
    score_display=False,
)
if log.status != "success":
    sys.exit(log.error.message)
print(round(log.results.scores[0].metrics["mean"].value * len(tasks)))
