"""Times export, verification and replay: `python -m ops.bench.verify [--events N] [--cases N ...]`.

Verify and replay are the real commands, so their start-up is counted and their peak memory is their own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import uvloop

from ops.bench import synthetic
from runstone.api.services.audit_results import published_results
from runstone.engine.audit.disclosure import Disclosure
from runstone.engine.audit.exporting import export
from runstone.engine.audit.records import Subject
from runstone.engine.log.database import open_pool
from runstone.engine.log.embedded import embedded_postgres
from runstone.engine.log.migrate import migrate
from runstone.engine.log.store import EventLog
from runstone.engine.proof.notary import Notary
from runstone.projections.jobs import Jobs
from runstone.projections.registry import PROJECTIONS

Figures = dict[str, float]


async def write_export(
    home: Path, out: Path, episodes: int, cases: int
) -> tuple[str, int, dict[str, Figures]]:
    async with embedded_postgres(home) as url:
        await migrate(url)
        async with open_pool(url, 8) as pool:
            log = EventLog(pool)
            await synthetic.fill(log, episodes=episodes, cases=cases)
            await Jobs(pool, PROJECTIONS).run("rebuild")
            notary, size, figures = Notary(log, home), await log.size(), {}

            began, cpu_began = time.perf_counter(), time.process_time()
            _, keys = await notary.notarise()
            figures["first_checkpoint"] = _rates(size, began, time.process_time() - cpu_began)

            # The operator's export is written last, so it is the one that is checked: it withholds nothing.
            for user in ("other", "operator"):
                began, cpu_began = time.perf_counter(), time.process_time()
                disclosure = Disclosure(Subject(), user, operator=user == "operator")
                with out.open("wb") as file:
                    async for chunk in export(
                        pool, notary, disclosure, size, published_results(pool, Subject(), size)
                    ):
                        file.write(chunk)
                figures[f"export_as_{user}"] = _rates(size, began, time.process_time() - cpu_began)
    return str(keys.signer.public), size, figures


def time_command(events: int, *arguments: str) -> Figures:
    began, peak, cpu_seconds = time.perf_counter(), 0, 0.0
    command = psutil.Popen(
        [sys.executable, "-m", "runstone.cli", "audit", *arguments], stdout=subprocess.DEVNULL
    )
    # Until it is waited for, a process that has ended still answers.
    while command.status() != psutil.STATUS_ZOMBIE:
        peak, cpu_seconds = max(peak, command.memory_info().rss), sum(command.cpu_times()[:2])
        time.sleep(0.02)
    if command.wait():
        raise SystemExit(f"audit {arguments[0]} failed")
    return _rates(events, began, cpu_seconds) | {"peak_memory_mb": round(peak / 2**20)}


def _rates(events: int, began: float, cpu_seconds: float) -> Figures:
    seconds = time.perf_counter() - began
    return {
        "events_per_second": round(events / seconds),
        "events_per_cpu_second": round(events / cpu_seconds),
    }


def measure(events: int, cases: int) -> dict[str, object]:
    episodes = -(-events // synthetic.events_in_an_episode(cases))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "export.jsonl")
        key, size, figures = uvloop.run(write_export(Path(folder), out, episodes, cases))
        for command in ("verify", "replay"):
            figures[command] = time_command(size, command, str(out), "--key", key)
        shape = {"cases_in_an_episode": cases, "episodes": episodes, "events": size}
        return {**shape, "export_bytes_per_event": out.stat().st_size // size, **figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--cases", type=int, nargs="+", default=[1, 10, 1000], help="cases in an episode")
    arguments = parser.parse_args()
    for cases in arguments.cases:
        print(json.dumps(measure(arguments.events, cases)), flush=True)


if __name__ == "__main__":
    main()
