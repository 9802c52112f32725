"""A home of the benchmark's own, with default settings, and `runstone serve` on it."""

import contextlib
import json
import secrets
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import psutil
import tomli_w
import urllib3
import uvloop

from ops.bench import synthetic
from ops.bench.commands import RUNSTONE, Failed, Ran, environment, expect, run
from ops.bench.model import CONCURRENCY, Model
from runstone.cli.home_server import running_server
from runstone.engine.log.database import open_pool
from runstone.engine.log.embedded import embedded_postgres
from runstone.engine.log.migrate import migrate
from runstone.engine.log.store import EventLog

T = TypeVar("T")

PATIENCE_SECONDS = 300


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"RUNSTONE_HOME": str(folder)}

    def command(self, *arguments: object) -> Ran:
        """It uses the server on this home, and with none it starts its own."""
        return run(RUNSTONE, *arguments, env=self.env, cwd=self.folder)

    def episode(self, *arguments: object, passed: int) -> Ran:
        ran = self.command(*arguments, "--json")
        expect("The episode", (ran.json["status"], ran.json["counts"]["passed"]), ("completed", passed))
        return ran

    def fill(self, *, episodes: int, cases: int, slugs: Sequence[str] = synthetic.SLUGS) -> list[str]:
        async def fill() -> list[str]:
            async with embedded_postgres(self.folder) as url:
                await migrate(url)
                async with open_pool(url, 2) as pool:
                    return await synthetic.fill(EventLog(pool), episodes=episodes, cases=cases, slugs=slugs)

        return uvloop.run(fill())

    def stored_bytes(self) -> int:
        """Tables and indexes, without the write-ahead log."""
        total = 0
        for file in self.folder.glob("postgres/data/base/*/*"):
            with contextlib.suppress(FileNotFoundError):
                total += file.stat().st_size
        return total

    @contextlib.contextmanager
    def serve(self) -> Iterator["Server"]:
        """Yields once the server is ready and its projections have read the whole log."""
        log = self.folder / "serve.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [RUNSTONE, "serve", "--port", "0"],
                env=environment(self.env),
                stdout=output,
                stderr=output,
                # Ctrl-C and then our own signal would make two, and a second one leaves PostgreSQL up.
                start_new_session=True,
            )
        try:
            wait_until(lambda: process.poll() is not None or running_server(self.folder), 0.01)
            if not (found := running_server(self.folder)):
                raise Failed(f"The server did not start:\n{log.read_text()[-3000:]}")
            postgres = (self.folder / "postgres/data/postmaster.pid").read_text().partition("\n")[0]
            server = Server(found.url, found.key, process.pid, int(postgres))
            wait_until(lambda: server.http.request("GET", "/readyz").status == 200, 0.02)
            wait_until(server.has_caught_up, 0.2)
            yield server
        finally:
            process.terminate()
            process.wait()


class Server:
    def __init__(self, url: str, key: str, server_pid: int, postgres_pid: int) -> None:
        self.http = urllib3.connection_from_url(
            url, headers={"x-api-key": key}, maxsize=CONCURRENCY, retries=False, timeout=PATIENCE_SECONDS
        )
        self._processes = psutil.Process(server_pid), psutil.Process(postgres_pid)

    def call(self, path: str, body: object = None) -> bytes:
        """A POST if it has a body."""
        method, sent = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        reply = self.http.request(method, path, body=sent)
        if reply.status >= 300:
            raise Failed(f"{method} {path} answered {reply.status}: {reply.data[:300].decode()}")
        return reply.data

    def json(self, path: str, body: object = None) -> Any:
        return json.loads(self.call(path, body))

    def time(self, path: str, body: object = None) -> float:
        began = time.perf_counter()
        self.call(path, body)
        return time.perf_counter() - began

    def has_caught_up(self) -> bool:
        projections = self.json("/api/projections")["projections"]
        expect("Halted projections", [each["halted"] for each in projections if each["halted"]], [])
        return not any(each["lag"] for each in projections)

    def time_a_write(self) -> float:
        return self.time(
            "/api/skills", {"name": f"skill-{secrets.token_hex(8)}", "instructions": "Be brief."}
        )

    def cpu_seconds(self) -> float:
        """So far, of the server and PostgreSQL. Each counts its ended children."""
        total = 0.0
        for process in {each for top in self._processes for each in (top, *top.children(recursive=True))}:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def watch_memory(self) -> contextlib.AbstractContextManager[list[int]]:
        """Samples of the server's resident memory, which leaves out PostgreSQL's and the containers'."""
        return sampling(lambda: self._processes[0].memory_info().rss, every=0.02)

    def stop(self) -> None:
        self._processes[0].terminate()
        self._processes[0].wait()


@contextlib.contextmanager
def sampling(measure: Callable[[], T], *, every: float) -> Iterator[list[T]]:
    """One sample at once, and more from a thread until the block ends."""
    samples, done = [measure()], threading.Event()

    def sample() -> None:
        while not done.wait(every):
            samples.append(measure())

    with ThreadPoolExecutor(1) as thread:
        sampler = thread.submit(sample)
        try:
            yield samples
        finally:
            done.set()
    sampler.result()


@contextlib.contextmanager
def new_home(model: Model | None = None) -> Iterator[Home]:
    with tempfile.TemporaryDirectory(prefix="runstone-bench-") as folder:
        if model:
            lab = {"type": "openai-compatible", "base_url": model.url, "concurrency": CONCURRENCY}
            Path(folder, "runstone.toml").write_text(tomli_w.dumps({"providers": {"lab": lab}}))
        yield Home(Path(folder))


def wait_until(condition: Callable[[], object], every: float) -> None:
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > give_up_at:
            raise Failed(f"The server was not ready after {PATIENCE_SECONDS} seconds.")
        time.sleep(every)
