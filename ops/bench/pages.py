"""How long the pages take on a long run and on a long history."""

from functools import partial

from ops.bench import synthetic
from ops.bench.bench import Bench, duration
from ops.bench.deployment import Server, new_home

TARGET_SECONDS = 0.2
REQUESTS = 9


def pages(bench: Bench) -> None:
    """The pages of a run of 10,000 steps and of a history of 100,000 runs, each a median of 9 requests."""
    _long_run(bench, bench.size(10_000, 200))
    _long_history(bench, bench.size(100_000, 200))


def _long_run(bench: Bench, steps: int) -> None:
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
            _measure(bench, server, f"A run of {steps:,} steps", paths)


def _long_history(bench: Bench, runs: int) -> None:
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
            _measure(bench, server, f"A history of {runs:,} runs", paths)


def _measure(bench: Bench, server: Server, subject: str, paths: dict[str, str]) -> None:
    target = f"under {duration(TARGET_SECONDS)}"
    for name, path in paths.items():
        seconds = bench.median(partial(server.time, path), REQUESTS)
        bench.figure(f"{subject}: {name}", duration(seconds), target, met=seconds < TARGET_SECONDS)
