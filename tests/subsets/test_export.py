"""An export holds what its reader may see, adds up to the episode, and runs nothing in a spreadsheet."""

import asyncio
import csv
import io
import json

import pytest
from aiohttp import web
from arro3.core import Table
from arro3.io import read_parquet

from runstone.api.services import steps
from runstone.engine.errors import Unavailable
from tests.support.deployment import echo, program, quiz


def costing_a_cent(text):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return web.json_response({"choices": [choice], "usage": {"prompt_tokens": 400, "completion_tokens": 600}})


async def exported(api, episode, format_="jsonl"):
    with api.client() as client:
        data = await asyncio.to_thread(lambda: b"".join(client.episodes.export(episode["id"], format_)))
    if format_ == "parquet":
        table = Table.from_arrow(read_parquet(io.BytesIO(data)))
        return [row for batch in table.to_batches() for row in batch.to_struct_array().to_pylist()]
    if format_ == "csv":
        return list(csv.DictReader(io.StringIO(data.decode(), newline="")))
    return [json.loads(line) for line in data.splitlines()]


async def test_every_format_holds_the_same_rows(deploy, tmp_path):
    deployment = await deploy(lab={"prices": {"model": {"input": 10, "output": 10}}})
    deployment.model.answer = lambda _, prompt: costing_a_cent(prompt.split()[-1].replace("1", "語"))
    api, challenge = deployment.operator, quiz(public=100, private=20)
    for number, case in enumerate(challenge["cases"]):
        case["tags"] = {"half": "ab"[number % 2]} if number else {}
    await api.publish(challenge)
    episode = await api.run("quiz", repeats=2)

    rows = await exported(api, episode)
    assert [row["step"] for row in rows] == list(range(240))
    wanted = {"case_id": "c1", "repeat": 2, "prompt": "Say 1", "reply": "語", "extracted": "語"}
    wanted |= {"expected": "1", "verdict": "wrong_answer", "tags": {"half": "b"}, "tags.half": "b"}
    assert rows[121] | wanted == rows[121]
    assert sum(row["score"] for row in rows) / 240 == pytest.approx(episode["score"])
    assert sum(row["cost_usd"] for row in rows) == pytest.approx(episode["usage"]["cost_usd"])
    assert [
        row | {"tags": json.loads(row["tags"])} for row in await exported(api, episode, "parquet")
    ] == rows
    as_text = [{name: "" if cell is None else str(cell) for name, cell in row.items()} for row in rows]
    flat = await exported(api, episode, "csv")
    assert [row | {"tags": str(json.loads(row["tags"]))} for row in flat] == as_text

    ran = await api.command("episode", "export", episode["id"], "--out", tmp_path / "run.CSV", "--json")
    assert (tmp_path / "run.CSV").read_text().startswith("episode,challenge,")
    assert ran.json["bytes"] == (tmp_path / "run.CSV").stat().st_size
    ran = await api.command("episode", "export", episode["id"], "--out", tmp_path / "run.xlsx")
    assert (ran.exit_code, "--format" in ran.stderr) == (2, True)


async def test_a_tasks_tokens_are_counted_once(sandboxed):
    sandboxed.model.answer = lambda *_: costing_a_cent(program("print(input())"))
    challenge = echo()
    challenge["cases"].reverse()
    await sandboxed.operator.publish(challenge)
    episode = await sandboxed.operator.run("echo", repeats=2)
    tokens = [row["input_tokens"] for row in await exported(sandboxed.operator, episode)]
    assert tokens == [400, None, None] * 2
    tokens = [row["input_tokens"] for row in await exported(await sandboxed.user("stranger"), episode)]
    assert tokens == [None, 400, None] * 2


async def test_a_stranger_gets_only_the_verdict_of_a_private_step(deployment):
    challenge = quiz(public=1)
    challenge["cases"][1] |= {"prompt": "Say MARKER", "expected": "MARKER", "tags": {"MARKER": "MARKER"}}
    await deployment.operator.publish(challenge)
    stranger = await deployment.user("stranger")
    episode = await stranger.run("quiz")
    for format_ in ("jsonl", "csv", "parquet"):
        assert "MARKER" not in str(await exported(stranger, episode, format_))
    private = {name for name, cell in (await exported(stranger, episode))[1].items() if cell is not None}
    of_the_episode = {"episode", "challenge", "challenge_version", "model", "step", "repeat", "task"}
    assert private - of_the_episode == {"case_id", "visibility", "verdict", "passed", "score"}


async def test_a_run_that_did_not_complete_shows_a_stranger_no_private_step(deployment):
    deployment.model.answer = lambda _, prompt: web.Response(status=400) if "0" in prompt else "1"
    await deployment.operator.publish(quiz(public=1))
    episode = await deployment.operator.run("quiz")
    (row,) = await exported(await deployment.user("stranger"), episode, "parquet")
    assert (row["case_id"], row["score"], row["error"]) == ("c0", None, "bad_request")


async def test_no_cell_of_a_csv_is_a_formula_and_numbers_stay_numbers(deployment):
    replies = ["=1+1", "-5", "a;@SUM(1)\r+2\0"]
    deployment.model.answer = lambda _, prompt: replies[int(prompt[-1])]
    await deployment.operator.publish(quiz())
    episode = await deployment.operator.run("quiz")
    flat = await exported(deployment.operator, episode, "csv")
    assert [row["reply"] for row in flat] == ["'=1+1", "-5", "a;'@SUM(1)\n'+2\ufffd"]
    assert [row["reply"] for row in await exported(deployment.operator, episode, "parquet")] == replies


async def test_an_export_that_breaks_off_is_not_taken_for_a_whole_one(deployment, monkeypatch):
    await deployment.operator.publish(quiz())
    episode, whole = await deployment.operator.run("quiz"), steps.in_order

    async def breaking(*arguments):
        yield await anext(whole(*arguments))
        raise ConnectionError

    monkeypatch.setattr(steps, "in_order", breaking)
    with pytest.raises(Unavailable, match="cut short"):
        await exported(deployment.operator, episode)
