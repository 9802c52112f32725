"""Times a rebuild of every projection: `python -m ops.bench.rebuild [--events N] [--cases N ...]`.

The rebuild runs in a process of its own, so that its peak memory is its own, on PostgreSQL with fsync on.
"""

import argparse
import asyncio
import json
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil
import uvloop

from ops.bench import synthetic
from runstone.engine.log.database import open_pool
from runstone.engine.log.embedded import embedded_postgres
from runstone.engine.log.migrate import migrate
from runstone.engine.log.store import EventLog
from runstone.projections.jobs import Jobs
from runstone.projections.registry import PROJECTIONS

_SIZE = (
    "SELECT sum(pg_total_relation_size(format('%I.%I', schemaname, tablename)))::bigint FROM pg_tables"
    " WHERE schemaname = ANY($1::text[])"
)


async def measure(events: int, cases: int) -> dict[str, float]:
    episodes = -(-events // synthetic.events_in_an_episode(cases))
    with tempfile.TemporaryDirectory() as home:
        async with embedded_postgres(Path(home)) as url:
            await migrate(url)
            async with open_pool(url, 2) as pool:
                await synthetic.fill(EventLog(pool), episodes=episodes, cases=cases)
                await pool.execute("CHECKPOINT")
            with ProcessPoolExecutor(1, get_context("spawn")) as apart:
                figures = await asyncio.wrap_future(apart.submit(_rebuild_apart, url))
    return {"cases_in_an_episode": cases, "episodes": episodes, **figures}


def _rebuild_apart(url: str) -> dict[str, float]:
    return uvloop.run(_rebuild(url))


async def _rebuild(url: str) -> dict[str, float]:
    peak = 0

    async def watch_memory() -> None:
        nonlocal peak
        while True:
            peak = max(peak, psutil.Process().memory_info().rss)
            await asyncio.sleep(0.02)

    async with open_pool(url, 8) as pool:
        events, watching = await EventLog(pool).size(), asyncio.create_task(watch_memory())
        began, cpu_began = time.perf_counter(), time.process_time()
        job = await Jobs(pool, PROJECTIONS).run("rebuild")
        seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - cpu_began
        watching.cancel()
        open_episodes = await pool.fetchval(
            "SELECT count(*) FROM history.episodes WHERE status <> 'completed'"
        )
        if job.state != "succeeded" or open_episodes:
            raise SystemExit(f"The rebuild went wrong: {job}")
        stored = await pool.fetchval(_SIZE, [projection.name for projection in PROJECTIONS])
    return {
        "events": events,
        "seconds": round(seconds, 2),
        "events_per_second": round(events / seconds),
        "python_cpu_seconds": round(cpu_seconds, 2),
        "peak_memory_mb": round(peak / 2**20),
        "stored_bytes_per_event": round(stored / events),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--cases", type=int, nargs="+", default=[1, 10, 1000], help="cases in an episode")
    arguments = parser.parse_args()
    for cases in arguments.cases:
        print(json.dumps(asyncio.run(measure(arguments.events, cases))), flush=True)


if __name__ == "__main__":
    main()
