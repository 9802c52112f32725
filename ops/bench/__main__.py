"""Measures Runstone beside its peers. Each figure is printed as it comes, and all as Markdown at the end."""

import argparse
import asyncio
import compileall
import platform
import re
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

import runstone
from ops.bench import agents, episodes, local_commands, log, pages, peers, wide
from ops.bench.bench import Bench
from ops.bench.commands import Failed
from runstone.engine.errors import Refusal
from runstone.engine.log.binaries import find_binaries
from runstone.sandbox.python.profile import SandboxUnavailable

ROOT = Path(__file__).parents[2]

TABLE: dict[str, Callable[[Bench], None]] = {
    "humaneval": episodes.humaneval,
    "program": episodes.program,
    "gsm8k": episodes.gsm8k,
    "slow-model": episodes.slow_model,
    "reading": episodes.reading,
    "appends": log.appends,
    "million": log.million,
    "reads": log.reads,
}
BENCHMARKS = TABLE | {
    "agents": agents.agents,
    "trial-page": agents.trial_page,
    "local": local_commands.local,
    "pages": pages.pages,
    **wide.BENCHMARKS,
}


def main() -> int:
    names, bench = _options()
    for folder in Path(runstone.__file__).parent.iterdir():
        compileall.compile_dir(folder, quiet=2)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    failed = []
    try:
        for name in names:
            began = time.monotonic()
            try:
                BENCHMARKS[name](bench)
            except (Failed, Refusal, SandboxUnavailable) as failure:
                failed.append(name)
                print(f"{name} failed. {failure}", file=sys.stderr)
            print(f"{name} took {time.monotonic() - began:.0f} s.", file=sys.stderr)
    finally:
        print(f"\n{bench.markdown()}\n\n{_conditions(bench)}")
    if failed:
        print(f"- **Failed, so figures are missing:** {', '.join(failed)}.")
    return int(bool(failed))


def _options() -> tuple[list[str], Bench]:
    listing = "\n".join(f"  {name:<16}{benchmark.__doc__}" for name, benchmark in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        "python -m ops.bench",
        description=__doc__,
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", default=list(TABLE), help=f"by default {', '.join(TABLE)}")
    add("--runs", type=int, default=3, help="how many runs each median is of (default 3)")
    add("--inspect-runs", type=int, default=1, help="the same for Inspect AI and Harbor (default 1); 0: none")
    add("--no-peers", dest="peers", action="store_false", help="measure Runstone alone")
    add("--quick", action="store_true", help="small sizes, to see that it works")
    add("--episode-cases", type=int, nargs="+", default=[10], help="shapes of log for `million` (default 10)")
    add("--data", type=Path, default=ROOT.parent / "shared/data", help="holds the data sets")
    options = vars(parser.parse_args())
    names = options.pop("names")
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is named {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    if min(options["runs"], options["inspect_runs"] + 1, *options["episode_cases"]) < 1:
        parser.error("--runs and --episode-cases must be at least 1, and --inspect-runs at least 0")
    return names, Bench(**options)


def _conditions(bench: Bench) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    processor = named[1] if named else platform.machine()
    try:
        docker = f"Docker Engine {asyncio.run(peers.docker_engine())[1]}"
    except SandboxUnavailable:
        docker = "no Docker engine"
    lines = [
        f"Command: `{' '.join(['python -m ops.bench', *sys.argv[1:]])}`. Runs to a median: {bench.runs}.",
        f"Hardware: {processor}, {psutil.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()} {platform.release()}.",
        f"Versions: Runstone {runstone.__version__}, Python {platform.python_version()}, "
        f"PostgreSQL {find_binaries().version}, {docker}.",
    ]
    if bench.peers:
        lines.append(f"Peers: {', '.join(peers.versions())}.")
    if bench.peers and bench.inspect_runs:
        lines.append(
            f"Inspect AI's and Harbor's runs to a median: {bench.inspect_runs}. Inspect's Docker sandbox has "
            "a local image, and its check of Docker's and Compose's versions is skipped."
        )
    if bench.quick:
        lines.append("**These are the --quick sizes, at which the targets mean nothing.**")
    return "\n".join(f"- {line}" for line in lines)


if __name__ == "__main__":
    sys.exit(main())
