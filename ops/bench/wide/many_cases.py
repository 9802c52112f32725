"""One challenge of very many short cases with tags, from its import to its audit."""

import csv
from collections.abc import Sequence
from random import Random

from arro3.io import infer_csv_schema, read_csv, write_parquet

from ops.bench.model import knows
from ops.bench.wide.costs import SAME, TENFOLD
from ops.bench.wide.reads import OF_TRIALS, read, read_all
from ops.bench.wide.tour import Tour

SLUG = "many"
SUBJECTS = 57
IMPORT = (
    *("--slug", SLUG, "--judge", "exact", "--visibility", "public", "--force"),
    *("--tag-column", "subject", "--tag-column", "level"),
)


def many_cases(tour: Tour) -> None:
    """A challenge of 100,000 cases: import, runs, subsets, tags, diffs, exports, routes and pages."""
    cases, pick = tour.size(10_000, 100), Random(0).randrange
    rows = [
        (f"c{n}", f"Say w{n}", f"w{n}", f"subject-{pick(SUBJECTS)}", f"level-{pick(5)}") for n in range(cases)
    ]
    right = [row for row in rows if knows("guess", row[2])]
    with tour.deployed():
        _publish(tour, rows)
        first = tour.run("Run them", TENFOLD, SLUG, "guess", passed=len(right))
        second = tour.episode("Rejudge them", TENFOLD, "episode", "rejudge", first, passed=len(right))
        tour.command("`episode diff` of the two", TENFOLD, "episode", "diff", first, second)
        tour.command("`episode show`", SAME, "episode", "show", first)
        tour.command("`leaderboard --by-tag`", TENFOLD, "leaderboard", SLUG, "--by-tag")
        tour.run("Run the first 20", SAME, SLUG, "echo", "--limit", 20, passed=20)
        tagged = sum(row[3] == "subject-0" for row in rows)
        tour.run("Run one tag's cases", TENFOLD, SLUG, "echo", "--tag", "subject=subject-0", passed=tagged)
        tour.run("Run 20 that failed", TENFOLD, SLUG, "echo", "--failed-in", first, "--limit", 20, passed=20)
        tour.exports("the run", first, "csv", "jsonl", "parquet", "otlp")
        _reads(tour, first, second, cases)
        tour.audit("those runs", "replay")


def _publish(tour: Tour, rows: Sequence[tuple[str, ...]]) -> None:
    table = tour.home.folder / "cases.csv"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "prompt", "expected", "subject", "level"), *rows])
    batches = read_csv(table, infer_csv_schema(table, has_header=True), has_header=True)
    write_parquet(batches, table.with_suffix(".parquet"))
    for name, source in (("Parquet", "cases.parquet"), ("CSV", "cases.csv")):
        command = ("challenge", "import", source, "--out", SLUG, *IMPORT)
        tour.command(f"Import {tour.span(len(rows))} cases from {name}", TENFOLD, *command)
    tour.command("Check them", TENFOLD, "challenge", "check", SLUG)
    tour.command("Publish them", TENFOLD, "challenge", "publish", SLUG, beside_a_writer=True)


def _reads(tour: Tour, first: str, second: str, cases: int) -> None:
    of = "of that run"
    values = {"episodes/{id}": first, "diff/{candidate}": second, "steps/{step}": cases - 1}
    read_all(tour, of, values, growing=["{candidate}", "/receipt", "/proof"], but=OF_TRIALS)
    read_all(tour, "of that challenge", {"challenges/{id}": SLUG}, growing=["/tags", "/leaderboard"])
    tour.routes_read.add("/compare")
    read(tour, f"/compare?baseline={first}&candidate={second}", "`/compare`, of the two", TENFOLD)
    read(tour, f"/episodes/{first}?search=w{cases - 1}", "a search of that run's steps", TENFOLD)
    read(tour, f"/episodes/{first}/replay?at={3 * cases}", "that run's replay, near its end", TENFOLD)
