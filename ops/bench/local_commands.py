"""What `run`, `evaluate` and `compare` add to a CI job, in time and in memory."""

import tempfile
from pathlib import Path

from ops.bench.bench import Bench, duration, megabytes
from ops.bench.commands import RUNSTONE, Ran, run

BUDGET_SECONDS = 0.15
MEMORY_NOISE_BYTES = 2_000_000
CASES = 1000


def local(bench: Bench) -> None:
    """What `run`, `evaluate` and `compare` add to a CI job."""
    with tempfile.TemporaryDirectory() as folder:
        _make_project(Path(folder))
        _measure(bench, Path(folder))


def _measure(bench: Bench, project: Path) -> None:
    def call(*command: object) -> Ran:
        return run(*command, env={"SHELL": "/bin/sh"}, cwd=project)

    def median(*command: object) -> float:
        return bench.median(lambda: call(*command).seconds, bench.size(21, 1))

    def added(*arguments: str, command: str) -> float:
        return median(RUNSTONE, *arguments, "--command", command) - median("/bin/sh", "-c", command)

    def report(work: str, seconds: float) -> None:
        target = f"under {BUDGET_SECONDS * 1000:g} ms"
        bench.figure(f"Time added by {work}", duration(seconds), target, met=seconds < BUDGET_SECONDS)

    def peak(command: str) -> int:
        return call("/bin/sh", "-c", '"$0" run --command "$1" >/dev/null', RUNSTONE, command).peak_bytes

    compare = (RUNSTONE, "compare", "--baseline", "old", "--candidate", "new")
    report("`run`", added("run", "--label", "old", command="true"))
    report("`evaluate`", added("evaluate", command="true"))
    call(RUNSTONE, "run", "--label", "new", "--command", "true")
    call(RUNSTONE, "evaluate", "--command", "true")
    report("`compare`", median(*compare))
    for label in ("old", "new"):
        options = ("evaluate", "--run", label, "--results", "results.csv")
        seconds = added(*options, command=f"cp {label}.csv results.csv")
    report(f"`evaluate`, {CASES:,} cases", seconds)
    reports = ("--markdown", "gate.md", "--junit", "gate.xml")
    report(f"`compare`, {CASES:,} cases and both reports", median(*compare, *reports))

    flood = bench.size(10**9, 10**7)
    more = peak(f"yes | head -c {flood}") - peak("echo")
    work, target = f"Memory added to `run` by {megabytes(flood)} of output", megabytes(MEMORY_NOISE_BYTES)
    bench.figure(work, megabytes(more), f"under {target}", met=more < MEMORY_NOISE_BYTES)


def _make_project(project: Path) -> None:
    (project / "CHALLENGE.md").write_text("Sort the numbers.\n")
    for label, every in (("old", 3), ("new", 5)):
        rows = (f"case-{number},{number % every != 0}\n" for number in range(CASES))
        (project / f"{label}.csv").write_text("id,passed\n" + "".join(rows))
    run("git", "init", "-q", cwd=project)
    run("git", "add", ".", cwd=project)
