"""Whole evaluations: `runstone episode start` beside each peer's command, on the same loopback model."""

import contextlib
import json
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ops.bench import peers, workloads
from ops.bench.bench import Bench, duration
from ops.bench.commands import Ran, expect
from ops.bench.deployment import Home, new_home
from ops.bench.model import CONCURRENCY, SLOW_SECONDS, Model, loopback_model
from ops.bench.workloads import Workload

# One run's containers are removed after it ends, and the next run should not pay for that.
PAUSE_SECONDS = 1
READING_SECONDS = 0.515


class Peer(NamedTuple):
    name: str
    script: tuple[str, ...]
    target: float | None = None
    target_from_cold: float | None = None


def humaneval(bench: Bench) -> None:
    """HumanEval's canonical solutions, against OpenAI's harness and Inspect AI."""
    others = [
        Peer("OpenAI's harness, no isolation or model calls", ("with_human_eval.py",), 2.5, 1.5),
        Peer("Inspect AI with Docker", (peers.INSPECT, "humaneval", "docker"), 100),
    ]
    _side_by_side(bench, workloads.humaneval(bench.data, bench.size(164, 4)), others)


def program(bench: Bench) -> None:
    """One program on many inputs, against Inspect AI."""
    others = [
        Peer("Inspect AI, no isolation", (peers.INSPECT, "program", "local"), 8),
        Peer("Inspect AI with Docker", (peers.INSPECT, "program", "docker"), 50),
    ]
    _side_by_side(bench, workloads.one_program(bench.size(500, 10)), others)


def gsm8k(bench: Bench) -> None:
    """Recorded answers to GSM8K, against lm-evaluation-harness and Inspect AI."""
    others = [
        Peer("lm-evaluation-harness", ("with_lm_eval.py",), 3, 1.5),
        Peer("Inspect AI", (peers.INSPECT, "gsm8k", "none")),
    ]
    _side_by_side(bench, workloads.gsm8k(bench.data, bench.size(1319, 64)), others)


def slow_model(bench: Bench) -> None:
    """A model that takes 200 ms a call, against the least time that its calls can take."""
    calls = bench.size(40, 2) * CONCURRENCY
    with loopback_model() as model, new_home(model) as home, home.serve() as server:
        server.call("/api/challenges", workloads.quiz("quiz", calls))
        start = partial(home.episode, "episode", "start", "quiz", "--model", "lab:slow", passed=calls)
        seconds = bench.median(partial(timed, start, model, calls))
    least = calls * SLOW_SECONDS / CONCURRENCY
    figures = (duration(seconds), "calls x latency / concurrency", duration(least))
    bench.compare(f"{calls:,} calls of {SLOW_SECONDS * 1000:g} ms", figures, seconds / least, at_most=1.1)


def reading(bench: Bench) -> None:
    """Commands that only read, with no server or database running."""
    calls = bench.size(1000, 10)
    with loopback_model() as model, new_home(model) as home:
        with home.serve() as server:
            server.call("/api/challenges", workloads.quiz("quiz", calls))
            ran = home.episode("episode", "start", "quiz", "--model", "lab:echo", passed=calls)

        def seconds_of(*command: str) -> float:
            return home.command(*command).seconds

        commands = {
            "challenge list": (),
            "episode list": (),
            "episode show": (ran.json["id"],),
            "leaderboard": ("quiz",),
        }
        for name, arguments in commands.items():
            seconds = bench.median(partial(seconds_of, *name.split(), *arguments))
            target = f"under {duration(READING_SECONDS)}"
            bench.figure(f"`{name}`, from cold", duration(seconds), target, met=seconds < READING_SECONDS)


def _side_by_side(bench: Bench, work: Workload, others: Sequence[Peer]) -> None:
    replies = {row["message"]: row["reply"] for row in work.rows}
    command = ("episode", "start", work.challenge.slug, "--model", "lab:recorded")
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(loopback_model(replies))
        warm, cold = (stack.enter_context(new_home(model)) for _ in range(2))
        with cold.serve() as server:
            server.call("/api/challenges", work.challenge)
        stack.enter_context(warm.serve()).call("/api/challenges", work.challenge)

        def ours(home: Home) -> float:
            return timed(partial(home.episode, *command, passed=work.passes), model, len(work.rows))

        from_cold = f"{work.name}, from cold"
        sides = {work.name: (partial(ours, warm), bench.runs), from_cold: (partial(ours, cold), bench.runs)}
        for peer in others if bench.peers else ():
            if runs := bench.inspect_runs if peers.INSPECT in peer.script else bench.runs:
                sides[peer.name] = partial(_time_peer, peer, work, warm, model), runs
        seconds = _in_turns(sides)
    for name in (work.name, from_cold):
        bench.figure(name, duration(seconds[name]))
    for peer in (each for each in others if each.name in seconds):
        for name, target in ((work.name, peer.target), (from_cold, peer.target_from_cold)):
            figures = (duration(seconds[name]), peer.name, duration(seconds[peer.name]))
            bench.compare(name, figures, seconds[peer.name] / seconds[name], at_least=target)


def _in_turns(sides: Mapping[str, tuple[Callable[[], float], int]]) -> dict[str, float]:
    """Each side's median over its number of runs. Taking turns shares out a host's changes of speed."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for turn in range(max(runs for _, runs in sides.values())):
        for name, (measure, runs) in sides.items():
            if turn < runs:
                time.sleep(PAUSE_SECONDS)
                times[name].append(measure())
    return {name: statistics.median(each) for name, each in times.items()}


def _time_peer(peer: Peer, work: Workload, home: Home, model: Model) -> float:
    rows = home.folder / "rows.jsonl"
    rows.write_text("".join(json.dumps(row) + "\n" for row in work.rows))
    calls = 0 if "with_human_eval.py" in peer.script else len(work.rows)
    with peers.docker_for_inspect() if "docker" in peer.script else contextlib.nullcontext() as env:

        def evaluate() -> Ran:
            ran, passes = peers.script(*peer.script, rows, model.url, CONCURRENCY, env=env)
            expect(f"Passes under {peer.name}", passes, work.passes)
            return ran

        return timed(evaluate, model, calls)


def timed(command: Callable[[], Ran], model: Model, calls: int) -> float:
    """Counting the calls shows that no answer was reused from an earlier run."""
    seconds = command().seconds
    expect("Model calls", model.take_calls(), calls)
    return seconds
