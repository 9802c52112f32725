"""python -m ops.bench.verdicts [SET...] [--data DIR] [--peers-python PYTHON] [--development]"""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path
from typing import Any
from uuid import uuid4

from ops.bench import peers
from ops.bench.commands import expect, run
from ops.bench.deployment import new_home
from ops.bench.model import loopback_model
from ops.bench.verdicts.sets import SETS, Labelled, ReplySet, labelled_replies
from runstone.engine.judging.step import Evaluator
from runstone.sandbox.python.pool import open_sandbox
from runstone.sandbox.settings import SandboxSettings

MOST_WRONG = 0.015
MOST_OF_THE_BEST_PEERS = 0.5

Passes = dict[str, bool]


def runstone_passes(name: str, replies: ReplySet, rows: list[Labelled]) -> Passes:
    """Publishes the set, runs an episode against a loopback model that gives the replies, and reads it."""
    challenge = replies.challenge(name, rows)
    prompts = (Evaluator(challenge).messages([case])[-1].content for case in challenge.cases)
    recorded = {prompt: row["reply"] for prompt, row in zip(prompts, rows, strict=True)}
    with loopback_model(recorded) as model, new_home(model) as home, home.serve() as server:
        server.call("/api/challenges", challenge)
        episode = home.command("episode", "start", name, "--model", "lab:recorded", "--json").json
        expect("The episode", episode["status"], "completed")
        passes: Passes = {}
        cursor = ""
        while cursor is not None:
            page = server.json(
                f"/api/episodes/{episode['id']}/steps?limit=200{cursor and '&cursor='}{cursor}"
            )
            passes |= {step["case_id"]: step["passed"] for step in page["items"]}
            cursor = page["next_cursor"]
    return passes


def peers_passes(python: Path, replies: ReplySet, rows: list[Labelled]) -> dict[str, Passes]:
    """A peer's script reads the rows and prints, last, its methods' verdicts or programs by row id."""
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(rows, file)
        file.flush()
        ran = run(
            python, Path(peers.__file__).with_name(replies.peer), file.name, env={"HF_HUB_OFFLINE": "1"}
        )
    by_method: dict[str, dict[str, Any]] = json.loads(ran.stdout.splitlines()[-1])
    if replies.blueprint.sandboxed:
        return {method: asyncio.run(_passes_of(found, replies, rows)) for method, found in by_method.items()}
    return by_method


async def _passes_of(programs: dict[str, str], replies: ReplySet, rows: list[Labelled]) -> Passes:
    """A peer's programs run as they are, in the same sandbox and under the same check as Runstone's."""
    async with (
        open_sandbox(SandboxSettings(), installation=uuid4().hex) as sandbox,
        sandbox.session("peer") as session,
    ):
        executions = (
            replies.judge.execution(programs[row["id"]].encode(), replies.case(row), replies.blueprint)
            for row in rows
        )
        outcomes = await asyncio.gather(*map(session.run, executions))
    passed = (outcome.status == "completed" and outcome.check_reached_end for outcome in outcomes)
    return {row["id"]: passes for row, passes in zip(rows, passed, strict=True)}


def report(title: str, rows: list[Labelled], by_judge: dict[str, Passes]) -> bool:
    """Whether Runstone, which comes first, met its targets."""
    print(f"\n{title}: {len(rows):,} replies")
    counts = []
    for judge, passes in by_judge.items():
        wrong = [row for row in rows if passes[row["id"]] != row["correct"]]
        counts.append(len(wrong))
        false_passes = sum(not row["correct"] for row in wrong)
        print(
            f"  {judge:52}{len(wrong):4} wrong ({len(wrong) / len(rows):5.1%}), {false_passes} false passes"
        )
    return counts[0] < MOST_WRONG * len(rows) and counts[0] <= MOST_OF_THE_BEST_PEERS * min(counts[1:])


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sets", nargs="*", help=f"of {', '.join(SETS)}; by default all")
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[4] / "shared/data")
    parser.add_argument("--peers-python", type=Path, help="an interpreter that already has the peers")
    parser.add_argument("--development", action="store_true", help="leave the held-out half unjudged")
    asked = parser.parse_args()
    if unknown := set(asked.sets) - SETS.keys():
        parser.error(f"there is no set {', '.join(sorted(unknown))}")
    met = []
    for name in asked.sets or SETS:
        replies, rows = SETS[name], labelled_replies(asked.data / f"replies/{name}.jsonl.gz")
        parts = {"development half": [row for row in rows if not replies.is_held_out(row)]}
        if asked.development:
            rows = parts["development half"]
        else:
            parts |= {"held-out half": [*filter(replies.is_held_out, rows)], "all": rows}
        by_judge = {"Runstone": runstone_passes(name, replies, rows)}
        by_judge |= peers_passes(asked.peers_python or peers.python(), replies, rows)
        met += [report(f"{name}, {part}", some, by_judge) for part, some in parts.items()]
    print("\nEvery target is met." if all(met) else "\nA target is missed.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
