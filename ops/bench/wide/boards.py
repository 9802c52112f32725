"""Many episodes at once: a suite run, a regrade, and a board as a site."""

from msgspec.structs import replace

from ops.bench import synthetic, workloads
from ops.bench.commands import expect
from ops.bench.model import knows
from ops.bench.wide.costs import TENFOLD
from ops.bench.wide.reads import read, read_all
from ops.bench.wide.tour import Tour
from runstone.engine.judging.judges import NumericJudge

MODELS = [f"guess-{n}" for n in range(10)]
CASES = 50


def suite_run(tour: Tour) -> None:
    """A suite of 20 challenges by 10 models."""
    slugs = [f"quiz-{n}" for n in range(tour.size(2, 1))]
    models = [word for model in MODELS for word in ("--model", f"lab:{model}")]
    with tour.deployed():
        for slug in slugs:
            tour.server.call("/api/challenges", workloads.quiz(slug, CASES))
        name = f"A suite of {tour.span(len(slugs))} challenges of {CASES} cases by {len(MODELS)} models"
        ran = tour.command(
            name, TENFOLD, "suite", "run", *slugs, *models, "--baseline", f"lab:{MODELS[0]}", "--json"
        ).json
        scores = [100 * sum(knows(model, str(n)) for n in range(CASES)) / CASES for model in MODELS]
        expect("The scores", [cell["score"] for cell in ran["cells"]], scores * len(slugs))
        tour.command("`suite show`", TENFOLD, "suite", "show", ran["id"])
        tour.command("`suite list`", TENFOLD, "suite", "list")
        read_all(tour, "of that suite run", {"suites/{id}": ran["id"]}, growing=["{id}"])
        read(tour, "/suites", "`/suites`, with that suite run", TENFOLD)
        slow = [word for n in range(len(MODELS)) for word in ("--model", f"lab:slow-{n}")]
        queuing = ("suite", "run", *slugs, *slow, "--no-wait", "--json")
        queued = tour.command("Queue another such suite", TENFOLD, *queuing).json
        tour.command("Cancel it", TENFOLD, "suite", "cancel", queued["id"])


def regrade(tour: Tour) -> None:
    """A board of 1,000 episodes: its site, and its regrade."""
    episodes, cases, slug = tour.size(100, 5), 20, synthetic.SLUGS[0]
    of = f"{tour.span(episodes)} episodes of {cases} cases"
    with tour.deployed(prepare=lambda home: home.fill(episodes=episodes, cases=cases, slugs=[slug])):
        tour.command(f"Publish a site of {of}", TENFOLD, "leaderboard", slug, "--publish", "site")
        tour.server.call("/api/challenges", replace(synthetic.sums(slug, cases), judge=NumericJudge()))
        ran = tour.command(f"Regrade {of}", TENFOLD, "leaderboard", slug, "--regrade", "--json")
        expect("Runs moved", ran.json["counts"]["moved"], episodes)
        growing = ["/regrade", "/leaderboard", "/history"]
        read_all(tour, "after that regrade", {"challenges/{id}": slug}, growing=growing)
        tour.audit("that regrade", "replay")
