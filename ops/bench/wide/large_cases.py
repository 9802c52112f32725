"""Cases that are large, where the others are many."""

import json
from collections.abc import Iterable, Mapping

from ops.bench.wide.costs import TENFOLD
from ops.bench.wide.reads import OF_TRIALS, read_all
from ops.bench.wide.tour import Tour
from ops.bench.workloads import filler

LARGE_BYTES = 200_000
_EXACT = 'judge = { type = "exact" }'
_PROGRAM = """
instructions = "Copy the input."
blueprint = {{ sandbox_type = "python", max_io_bytes = {} }}
judge = {{ type = "tokens" }}
"""


def large_cases(tour: Tour) -> None:
    """100 cases of 200 KB, and a case of 32 MB: publishing, running, pages and exports."""
    cases, size = tour.size(10, 1), tour.size(3_200_000, 30_000)
    many = f"{tour.span(cases)} {{}} of {LARGE_BYTES:,} bytes"
    with tour.deployed():
        lines = [filler(n, LARGE_BYTES - 2) + "\n" for n in range(cases)]
        copies = ({"input": line, "expected": line} for line in lines)
        _tour_of(
            tour, many.format("inputs and outputs"), "inputs", _PROGRAM.format(LARGE_BYTES), copies, "copier"
        )
        prompts = ({"prompt": f"{line}Say {n}", "expected": str(n)} for n, line in enumerate(lines))
        _tour_of(tour, many.format("prompts"), "prompts", _EXACT, prompts, "echo")
        # Words, since a judge's work grows with those.
        line = bytes.fromhex(filler(0, size // 7 * 6)).hex(" ", 3) + "\n"
        one = f"an input and output of {tour.span(size)} bytes"
        _tour_of(tour, one, "input", _PROGRAM.format(size), [{"input": line, "expected": line}], "copier")
        tour.audit("those large cases", "verify", "replay")


def _tour_of(
    tour: Tour, what: str, slug: str, settings: str, cases: Iterable[Mapping[str, str]], model: str
) -> None:
    rows = [json.dumps({"id": f"c{n}", "visibility": "public", **case}) for n, case in enumerate(cases)]
    head = f'slug = "{slug}"\ntitle = "{slug}"\ncases = "cases.jsonl"\n'
    tour.write({f"{slug}/challenge.toml": head + settings, f"{slug}/cases.jsonl": "\n".join(rows)})
    with tour.going_on():
        tour.command(f"Publish {what}", TENFOLD, "challenge", "publish", slug, beside_a_writer=True)
        episode = tour.run(f"Run {what}", TENFOLD, slug, model, passed=len(rows))
        values = {"challenges/{id}": slug, "episodes/{id}": episode, "steps/{step}": 0}
        growing = ["/cases", "/gold-items", "/steps", "/events", "/trace", "{step}"]
        read_all(tour, f"of {what}", values, growing=growing, but=OF_TRIALS)
        tour.exports(what, episode, "csv", "parquet")
