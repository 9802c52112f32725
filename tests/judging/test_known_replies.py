"""Replies whose right verdict is known from outside the project."""

import json

import pytest

from ops.bench.verdicts.sets import SETS, labelled_replies
from runstone.engine.domain.case import Case
from runstone.engine.domain.generation import Reply, ToolCall
from runstone.engine.judging.judges import ChoiceJudge, ExactJudge, NumericJudge, RubricJudge
from runstone.engine.judging.judges.rubric import Dimension
from runstone.engine.judging.step import Evaluator
from tests.judging.judged import Scripted, definition, judged, of_reply
from tests.support.shared_data import shared_data

JUDGES = {
    "numeric": NumericJudge(),
    "choice": ChoiceJudge(),
    "imported text": ExactJudge(normalize=True),
    "rubric": RubricJudge("lab:judge", (Dimension("correct"),)),
}


def test_every_reported_misreading_is_judged_rightly():
    lines = (shared_data("replies").parents[1] / "cases/replies.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if row["judge"] in JUDGES]

    def passes(row):
        instruments = Scripted(judge_replies=[row.get("judge_reply")])
        return of_reply(JUDGES[row["judge"]], row["expected"], row["reply"], instruments=instruments).passed

    assert len(rows) > 30
    assert [row for row in rows if passes(row) != row["passes"]] == []


def test_a_reply_that_is_only_a_tool_call_shows_the_call():
    reply = Reply("", tool_calls=(ToolCall("1", "add", '{"a": 2, "b": 2}'),))
    verdict = judged(definition(NumericJudge()), Case("1", expected="4"), reply)
    assert (verdict.kind, verdict.extracted) == ("no_answer", 'add({"a": 2, "b": 2})')


@pytest.mark.parametrize(("name", "most_wrong"), [("numbers", 3), ("choices", 9)])
async def test_real_replies_are_judged_no_worse_than_the_docs_say(name, most_wrong):
    rows = labelled_replies(shared_data(f"replies/{name}.jsonl.gz"))
    challenge = SETS[name].challenge(name, rows)
    evaluator, wrong = Evaluator(challenge), 0
    for row, case in zip(rows, challenge.cases, strict=True):
        verdict, _ = await evaluator.judge(case, evaluator.read(Reply(row["reply"]), [case]), None)
        wrong += verdict.passed != row["correct"]
    assert len(rows) > 1_400
    assert wrong <= most_wrong
