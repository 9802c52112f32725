"""Small requests and whole-log commands on a long history."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ops.bench import synthetic, workloads
from ops.bench.commands import expect
from ops.bench.deployment import Home
from ops.bench.model import CONCURRENCY
from ops.bench.wide.costs import SAME, TENFOLD, Cost
from ops.bench.wide.reads import read, read_all
from ops.bench.wide.tour import Tour

CASES = 3


def history(tour: Tour) -> None:
    """Small runs, lists, boards and whole-log commands on a history of 5,000 episodes."""
    episodes = tour.size(500, 20)
    of = f"a history of {tour.span(episodes)} episodes"
    with tour.deployed(prepare=lambda home: home.fill(episodes=episodes, cases=CASES)):
        _small_runs(tour)
        for command in ("challenge list", "episode list", f"leaderboard {synthetic.SLUGS[0]}"):
            tour.command(f"`{command}`", SAME, *command.split())
        tour.command(f"`projections rebuild` of {of}", TENFOLD, "projections", "rebuild")
        _reads(tour, episodes)
        tour.audit(of, "verify", "replay")
        tour.command(f"`backup create` of {of}", TENFOLD, "backup", "create", "backup")
        restored = Home(tour.home.folder / "restored")
        restored.folder.mkdir()
        restore = partial(restored.command, "backup", "restore", tour.home.folder / "backup")
        tour.step("`backup restore` of it", TENFOLD, restore)
        tour.server.stop()
        began = time.perf_counter()
        with tour.home.serve() as server, server.watch_memory() as memory:
            tour.record("Start the server", Cost(SAME, time.perf_counter() - began, idle=memory[0]))
        ran = tour.home.episode("episode", "start", "one", "--model", "lab:echo", passed=1)
        tour.record("A one-case episode, from cold", Cost(SAME, ran.seconds, command=ran.peak_bytes))


def _small_runs(tour: Tour) -> None:
    server, episodes, own = tour.server, tour.size(50, 3), tour.size(200, 5)

    def start(_: int) -> str:
        return str(server.json("/api/episodes", {"challenge": "five", "model": "lab:echo"})["id"])

    def at_once() -> None:
        with ThreadPoolExecutor(CONCURRENCY) as threads:
            for started in list(threads.map(start, range(episodes))):
                expect("The score", server.json(f"/api/episodes/{started}?wait=30")["score"], 100)

    for challenge in (workloads.quiz("one", 1), workloads.quiz("five", 5), workloads.quiz("own", own)):
        server.call("/api/challenges", challenge)
    tour.run("A one-case episode", SAME, "one", "echo", passed=1)
    tour.step(f"{tour.span(episodes)} five-case episodes at once", TENFOLD, at_once)
    tour.write({"answers.csv": "id,answer\n" + "".join(f"c{n},{n}\n" for n in range(own))})
    command = ("challenge", "run", "own", "--answers", "answers.csv")
    tour.episode(f"An own-machine run of {tour.span(own)} cases", TENFOLD, *command, passed=own)


def _reads(tour: Tour, episodes: int) -> None:
    server, board = tour.server, f"/api/challenges/{synthetic.SLUGS[0]}/leaderboard"
    skill, log = (
        server.json("/api/skills", {"name": "terse", "instructions": "Be terse."}),
        "/api/projections",
    )
    size, entry = server.json(log)["events"], server.json(board)["items"][0]["entry"]
    values = {
        "challenges/{id}": synthetic.SLUGS[0],
        "entries/{entry}": entry,
        "leaderboard/{entry}": entry,
        "skills/{owner}/{name}": "{owner}/{name}".format(**skill),
        "users/{name}": skill["owner"],
        "jobs/{id}": server.json(log)["latest_job"]["id"],
        "static/{file_path}": "pages.css",
    }
    of, queries = "on a long history", {"inclusion": "position", "consistency": "old_size"}
    read_all(tour, of, {}, growing=["/checkpoint"], but=[*queries, "/compare"])
    read_all(tour, of, values, growing=["/leaderboard", "/history", "/regrade"])
    for proof, first in queries.items():
        tour.routes_read.add(route := f"/api/audit/{proof}")
        read(tour, f"{route}?{first}=1&size={size}", f"`{route}`, {of}")
    halfway = episodes * synthetic.events_in_an_episode(CASES) // 2
    read(tour, f"{board}?as_of={halfway}", "a board as of halfway through that history", TENFOLD)
