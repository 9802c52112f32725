"""How long the pages take on a long run and on a long history: `python -m ops.bench.pages [--scale 0.1]`."""

import argparse
import sys
from functools import partial
from pathlib import Path

from ops.bench import synthetic
from ops.bench.bench import Bench, duration
from ops.bench.deployment import Server, new_home

STEPS = 10_000
RUNS = 100_000
TARGET_SECONDS = 0.2
REQUESTS = 9


def long_run(bench: Bench, steps: int) -> list[bool]:
    with new_home() as home:
        (episode,) = home.fill(episodes=1, cases=steps)
        run, last_event = f"/episodes/{episode}", synthetic.events_in_an_episode(steps)
        paths = {
            "its page": run,
            "its last steps": f"{run}?cursor={max(steps - 101, 0)}",
            "its failed steps": f"{run}?only=failed",
            "its trace": f"{run}/trace",
            "its replay, at the last event": f"{run}/replay?at={last_event}",
            "its proof": f"{run}/proof",
        }
        with home.serve() as server:
            return _measure(bench, server, f"A run of {steps:,} steps", paths)


def long_history(bench: Bench, runs: int) -> list[bool]:
    with new_home() as home:
        home.fill(episodes=runs, cases=1)
        challenge = f"/challenges/{synthetic.SLUGS[0]}"
        with home.serve() as server:
            paths = {
                "the first page": "/episodes",
                "a page halfway down": f"/episodes?cursor={server.json('/api/projections')['events'] // 2}",
                "by model and owner": f"/episodes?model={synthetic.MODELS[0]}&owner={synthetic.OWNERS[0]}",
                "a challenge": challenge,
                "a leaderboard": f"{challenge}/leaderboard",
            }
            return _measure(bench, server, f"A history of {runs:,} runs", paths)


def _measure(bench: Bench, server: Server, subject: str, paths: dict[str, str]) -> list[bool]:
    met = []
    for name, path in paths.items():
        seconds = bench.median(partial(server.time, path), REQUESTS)
        met.append(seconds < TARGET_SECONDS)
        bench.figure(
            f"{subject}: {name}", duration(seconds), f"under {duration(TARGET_SECONDS)}", met=met[-1]
        )
    return met


def main() -> int:
    parser = argparse.ArgumentParser("python -m ops.bench.pages", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of the full sizes (default 1)")
    scale, bench = parser.parse_args().scale, Bench(Path())
    met = long_run(bench, max(1, round(STEPS * scale))) + long_history(bench, max(100, round(RUNS * scale)))
    print(f"Each figure is the median of {REQUESTS} requests, from sending to the page's last byte.")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
