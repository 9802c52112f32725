"""Every GET route and the main commands, on a deployment at 1x and on another at 10x."""

import contextlib
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from ops.bench import synthetic, workloads
from ops.bench.bench import Bench, duration, megabytes
from ops.bench.commands import Failed, Ran, expect
from ops.bench.deployment import Home, Server, new_home, wait_until
from ops.bench.model import CONCURRENCY, loopback_model

COLUMNS = ("Step", "Job grows", "Time", "Server's peak", "Command's peak", "Stored", "Faster than its job")
SAME, TENFOLD = 1, 10
LARGE_BYTES = 200_000
# Growth is flagged when it is this many times the job's, and also more than noise.
SLACK = 1.5
NOISE = {"time": 0.005, "server memory": 20e6, "command memory": 20e6, "storage": 2e6}


@dataclass(frozen=True)
class Cost:
    """`grows` is how much larger the step's job is at 10x. The server's peak is `idle` plus `server`."""

    grows: int
    seconds: float
    idle: int = 0
    server: int = 0
    command: int = 0
    stored: int = 0

    def figures(self) -> tuple[float, ...]:
        return self.seconds, self.server, self.command, self.stored


def wide(bench: Bench) -> None:
    """Every GET route and the main commands at 1x and 10x, with time, memory and bytes stored."""
    failures: list[str] = []
    small, large = (_Tour(bench, scale, failures).costs() for scale in (1, 10))
    for name in (name for name in small if name in large):
        both = small[name], large[name]
        cells = (
            [duration(cost.seconds) for cost in both],
            [megabytes(cost.idle + cost.server) for cost in both if cost.idle],
            [megabytes(cost.command) for cost in both if cost.command],
            [megabytes(cost.stored) for cost in both if any(each.stored for each in both)],
        )
        flags = ", ".join(f"**{what}**" for what in outgrown(*both))
        bench.add(COLUMNS, name, f"{large[name].grows}x", *map(" → ".join, cells), flags)
    if failures:
        raise Failed("; ".join(failures))


def outgrown(small: Cost, large: Cost) -> list[str]:
    pairs = zip(NOISE.items(), small.figures(), large.figures(), strict=True)
    return [what for (what, noise), one, ten in pairs if ten > max(one, 0) * large.grows * SLACK + noise]


class _Tour:
    """One deployment's steps. A step that fails is reported, and the rest go on."""

    home: Home
    server: Server

    def __init__(self, bench: Bench, scale: int, failures: list[str]) -> None:
        self._scale, self._failures = scale, failures
        self._history = bench.size(500, 20) * scale
        self._at_once = bench.size(50, 3) * scale
        self._answers = bench.size(200, 5) * scale
        self._large = bench.size(10, 1) * scale
        self._suite = bench.size(10_000, 100) * scale
        self._costs: dict[str, Cost] = {}

    def costs(self) -> dict[str, Cost]:
        with loopback_model() as model, new_home(model) as self.home:
            self.home.fill(episodes=self._history, cases=3)
            with self.home.serve() as self.server:
                self._small_episodes()
                self._large_cases()
                with self._reporting("The large suite"):
                    self._routes(*self._large_suite())
                self._whole_log()
            began = time.perf_counter()
            with self.home.serve() as self.server, self.server.watch_memory() as memory:
                self._record("Start the server", Cost(SAME, time.perf_counter() - began, memory[0]))
            with self._reporting("From cold"):
                ran = self.home.episode("episode", "start", "one", "--model", "lab:echo", passed=1)
                self._record("One-case episode, from cold", Cost(SAME, ran.seconds, command=ran.peak_bytes))
        return self._costs

    def _small_episodes(self) -> None:
        def one(_: int) -> str:
            episode = self.server.json("/api/episodes", {"challenge": "five", "model": "lab:echo"})
            return str(episode["id"])

        def at_once() -> None:
            with ThreadPoolExecutor(CONCURRENCY) as threads:
                for started in list(threads.map(one, range(self._at_once))):
                    expect("The score", self.server.json(f"/api/episodes/{started}?wait=30")["score"], 100)

        own = self._answers
        for challenge in (workloads.quiz("one", 1), workloads.quiz("five", 5), workloads.quiz("own", own)):
            self.server.call("/api/challenges", challenge)
        self._command("`--version`", SAME, "--version")
        self._episode("One-case episode", SAME, "one", "echo", 1)
        self._step(f"{self._span(self._at_once)} five-case episodes at once", TENFOLD, at_once)
        answers = self.home.folder / "answers.csv"
        answers.write_text("id,answer\n" + "".join(f"c{n},{n}\n" for n in range(own)))
        run = partial(self.home.episode, "challenge", "run", "own", "--answers", answers, passed=own)
        self._step(f"Own-machine run of {self._span(own)} cases", TENFOLD, run)

    def _large_cases(self) -> None:
        cases = self._large
        lines = [workloads.filler(n, LARGE_BYTES - 2) for n in range(cases)]
        copying = workloads.programming("inputs", "Copy the input.", [(f"{line}\n", line) for line in lines])
        asking = workloads.quiz("prompts", cases, prompt_bytes=LARGE_BYTES)
        for challenge, model in ((asking, "echo"), (copying, "copier")):
            what = f"{self._span(cases)} {challenge.slug} of {LARGE_BYTES:,} bytes"
            self._step(f"Publish {what}", TENFOLD, partial(self.server.call, "/api/challenges", challenge))
            self._episode(f"Run {what}", TENFOLD, challenge.slug, model, cases)

    def _large_suite(self) -> tuple[str, str]:
        cases = self._suite
        source = self.home.folder / "suite.csv"
        source.write_text("id,prompt,expected\n" + "".join(f"c{n},Say {n},{n}\n" for n in range(cases)))
        options = ("--out", "suite", "--judge", "exact", "--visibility", "public")
        self._command(
            f"Import a suite of {self._span(cases)} cases", TENFOLD, "challenge", "import", source, *options
        )
        self._command("Check the suite", TENFOLD, "challenge", "check", "suite")
        self._command("Publish the suite", TENFOLD, "challenge", "publish", "suite")
        self._episode("Run the suite", TENFOLD, "suite", "echo", cases)
        first = self._latest()
        rejudge = partial(self.home.episode, "episode", "rejudge", first, passed=cases)
        self._step("Rejudge the suite", TENFOLD, rejudge)
        second = self._latest()
        self._command("`episode diff` of the suite", TENFOLD, "episode", "diff", first, second)
        self._command("`episode show` of the suite", SAME, "episode", "show", first)
        return first, second

    def _routes(self, episode: str, candidate: str) -> None:
        """The server's own schema names them, so a new route is either timed or reported."""
        size = self.server.json("/api/projections")["events"]
        self.server.call("/api/skills", {"name": "terse", "instructions": "Be terse."})
        values = {
            "episodes/{id}": episode,
            "challenges/{id}": "suite",
            "diff/{candidate}": candidate,
            "steps/{step}": self._suite - 1,
            "entries/{entry}": self.server.json("/api/challenges/suite/leaderboard")["items"][0]["entry"],
            "skills/{owner}/{name}": "{owner}/{name}".format(**self.server.json("/api/skills")["items"][0]),
            "jobs/{id}": self._rebuild(),
        }
        queries = {"inclusion": f"?position=1&size={size}", "consistency": f"?old_size=1&size={size}"}
        self._step("Sign a checkpoint", TENFOLD, partial(self.server.call, "/api/audit/checkpoint"))
        schema = self.server.json("/schema/openapi.json")["paths"]
        # `audit export` times the first. The second needs an environment, which no key can publish.
        elsewhere = {"/api/audit/export", "/api/v1/environments/{name}"}
        routes = {route for route, methods in schema.items() if "get" in methods} - elsewhere
        for route in sorted(routes | {"/metrics", "/schema/openapi.json"}):
            path = route + queries.get(route.rpartition("/")[2], "")
            for pattern, value in values.items():
                path = path.replace(pattern, re.sub(r"\{.*", str(value), pattern))
            self._get(route, TENFOLD if "/diff/" in route else SAME, path)
        board = f"/api/challenges/{synthetic.SLUGS[0]}/leaderboard"
        middle = self._history * synthetic.events_in_an_episode(3) // 2
        self._get(f"a board of {self._span(self._history // len(synthetic.SLUGS))} episodes", TENFOLD, board)
        self._get("that board, as of halfway", TENFOLD, f"{board}?as_of={middle}")
        self._get("that board's history", TENFOLD, f"{board}/history")

    def _rebuild(self) -> int:
        self._command("`projections rebuild`", TENFOLD, "projections", "rebuild")
        return int(self.server.json("/api/projections")["latest_job"]["id"])

    def _whole_log(self) -> None:
        self._command("`challenge list`", SAME, "challenge", "list")
        self._command("`episode list`", SAME, "episode", "list")
        self._command("`leaderboard`", SAME, "leaderboard", synthetic.SLUGS[0])
        self._command("`audit export`", TENFOLD, "audit", "export", "--out", "export.jsonl")
        key = self.home.command("audit", "key").stdout.strip()
        for check in ("verify", "replay"):
            self._command(f"`audit {check}`", TENFOLD, "audit", check, "export.jsonl", "--key", key)

    def _span(self, size: int) -> str:
        return f"{size // self._scale:,} → {size // self._scale * 10:,}"

    def _latest(self) -> str:
        return str(self.server.json("/api/episodes?challenge=suite&limit=1")["items"][0]["id"])

    def _get(self, name: str, grows: int, path: str) -> None:
        def median() -> float:
            # A slow route is not worth repeating.
            first = self.server.time(path)
            return first if first > 1 else statistics.median(self.server.time(path) for _ in range(5))

        self._step(f"GET {name}", grows, median)

    def _episode(self, name: str, grows: int, slug: str, model: str, passed: int) -> None:
        command = ("episode", "start", slug, "--model", f"lab:{model}")
        self._step(name, grows, partial(self.home.episode, *command, passed=passed))

    def _command(self, name: str, grows: int, *arguments: object) -> None:
        self._step(name, grows, partial(self.home.command, *arguments))

    def _step(self, name: str, grows: int, work: Callable[[], object]) -> None:
        """`work` may time itself, by returning a command's result or a number of seconds."""
        stored = self.home.stored_bytes()
        with self._reporting(name):
            with self.server.watch_memory() as memory:
                began = time.perf_counter()
                result = work()
                seconds, peak = result if isinstance(result, float) else time.perf_counter() - began, 0
            if isinstance(result, Ran):
                seconds, peak = result.seconds, result.peak_bytes
            wait_until(self.server.has_caught_up, 0.05)
            stored = self.home.stored_bytes() - stored
            self._record(name, Cost(grows, seconds, memory[0], max(memory) - memory[0], peak, stored))

    def _record(self, name: str, cost: Cost) -> None:
        self._costs[name] = cost
        sizes = ", ".join(map(megabytes, (cost.idle + cost.server, cost.command, cost.stored)))
        print(
            f"{self._scale}x {name}: {duration(cost.seconds)} (server, command, stored: {sizes})", flush=True
        )

    @contextlib.contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        try:
            yield
        except Failed as failure:
            self._failures.append(f"{name} at {self._scale}x")
            print(f"{self._failures[-1]}: {failure}", file=sys.stderr)
