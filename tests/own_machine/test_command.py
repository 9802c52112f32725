import asyncio
import contextlib
import socket

import pytest
from aiohttp import web

from runstone.engine.loopback import loopback_server
from tests.support.deployment import echo, program, quiz
from tests.support.provider_replies import reply_body


@contextlib.asynccontextmanager
async def ollama(answer):
    async def handle(request):
        if request.path == "/api/tags":
            return web.json_response({"models": [{"name": "tiny:latest", "model": "tiny:latest"}]})
        if request.path == "/api/show":
            return web.json_response({"capabilities": ["completion"]})
        said = await answer((await request.json())["messages"][-1]["content"])
        return web.json_response(reply_body("ollama", said)) if isinstance(said, str) else said

    async with loopback_server(handle) as origin:
        yield origin


@pytest.fixture
async def run(deployment, tmp_path):
    await deployment.operator.publish(quiz(public=4, allow_local_execution=True))

    async def command(*arguments, host="", slug="quiz"):
        env = {"RUNSTONE_HOME": str(tmp_path / "home"), "OLLAMA_HOST": host}
        return await deployment.operator.command("challenge", "run", slug, *arguments, "--json", env=env)

    return command


async def test_a_run_that_was_interrupted_goes_on_where_it_stopped(run):
    asked, broken = [], {"Say 2"}

    async def answer(prompt):
        asked.append(prompt)
        return web.json_response({"error": "No."}, status=400) if prompt in broken else prompt[-1]

    async with ollama(answer) as host:
        first = await run("--model", "ollama:tiny", host=host)
        asked.clear()
        broken.clear()
        second = await run("--model", "ollama:tiny", host=host)
        assert asked == ["Say 2"]
        third = await run("--model", "ollama:tiny", host=host)

    assert (first.exit_code, first.json["score"], "Answers are sent to" in first.stderr) == (1, None, True)
    assert (second.exit_code, second.json["id"], second.json["score"]) == (0, first.json["id"], 100)
    assert (third.json["provenance_level"], third.json["id"] != first.json["id"]) == ("self_reported", True)


async def test_an_answer_that_outlasts_its_claim_is_sent_under_the_next(deploy, tmp_path):
    api, asked = (await deploy(episodes={"claim_seconds": 1})).operator, []
    await api.publish(quiz(public=1, allow_local_execution=True))

    async def answer(prompt):
        asked.append(prompt)
        await asyncio.sleep(1.1)
        return prompt[-1]

    async with ollama(answer) as host:
        env = {"RUNSTONE_HOME": str(tmp_path), "OLLAMA_HOST": host}
        ran = await api.command("challenge", "run", "quiz", "--model", "ollama:tiny", "--json", env=env)

    assert (ran.json["score"], len(asked)) == (100, 1)


async def test_a_stopped_ollama_or_a_missing_model_is_explained_before_any_run(run, deployment):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        stopped = await run("--model", "ollama:tiny", host=f"127.0.0.1:{silent.getsockname()[1]}")
    async with ollama(None) as host:
        missing = await run("--model", "ollama:huge", host=host)

    assert (stopped.exit_code, "ollama serve" in stopped.stderr) == (1, True)
    assert (missing.exit_code, "ollama pull huge" in missing.stderr) == (1, True)
    assert await deployment.operator.items("/api/episodes") == []


async def test_answers_made_elsewhere_must_cover_every_public_task(run, deployment, tmp_path):
    answers = tmp_path / "mine.csv"
    answers.write_text("ID;Answer\r\nc0;0\r\nc1;1\r\nc2;\r\nc4;4\r\n")
    short = await run("--answers", answers)
    assert (short.exit_code, "'c3'" in short.stderr, await deployment.operator.items("/api/episodes")) == (
        2,
        True,
        [],
    )

    answers.write_text(answers.read_text() + "c3;3\n")
    whole = await run("--answers", answers)

    assert (whole.exit_code, whole.json["score"], whole.json["model"]) == (0, 75, "openai-compatible:mine")
    assert "'c4'" in whole.stderr


async def test_a_program_may_stand_under_any_case_of_its_task(sandboxed, tmp_path):
    await sandboxed.operator.publish(echo(allow_local_execution=True))
    (tmp_path / "a.csv").write_text(f'id,answer\nc1,"{program("print(input())")}"')

    ran = await sandboxed.operator.command(
        "challenge", "run", "echo", "--answers", tmp_path / "a.csv", "--json"
    )

    assert ran.json["counts"]["passed"] == 2


async def test_the_owners_refusal_is_what_the_user_is_told(run, deployment, tmp_path):
    await deployment.operator.publish(quiz("closed"))
    (tmp_path / "a.csv").write_text("id,answer\nc0,0")

    ran = await run("--answers", tmp_path / "a.csv", slug="closed")

    assert (ran.exit_code, ran.json["error"]["code"]) == (2, "LOCAL_EXECUTION_NOT_ALLOWED")


async def test_the_right_answers_beside_a_models_samples_are_not_taken_for_its_own(run, tmp_path):
    file = tmp_path / "samples.csv"
    file.write_text("id,answer,generations\n" + "".join(f"c{n},{n},['no']\n" for n in range(4)))
    ran = await run("--answers", file)
    assert ran.exit_code == 2
    assert "could be in answer or generations" in ran.json["error"]["message"]
    file.write_text("id,answer,samples\n" + "".join(f"c{n},{n},1\n" for n in range(4)))
    assert (await run("--answers", file)).json["score"] == 100


async def test_several_samples_for_each_case_are_run_as_repeats(run, deployment, tmp_path):
    rows, lists = tmp_path / "rows.csv", tmp_path / "lists.json"
    rows.write_text("id,answer\n" + "".join(f"c{n},{n}\nc{n},no\n" for n in range(4)))
    ran = await run("--answers", rows)
    assert (ran.json["repeats"], ran.json["score"]) == (2, 50)
    assert [step["passed"] for step in await deployment.operator.steps(ran.json)] == [True] * 4 + [False] * 4

    lists.write_text('{"c0": ["0", "0"], "c1": ["1", null], "c2": [2, 2], "c3": ["3", "3"]}')
    assert (await run("--answers", lists)).json["score"] == 87.5

    rows.write_text(rows.read_text() + "c1,1\n")
    ran = await run("--answers", rows)
    assert (ran.exit_code, "3 answers for 'c1', and 2" in ran.stderr) == (2, True)
