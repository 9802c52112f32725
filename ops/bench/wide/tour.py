"""One subject's steps at one size, on a deployment of its own."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from ops.bench.bench import Bench
from ops.bench.commands import Failed, Ran
from ops.bench.deployment import Home, Server, new_home, sampling, wait_until
from ops.bench.model import loopback_model
from ops.bench.wide.costs import TENFOLD, Cost, cells

SCALES = (1, 10)


class Tour:
    home: Home
    server: Server

    def __init__(self, bench: Bench, scale: int) -> None:
        self._bench, self._scale = bench, scale
        self.costs: dict[str, Cost] = {}
        self.routes_read: set[str] = set()
        self.failures: list[str] = []

    def size(self, full: int, quick: int) -> int:
        """Both are given at 1x."""
        return self._bench.size(full, quick) * self._scale

    def span(self, size: int) -> str:
        """Names a size alike at both scales."""
        return " → ".join(f"{size // self._scale * scale:,}" for scale in SCALES)

    @contextlib.contextmanager
    def deployed(
        self, replies: Mapping[str, str] | None = None, prepare: Callable[[Home], object] | None = None
    ) -> Iterator[None]:
        """`replies` are for the loopback model, and `prepare` has the home before its server starts."""
        with loopback_model(replies) as model, new_home(model) as self.home:
            if prepare:
                prepare(self.home)
            with self.home.serve() as self.server:
                yield

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (file := self.home.folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    def command(self, name: str, grows: int, *arguments: object, beside_a_writer: bool = False) -> Ran:
        ran: Ran = self.step(name, grows, partial(self.home.command, *arguments), beside_a_writer)
        return ran

    def episode(self, name: str, grows: int, *arguments: object, passed: int) -> str:
        """The id of the episode that the command ends with."""
        return str(self.step(name, grows, partial(self.home.episode, *arguments, passed=passed)).json["id"])

    def run(self, name: str, grows: int, slug: str, model: str, *options: object, passed: int) -> str:
        start = ("episode", "start", slug, "--model", f"lab:{model}", *options)
        return self.episode(name, grows, *start, passed=passed)

    def exports(self, of: str, episode: str, *formats: str) -> None:
        for each in formats:
            export = ("episode", "export", episode, "--format", each, "--out", "steps")
            self.command(f"Export {of} as `{each}`", TENFOLD, *export)

    def audit(self, of: str, *checks: str) -> None:
        self.command(f"`audit export` of {of}", TENFOLD, "audit", "export", "--out", "export.jsonl")
        key = self.server.json("/api/audit/key")["key"]
        for check in checks:
            self.command(f"`audit {check}` of {of}", TENFOLD, "audit", check, "export.jsonl", "--key", key)

    def step(self, name: str, grows: int, work: Callable[[], object], beside_a_writer: bool = False) -> Any:
        """The other client reads, or `beside_a_writer` appends to the log, which stores a little too."""
        server, stored = self.server, self.home.stored_bytes()
        other = server.time_a_write if beside_a_writer else partial(server.time, "/healthz")
        cpu = server.cpu_seconds()
        with server.watch_memory() as memory, sampling(other, every=0.05) as waits:
            began = time.perf_counter()
            result = work()
            seconds, peak = time.perf_counter() - began, 0
        cpu = server.cpu_seconds() - cpu
        if isinstance(result, Ran):
            seconds, cpu, peak = result.seconds, cpu + result.cpu_seconds, result.peak_bytes
        wait_until(server.has_caught_up, 0.05)
        stored = self.home.stored_bytes() - stored
        added = max(memory) - memory[0]
        self.record(name, Cost(grows, seconds, cpu, memory[0], added, peak, stored, max(waits)))
        return result

    def record(self, name: str, cost: Cost) -> None:
        self.costs[name] = cost
        print(f"{self._scale}x {name}: {' | '.join(cells(cost))}", file=sys.stderr)

    @contextlib.contextmanager
    def going_on(self) -> Iterator[None]:
        """A failure inside is reported, and what comes after still runs."""
        try:
            yield
        except Failed as failure:
            self.failures.append(f"At {self._scale}x: {failure}")
