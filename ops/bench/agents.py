"""Agents at work in containers: `runstone episode start` beside Inspect AI and Harbor, on the same tasks."""

import asyncio
import json
import shutil
import sys
import time
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tomli_w

from ops.bench import peers
from ops.bench.bench import Bench, duration
from ops.bench.commands import Failed, Ran, expect, run
from ops.bench.deployment import Home, new_home
from ops.bench.episodes import PAUSE_SECONDS, timed
from ops.bench.model import Model, loopback_model

AT_ONCE = 8
CALLS_OF_A_TASK = 10
IMAGE = "agent-base:1"
# Both peers run the tests in the agent's container, which these tasks ask for.
VERIFIERS = {"task": "graded in place", "separate": "with a separate verifier"}
TARGETS = {("task", "Inspect AI"): 6, ("task", "Harbor"): 10, ("separate", "Inspect AI"): 4}


def agents(bench: Bench) -> None:
    """A scripted agent on 34 Exercism tasks, 8 at once, against Inspect AI and Harbor."""
    source = bench.data / "agent-tasks/exercism"
    tasks = sorted(path.parent for path in source.glob("*/task.toml"))[: bench.size(34, 2)]
    expect(f"Tasks in {source}", len(tasks), bench.size(34, 2))
    _require_image()
    with loopback_model(dict(map(_script, tasks))) as model, new_home(model) as home:
        folder = home.folder / "tasks"
        for task in tasks:
            shutil.copytree(task, folder / task.name)
        with (home.folder / "runstone.toml").open("a") as settings:
            settings.write(tomli_w.dumps({"worker": {"trials": AT_ONCE}}))

        def median(command: Callable[[], Ran], runs: int | None = None) -> float:
            def after_a_pause() -> float:
                time.sleep(PAUSE_SECONDS)
                return timed(command, model, CALLS_OF_A_TASK * len(tasks))

            return bench.median(after_a_pause, runs)

        names = {verifier: f"{len(tasks)} agent tasks, {how}" for verifier, how in VERIFIERS.items()}
        ours = {}
        with home.serve():
            for verifier, name in names.items():
                publishing = _publish(home, slug := f"exercism-{verifier}", verifier=verifier)
                if verifier == "separate":
                    bench.figure(
                        f"Checking and publishing {len(tasks)} agent tasks", duration(publishing.seconds)
                    )
                start = ("episode", "start", slug, "--model", "lab:agent")
                ours[verifier] = median(partial(home.episode, *start, passed=len(tasks)))
                bench.figure(name, duration(ours[verifier]))
        for peer, command in _PEERS.items() if bench.peers and bench.inspect_runs else ():
            theirs = median(partial(_all_pass, peer, command, folder, model), bench.inspect_runs)
            for verifier, name in names.items():
                figures = (duration(ours[verifier]), f"{peer}, graded in place", duration(theirs))
                bench.compare(name, figures, theirs / ours[verifier], at_least=TARGETS.get((verifier, peer)))


def trial_page(bench: Bench) -> None:
    """The page of a trial of 500 turns."""
    turns, files = (
        bench.size(500, 30),
        {
            "instruction.md": "Look around.",
            "task.toml": '[environment]\ndocker_image = "runstone-shell"',
            "tests/test.sh": "#!/bin/bash\necho 1 > /logs/verifier/reward.txt",
        },
    )
    script = {files["instruction.md"]: json.dumps(["ls -l /usr/bin"] * (turns - 1))}
    with loopback_model(script) as model, new_home(model) as home, home.serve() as server:
        for name, text in files.items():
            (file := home.folder / "tasks/look" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        _publish(home, slug := "look", verifier="task", max_turns=turns, max_tokens=10**9)
        episode = home.episode("episode", "start", slug, "--model", "lab:agent", passed=1).json["id"]
        expect("Model calls", model.take_calls(), turns)
        for view, query in {"its first turns": "", "its replay at the last turn": f"?at={turns}"}.items():
            seconds = bench.median(partial(server.time, f"/episodes/{episode}/steps/0{query}"))
            work = f"The page of a trial of {turns} turns, {view}"
            bench.figure(work, duration(seconds), "at most 200 ms", met=seconds <= 0.2)


def _script(task: Path) -> tuple[str, str]:
    """The instruction's first line, and nine commands that look around, write the solution and try it."""
    (stub,) = (path.name for path in (task / "environment").glob("*.py") if _is_solved(path, task))
    solution = (task / "solution/solve.sh").read_text().partition("\n")[2].rstrip("\n")
    before = ["id -un", "ls -l", f"cat {stub}", "python3 -V", f"grep -c 'def ' {stub}"]
    after = [f"python3 -c 'import {stub.removesuffix('.py')}'", f"wc {stub}", f"tail -n 20 {stub}"]
    first_line = (task / "instruction.md").read_text().partition("\n")[0]
    return first_line, json.dumps([*before, solution, *after])


def _is_solved(file: Path, task: Path) -> bool:
    return f"/app/{file.name}" in (task / "instruction.md").read_text().partition("\n")[0]


def _publish(home: Home, slug: str, **blueprint: object) -> Ran:
    """A separate verifier gets the files that a task's solution changes, so those must be run to find out."""
    print(f"Publishing {slug}.", file=sys.stderr)
    home.command("challenge", "import", "tasks", "--out", slug, "--slug", slug)
    file = home.folder / slug / "challenge.toml"
    challenge = tomllib.loads(file.read_text())
    challenge["blueprint"] |= blueprint
    file.write_text(tomli_w.dumps(challenge))
    return home.command("challenge", "publish", slug, *["--no-run"] * (blueprint["verifier"] == "task"))


def _require_image() -> None:
    try:
        run("docker", "image", "inspect", IMAGE, env={"DOCKER_HOST": asyncio.run(peers.docker_engine())[0]})
    except Failed:
        raise Failed(f"The tasks need the image {IMAGE}. docs/performance.md says how to make it.") from None


def _all_pass(peer: str, script: tuple[str, Callable[[], Path]], folder: Path, model: Model) -> Ran:
    name, interpreter = script
    env = peers.docker_with_compose()
    ran, passes = peers.script(name, folder, model.url, AT_ONCE, env=env, interpreter=interpreter())
    expect(f"Passes under {peer}", passes, len(list(folder.iterdir())))
    return ran


_PEERS: dict[str, tuple[str, Callable[[], Path]]] = {
    "Inspect AI": ("with_inspect_agent.py", peers.python),
    "Harbor": ("with_harbor.py", peers.harbor_python),
}
