"""Programs that models wrote, from the reply to its verdict in a real sandbox."""

import asyncio
import gzip
import json

import pytest

from runstone.engine.domain.challenge import Case
from runstone.engine.domain.generation import Reply
from runstone.engine.judging.judges import CheckJudge, TokensJudge
from runstone.engine.judging.step import Evaluator
from runstone.sandbox.python.pool import open_sandbox
from runstone.sandbox.settings import SandboxSettings
from tests.judging.judged import definition
from tests.sandbox.support import new_installation
from tests.support.shared_data import shared_data

JUDGES = {
    "check": CheckJudge(),
    "check, completes_prompt": CheckJudge(completes_prompt=True),
    "tokens": TokensJudge(),
}


@pytest.fixture(scope="module")
async def passes():
    async with (
        open_sandbox(SandboxSettings(), new_installation()) as sandbox,
        sandbox.session("s") as session,
    ):

        class Instruments:
            run_program = staticmethod(session.run)

        async def passes(judge, case, reply):
            evaluator = Evaluator(definition(judge, sandboxed=True))
            return (await evaluator.judge(case, evaluator.read(Reply(reply), [case]), Instruments))[0].passed

        yield passes


async def test_every_reported_misreading_of_a_program_is_judged_rightly(passes):
    lines = (shared_data("replies").parents[1] / "cases/replies.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if row["judge"] in JUDGES]
    assert len(rows) > 5
    for row in rows:
        case = Case("1", **{name: row.get(name) for name in ("prompt", "input", "expected", "check")})
        assert await passes(JUDGES[row["judge"]], case, row["reply"]) == row["passes"], row["kind"]


async def test_mbpp_replies_get_their_published_verdicts(passes):
    with gzip.open(shared_data("mbpp/GPT4-Turbo-CoT-MBPP.jsonl.gz")) as lines:
        rows = [json.loads(line) for line in lines]
    cases = (Case(row["name"], row["prompt"], check=row["test"]) for row in rows)

    found = await asyncio.gather(
        *(passes(CheckJudge(), case, row["responses"][0]) for case, row in zip(cases, rows, strict=True))
    )

    assert [row["name"] for row, passed in zip(rows, found, strict=True) if passed != row["is_solved"]] == []
    assert sum(found) == 327
