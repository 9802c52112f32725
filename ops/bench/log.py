"""The log at scale: appending to it, rebuilding from it, auditing it, and reading its projections."""

import asyncio
import statistics
import time
from collections.abc import Callable
from random import Random

import uvloop

from ops.bench import peers, synthetic
from ops.bench.bench import Bench, duration, megabytes, rate
from ops.bench.commands import expect
from ops.bench.deployment import Home, Server, new_home
from runstone.engine.domain import events
from runstone.engine.log.appending import Head, NewEvent
from runstone.engine.log.database import open_pool
from runstone.engine.log.embedded import embedded_postgres
from runstone.engine.log.migrate import migrate
from runstone.engine.log.store import EventLog

WRITERS = 16
EVENTS_A_SECOND = 100_000
MEMORY_BYTES = 300_000_000
READ_SECONDS = 0.025


def appends(bench: Bench) -> None:
    """Durable appends of one event each from 16 writers, against `eventsourcing`."""
    work = f"Durable appends, {WRITERS} writers"
    ours = uvloop.run(_append(bench.runs, bench.size(2000, 50)))
    bench.figure(work, rate(ours))
    for how, name in (("append-untuned", "default settings"), ("append", "tuned")) if bench.peers else ():
        theirs = uvloop.run(_eventsourcing(bench, how, WRITERS * bench.size(200, 20)))
        bench.compare(
            work, (rate(ours), f"`eventsourcing`, {name}", rate(theirs)), ours / theirs, at_least=10
        )


def million(bench: Bench) -> None:
    """Rebuild, export, verify and replay on a million events, with peak memory."""
    theirs = uvloop.run(_eventsourcing(bench, "replay", bench.size(50_000, 2000))) if bench.peers else None
    for cases in bench.episode_cases:
        episodes = -(-bench.size(1_000_000, 10_000) // synthetic.events_in_an_episode(cases))
        with new_home() as home:
            home.fill(episodes=episodes, cases=cases)
            with home.serve() as server:
                size = server.json("/api/projections")["events"]
                shape = f"{size:,} events in {cases:,}-case episodes"
                ours = _rebuild(bench, home, server, shape)
                if theirs:
                    figures = (rate(ours), "`eventsourcing` replaying one aggregate", rate(theirs))
                    bench.compare(f"Rebuild, {shape}", figures, ours / theirs, at_least=5)
                with server.watch_memory() as memory:
                    seconds = home.command("audit", "export", "--out", "export.jsonl").seconds
                bench.figure(f"Export, {shape}", f"{rate(size / seconds)} in {megabytes(max(memory))}")
                check = ("export.jsonl", "--key", home.command("audit", "key").stdout.strip())
            runs = [home.command("audit", "verify", *check) for _ in range(bench.runs)]
            speed = size / statistics.median(ran.seconds for ran in runs)
            _at_scale(bench, f"Verify, {shape}", speed, max(ran.peak_bytes for ran in runs))
            ran = home.command("audit", "replay", *check)
            bench.figure(f"Replay, {shape}", f"{rate(size / ran.seconds)} in {megabytes(ran.peak_bytes)}")


def reads(bench: Bench) -> None:
    """Episode, history and leaderboard reads over HTTP, at 1,000 and at 100,000 episodes."""
    few, many = bench.size(1000, 100), bench.size(100_000, 1000)
    small, large = _reads(bench, few), _reads(bench, many)
    for name, (median, p99) in large.items():
        work, against = f"{name} at {many:,} episodes", f"the same at {few:,}"
        small_median, small_p99 = small[name]
        figures = (duration(median), against, duration(small_median))
        bench.compare(f"{work}, median", figures, median / small_median, at_most=2)
        figure = f"{duration(p99)} ({duration(small_p99)} at {few:,})"
        bench.figure(f"{work}, p99", figure, f"under {READ_SECONDS * 1000:g} ms", met=p99 < READ_SECONDS)


async def _append(runs: int, each: int) -> float:
    async def write(log: EventLog, head: Head) -> None:
        for step in range(each):
            head = await log.append(head, [NewEvent(events.StepStarted(step, f"case-{step}", False))])

    with new_home() as home:
        async with embedded_postgres(home.folder) as url, open_pool(url, 4) as pool:
            await migrate(url)
            expect("fsync", await pool.fetchval("SHOW fsync"), "on")
            log, seconds = EventLog(pool), []
            for run in range(runs):
                began = time.perf_counter()
                await asyncio.gather(*(write(log, Head(f"ep_{run}_{n}")) for n in range(WRITERS)))
                seconds.append(time.perf_counter() - began)
            expect("Events stored", await pool.fetchval("SELECT count(*) FROM events"), runs * WRITERS * each)
    return WRITERS * each / statistics.median(seconds)


async def _eventsourcing(bench: Bench, work: str, size: int) -> float:
    """On a cluster with the same settings as Runstone's."""
    with new_home() as home:
        async with embedded_postgres(home.folder) as url:
            return bench.median(lambda: peers.script("with_eventsourcing.py", work, url, size, WRITERS)[1])


def _rebuild(bench: Bench, home: Home, server: Server, shape: str) -> float:
    board = f"/api/challenges/{synthetic.SLUGS[0]}/leaderboard"
    before = server.json(board)["items"]
    with server.watch_memory() as memory:
        seconds = bench.median(lambda: home.command("projections", "rebuild").seconds)
    expect("The rebuilt board is the same", server.json(board)["items"] == before, True)
    speed: float = server.json("/api/projections")["events"] / seconds
    _at_scale(bench, f"Rebuild, {shape}", speed, max(memory))
    return speed


def _at_scale(bench: Bench, work: str, speed: float, peak: int) -> None:
    bench.figure(work, rate(speed), f"at least {rate(EVENTS_A_SECOND)}", met=speed >= EVENTS_A_SECOND)
    bench.figure(f"{work}, peak memory", megabytes(peak), "under 300 MB", met=peak < MEMORY_BYTES)


def _reads(bench: Bench, episodes: int) -> dict[str, tuple[float, float]]:
    """The median and the 99th percentile of each read, for one client that asks for one thing at a time."""
    pick, figures = Random(0).choice, {}
    with new_home() as home:
        ids = home.fill(episodes=episodes, cases=1)
        paths: dict[str, Callable[[], str]] = {
            "Episode read": lambda: f"/api/episodes/{pick(ids)}",
            "History read": lambda: "/api/episodes?limit=50",
            "Filtered history read": lambda: (
                f"/api/episodes?limit=20&challenge={pick(synthetic.SLUGS)}&model={pick(synthetic.MODELS)}"
            ),
            "Leaderboard read": lambda: f"/api/challenges/{pick(synthetic.SLUGS)}/leaderboard",
        }
        with home.serve() as server:
            for name, path in paths.items():
                reply = server.json(path())
                expect(f"{name} finds something", bool(reply.get("items") or reply.get("id") in ids), True)
                seconds = [server.time(path()) for _ in range(bench.size(1000, 30))]
                p99 = statistics.quantiles(seconds, n=100, method="inclusive")[-1]
                figures[name] = (statistics.median(seconds), p99)
    return figures
