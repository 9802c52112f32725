"""Replies as long as a reasoning model's, read by each judge that has to look for the answer."""

from random import Random
from typing import NamedTuple

import msgspec

from ops.bench.wide.costs import TENFOLD
from ops.bench.wide.reads import OF_TRIALS, read_all
from ops.bench.wide.tour import Tour
from runstone.engine.domain.challenge import Challenge
from runstone.engine.judging.step import Evaluator

REPLIES = 4
_THOUGHTS = (
    "First, {0} boxes of {1} make {2:,} in all, or ${3}.50 each. ",
    "Wait, let me check that again. ",
    "So we have $\\frac{{{0}}}{{{1}}} + x^{{{3}}} = \\sqrt{{{2}}}$, which is about {0}.{1}. ",
    "Option (A) says {0}, while C would need {1}% more; neither is certain yet. ",
    "\n\n**Step {3}.** Compare it with “the café’s” {0} km/h.\n",
    "\n- a list like [{0}, {1}] or a set like {{{2}, {3}}}\n",
    "\n\n```python\ntotal = {0} * {1}\nprint(total // {3})\n```\n\n",
    "\n\\[ a_{{{3}}} = {0} \\cdot {1} \\]\n",
)


class Kind(NamedTuple):
    case: dict[str, object]
    ending: str
    blueprint: dict[str, str] | None = None


KINDS = {
    "exact": Kind({"expected": "Lisbon"}, "Final answer: Lisbon"),
    "numeric": Kind({"expected": "1250"}, "The answer is 1,250."),
    "choice": Kind({"expected": "B", "choices": ["one", "two", "three", "four"]}, "Answer: B"),
    "math": Kind({"expected": "\\frac{1}{2}"}, "So it is $\\boxed{0.5}$."),
    "json": Kind({"expected": '{"total": 7}'}, '```json\n{"total": 7}\n```'),
    "tokens": Kind(
        {"input": "2 5\n", "expected": "7"},
        "Here is the final program:\n\n```python\nprint(sum(map(int, input().split())))\n```",
        {"sandbox_type": "python"},
    ),
}


def long_replies(tour: Tour) -> None:
    """Replies of 1 MB under six judges, with their pages, exports and replay."""
    size, challenges, replies = tour.size(100_000, 2000), list(map(_challenge, KINDS)), {}
    for challenge in challenges:
        for case in challenge.cases:
            message = Evaluator(challenge).messages([case])[-1].content
            replies[message] = f"{_thoughts(message, size)}\n\n{KINDS[challenge.slug].ending}"
    with tour.deployed(replies):
        for challenge in challenges:
            tour.server.call("/api/challenges", challenge)
            name = f"{REPLIES} replies of {tour.span(size)} bytes, judged by `{challenge.slug}`"
            episode = tour.run(name, TENFOLD, challenge.slug, "recorded", passed=REPLIES)
        values = {"episodes/{id}": episode, "steps/{step}": 0}
        read_all(
            tour,
            "of long replies",
            values,
            growing=["/steps", "/events", "/trace", "{step}", "{id}"],
            but=OF_TRIALS,
        )
        tour.exports("long replies", episode, "csv", "atif", "otlp")
        tour.audit("long replies", "replay")


def _challenge(judge: str) -> Challenge:
    kind = KINDS[judge]
    cases = [
        {"id": f"c{n}", "prompt": f"Question {n} for {judge}.", "visibility": "public", **kind.case}
        for n in range(REPLIES)
    ]
    fields = {"slug": judge, "title": judge, "judge": {"type": judge}, "blueprint": kind.blueprint or {}}
    return msgspec.convert({**fields, "cases": cases}, Challenge)


def _thoughts(seed: str, size: int) -> str:
    rng, thoughts = Random(seed), []
    while size > 0:
        numbers = (rng.randrange(1, limit) for limit in (100, 100, 10**6, 10))
        thoughts.append(rng.choice(_THOUGHTS).format(*numbers))
        size -= len(thoughts[-1].encode())
    return "".join(thoughts)
