"""Agent tasks that do next to nothing themselves, so that what shows is Runstone's own cost."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from ops.bench.wide.costs import SAME, TENFOLD
from ops.bench.wide.reads import read, read_all
from ops.bench.wide.tour import Tour
from ops.bench.workloads import filler
from runstone.sandbox.images.shell import SHELL_IMAGE

HARNESS = Path(__file__).parents[3] / "examples/harnesses/small"
OUTPUT_BYTES = 2000

_CHALLENGE = """
slug = "{slug}"
title = "{slug}"
cases = "tasks"
visibility = "public"
blueprint = {{ sandbox_type = "workspace", verifier = "task", max_turns = 10000, max_tokens = 1000000000 }}
judge = {{ type = "reward" }}
"""
_IN_PLACE = f'[environment]\ndocker_image = "{SHELL_IMAGE}"\nworkdir = "/app"\n'
_SEPARATELY = f'artifacts = ["/app"]\n[verifier]\nenvironment_mode = "separate"\n{_IN_PLACE}'
_TEST = "#!/bin/bash\n[ -e /app/done ] && reward=1\necho ${reward:-0} > /logs/verifier/reward.txt\n"


def many_tasks(tour: Tour) -> None:
    """500 agent tasks: publishing, running, pages, exports, replay and a site."""
    tasks = tour.size(50, 1)
    with tour.deployed({"Finish": json.dumps(["touch done"])}):
        _write(tour, "tasks", _IN_PLACE, (f"Finish task {n}." for n in range(tasks)))
        importing = ("challenge", "import", "tasks/tasks", "--out", "imported")
        tour.command(f"Import {tour.span(tasks)} agent tasks", TENFOLD, *importing)
        tour.command("Publish them, with `--no-run`", TENFOLD, "challenge", "publish", "tasks", "--no-run")
        tour.run("Run the first", SAME, "tasks", "agent", "--limit", 1, passed=1)
        episode = tour.run("Run them", TENFOLD, "tasks", "agent", passed=tasks)
        values = {"challenges/{id}": "tasks", "episodes/{id}": episode, "steps/{step}": tasks - 1}
        read_all(tour, "of many tasks", values, growing=["/receipt", "/proof"])
        tour.exports("their trials", episode, "csv", "atif", "otlp")
        tour.audit("their trials", "replay")
        tour.command("Publish a site of their trials", TENFOLD, "leaderboard", "tasks", "--publish", "site")


def grading_again(tour: Tour) -> None:
    """Ten agent tasks that are checked against the cheats, graded again, and run again from an export."""
    tasks = tour.size(1, 1)
    with tour.deployed({"Finish": json.dumps(["touch done"])}):
        _write(tour, "tasks", _SEPARATELY, (f"Finish task {n}." for n in range(tasks)))
        tour.command(
            f"Check and publish {tour.span(tasks)} agent tasks", TENFOLD, "challenge", "publish", "tasks"
        )
        episode = tour.run("Run them, with a separate verifier", TENFOLD, "tasks", "agent", passed=tasks)
        tour.episode("Rejudge their trials", TENFOLD, "episode", "rejudge", episode, passed=tasks)
        tour.home.command("audit", "export", "--episode", episode, "--out", "export.jsonl")
        replay = ("audit", "replay", "export.jsonl", "--reexecute", "--trust-tasks")
        tour.command("`audit replay --reexecute` of their trials", TENFOLD, *replay)


def long_trials(tour: Tour) -> None:
    """Transcripts of 500 turns, by the built-in agent and a harness; publishing a harness of 60 MB."""
    turns, files = tour.size(50, 2), tour.size(1900, 5)
    commands = [f"head -c {OUTPUT_BYTES * 3 // 4} /dev/urandom | base64"] * (turns - 2)
    with tour.deployed({"Look around.": json.dumps([*commands, "touch done"])}):
        _write(tour, "long", _IN_PLACE, ["Look around."])
        tour.home.command("challenge", "publish", "long", "--no-run")
        for agent, options in (("the built-in agent", ()), ("a harness", ("--harness", HARNESS))):
            of = f"{tour.span(turns)} turns of {agent}"
            episode = tour.run(
                f"Run {of}, {OUTPUT_BYTES:,} bytes each", TENFOLD, "long", "agent", *options, passed=1
            )
            read_all(tour, f"of {of}", {"episodes/{id}": episode, "steps/{step}": 0}, growing=["/trace"])
            read(tour, f"/episodes/{episode}/steps/0?at={turns}", f"the replay at the last of {of}")
            tour.command(f"`episode show --step` of {of}", TENFOLD, "episode", "show", episode, "--step", 0)
            tour.exports(of, episode, "atif", "otlp")
        tour.audit("those transcripts", "replay")
        tour.command(
            "Publish a site of those transcripts", TENFOLD, "leaderboard", "long", "--publish", "site"
        )
        shutil.copytree(HARNESS, tour.home.folder / "harness")
        tour.write({f"harness/lib/{n // 100}/{n}.txt": filler(n, 3000) for n in range(files)})
        name = f"Publish a harness of {tour.span(files)} files of 3,000 bytes"
        harness = tour.command(
            name, TENFOLD, "harness", "publish", "harness", "--json", beside_a_writer=True
        ).json
        tour.command("`harness list`", SAME, "harness", "list")
        values = {"harnesses/{owner}/{name}": "{owner}/{name}".format(**harness)}
        read_all(tour, "of that harness", values, growing=["{name}"])


def artifacts(tour: Tour) -> None:
    """Artifacts of 100 MB, and of 10,000 files, that go to a separate verifier."""
    size, files = tour.size(10_000_000, 10_000), tour.size(1000, 5)
    commands = {
        f"an artifact of {tour.span(size)} bytes": f"head -c {size} /dev/urandom > large",
        f"artifacts of {tour.span(files)} files": f"for n in {{1..{files}}}; do echo $n > $n.txt; done",
    }
    scripts = {f"Make {n}.": json.dumps([each, "touch done"]) for n, each in enumerate(commands.values())}
    with tour.deployed(scripts):
        for n, what in enumerate(commands):
            _write(tour, slug := f"artifacts-{n}", _SEPARATELY, [f"Make {n}."])
            tour.home.command("challenge", "publish", slug, "--no-run")
            episode = tour.run(f"Grade {what}", TENFOLD, slug, "agent", passed=1)
            values = {"episodes/{id}": episode, "steps/{step}": 0}
            read_all(tour, f"of {what}", values, growing=["/grading", "{step}", "{id}"])


def _write(tour: Tour, slug: str, task_toml: str, instructions: Iterable[str]) -> None:
    tour.write({f"{slug}/challenge.toml": _CHALLENGE.format(slug=slug)})
    alike = {"task.toml": task_toml, "tests/test.sh": _TEST, "solution/solve.sh": "touch done\n"}
    for n, instruction in enumerate(instructions):
        files = alike | {"instruction.md": instruction}
        tour.write({f"{slug}/tasks/task-{n}/{name}": text for name, text in files.items()})
