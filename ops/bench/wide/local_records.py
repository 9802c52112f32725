"""A harness on the user's own machine: its calls through the gateway, and its results at the gate."""

import sys

from ops.bench.gateway import CALLER
from ops.bench.model import CONCURRENCY, knows
from ops.bench.wide.costs import SAME, TENFOLD
from ops.bench.wide.tour import Tour


def local_records(tour: Tour) -> None:
    """Recording and replaying 5,000 calls of 8 KB, and gating on 100,000 results."""
    calls, cases = tour.size(500, 10), tour.size(10_000, 100)
    # It makes each of its calls twice: plain, and streamed.
    harness = ("--command", f"{sys.executable} -P {CALLER} 1 {calls // 2} {CONCURRENCY}")
    with tour.deployed():
        recording = ("run", "--label", "old", "--model", "lab:echo", *harness)
        tour.command(f"`run --model` of {tour.span(calls)} calls", TENFOLD, *recording)
        tour.command("`run --replay` of them", TENFOLD, "run", "--label", "new", "--replay", "old", *harness)
        for label in ("old", "new"):
            rows = (f"c{n},{knows(label, str(n))}\n" for n in range(cases))
            tour.write({f"{label}.csv": "id,passed\n" + "".join(rows)})
            evaluate = ("evaluate", "--run", label, "--results", "results.csv")
            check = f"cp {label}.csv results.csv"
            tour.command(f"`evaluate` of {tour.span(cases)} results", TENFOLD, *evaluate, "--command", check)
        gate = ("compare", "--baseline", "old", "--candidate", "new", "--min-delta=-100")
        reports = ("--markdown", "gate.md", "--junit", "gate.xml")
        tour.command("`compare` of two such, with both reports", TENFOLD, *gate, *reports)
        tour.command("`records`", SAME, "records")
