"""What `run`, `evaluate` and `compare` add to a CI job, in time and in memory.

python -m ops.bench.local_commands [--rounds N] [--cases N] [--output-bytes N] [--json]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUDGET_MILLISECONDS = 150
MEMORY_NOISE_KILOBYTES = 2_000


def measure(folder: Path, rounds: int, cases: int, output_bytes: int) -> dict[str, dict[str, float]]:
    # Bytecode is compiled once, by each command's untimed first call, as an installer would.
    environment = {**os.environ, "SHELL": "/bin/sh", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    runstone = str(Path(sys.executable).with_name("runstone"))
    project = folder / "project"
    _make_project(project, cases)

    def call(*command: str) -> tuple[float, int]:
        """Milliseconds taken, and peak memory in kilobytes."""
        quiet = subprocess.DEVNULL
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=project, env=environment, stdout=quiet, stderr=quiet) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{' '.join(command)} failed")
        return (time.perf_counter() - started) * 1000, usage.ru_maxrss

    def median(*command: str) -> float:
        call(*command)
        return statistics.median(call(*command)[0] for _ in range(rounds))

    def added(*arguments: str, command: str) -> float:
        return median(runstone, *arguments, "--command", command) - median("/bin/sh", "-c", command)

    compare = (runstone, "compare", "--baseline", "old", "--candidate", "new")
    milliseconds = {"run": added("run", "--label", "old", command="true")}
    milliseconds["evaluate"] = added("evaluate", command="true")
    call(runstone, "run", "--label", "new", "--command", "true")
    call(runstone, "evaluate", "--command", "true")
    milliseconds["compare"] = median(*compare)
    for label in ("old", "new"):
        options = ("evaluate", "--run", label, "--results", "results.csv")
        milliseconds[f"evaluate, {cases} cases"] = added(*options, command=f"cp {label}.csv results.csv")
    reports = ("--markdown", "gate.md", "--junit", "gate.xml")
    milliseconds[f"compare, {cases} cases and both reports"] = median(*compare, *reports)

    kilobytes = {
        name: call(runstone, "run", "--command", command)[1]
        for name, command in (
            ("one line", "echo"),
            (f"{output_bytes} bytes", f"yes | head -c {output_bytes}"),
        )
    }
    return {"added_milliseconds": milliseconds, "peak_kilobytes": dict(kilobytes)}


def _make_project(project: Path, cases: int) -> None:
    project.mkdir()
    (project / "CHALLENGE.md").write_text("Sort the numbers.\n")
    for label, every in (("old", 3), ("new", 5)):
        rows = (f"case-{number},{number % every != 0}\n" for number in range(cases))
        (project / f"{label}.csv").write_text("id,passed\n" + "".join(rows))
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    subprocess.run(["git", "add", "."], cwd=project, check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--output-bytes", type=int, default=10**9)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = measure(Path(folder), options.rounds, options.cases, options.output_bytes)
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        for title, figures in results.items():
            print(title, *(f"  {name:<45}{value:>10,.0f}" for name, value in figures.items()), sep="\n")
    one_line, flood = results["peak_kilobytes"].values()
    quick = max(results["added_milliseconds"].values()) < BUDGET_MILLISECONDS
    return 0 if quick and flood - one_line < MEMORY_NOISE_KILOBYTES else 1


if __name__ == "__main__":
    sys.exit(main())
