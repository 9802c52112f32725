import asyncio

from runstone.engine.running.journal import Journal
from runstone.engine.solving import own_machine
from tests.support.deployment import echo, eventually, program, quiz

RUN = {"challenge": "quiz", "provider": "ollama", "model": "tiny"}


async def opened(deployment, **fields):
    await deployment.operator.publish(quiz(allow_local_execution=True, **fields))
    runner = await deployment.user("runner")
    run = await runner.post("/api/v1/runs", RUN)
    return runner, run, f"/api/v1/runs/{run['id']}"


def right(claim):
    return {"claim_id": claim["claim_id"], "answer": claim["messages"][-1]["content"][-1]}


async def test_a_run_covers_the_public_cases_and_stays_off_the_trusted_board(deployment):
    runner, run, path = await opened(deployment)

    answered = [
        await runner.post(f"{path}/answers", right(await runner.post(f"{path}/claim"))) for _ in range(2)
    ]

    assert (await runner.call("POST", f"{path}/claim")).status == 204
    assert [[step["case_id"] for step in each["steps"]] for each in answered] == [["c0"], ["c1"]]
    episode = answered[-1]["episode"]
    assert (episode["status"], episode["score"], episode["model"]) == ("completed", 100, "ollama:tiny")
    assert (episode["provenance_level"], episode["evaluation_scope"]) == ("self_reported", "public_suite")
    boards = [
        await runner.get("/api/challenges/quiz/leaderboard", board=name)
        for name in ("trusted", "self_reported")
    ]
    assert [len(board["items"]) for board in boards] == [0, 1]
    assert (await runner.call("GET", f"/api/episodes/{run['id']}/trace")).status == 404
    assert deployment.model.asked == []


async def test_the_platform_runs_the_program_that_is_sent(sandboxed):
    api = sandboxed.operator
    await api.publish(echo(allow_local_execution=True))
    path = f"/api/v1/runs/{(await api.post('/api/v1/runs', RUN | {'challenge': 'echo'}))['id']}"
    claim = await api.post(f"{path}/claim")

    answered = await api.post(
        f"{path}/answers", {"claim_id": claim["claim_id"], "answer": program("print(0)")}
    )

    assert [(step["passed"], step["sandbox"]["stdout"]) for step in answered["steps"]] == [
        (True, "0\n"),
        (False, "0\n"),
    ]


async def test_an_answer_counts_once_and_cannot_be_replaced(deployment):
    runner, run, path = await opened(deployment)
    wrong = right(await runner.post(f"{path}/claim")) | {"answer": "no"}

    await asyncio.gather(*(runner.post(f"{path}/answers", wrong) for _ in range(3)))

    assert (await runner.call("POST", f"{path}/answers", wrong | {"answer": "0"})).code == "ALREADY_ANSWERED"
    assert len(await runner.events(run, type="model_responded")) == 1
    assert (await runner.call("POST", f"{path}/answers", wrong | {"claim_id": "1-1"})).status == 409


async def test_an_expired_claim_is_refused_and_handed_out_again(deploy):
    runner, _, path = await opened(await deploy(episodes={"claim_seconds": 0.3}))
    first = await runner.post(f"{path}/claim")
    await asyncio.sleep(0.35)

    assert (await runner.call("POST", f"{path}/answers", right(first))).code == "CLAIM_EXPIRED"
    second = await runner.post(f"{path}/claim")
    assert second["messages"] == first["messages"]
    assert second["claim_id"] != first["claim_id"]


async def test_a_runner_that_vanishes_is_a_lost_connection_and_no_wrong_answer(deploy):
    runner, run, path = await opened(await deploy(episodes={"runner_timeout_seconds": 1}))
    await runner.post(f"{path}/answers", right(await runner.post(f"{path}/claim")))

    episode = await runner.wait(run)

    assert (episode["status"], episode["stop_reason"], episode["score"]) == (
        "failed",
        "lost_connection",
        None,
    )
    assert episode["counts"] == {"total": 2, "passed": 1, "failed": 0, "unscored": 1}


async def test_no_client_can_override_the_owners_refusal(deployment):
    await deployment.operator.publish(quiz())

    for body in (RUN, RUN | {"allow_local_execution": True}, RUN | {"provider": "other"}):
        reply = await deployment.operator.call("POST", "/api/v1/runs", body)
        assert (reply.status, reply.code) == (403, "LOCAL_EXECUTION_NOT_ALLOWED")


async def test_a_platform_run_takes_no_answers(deploy):
    api = (await deploy(worker=False)).operator
    await api.publish(quiz(allow_local_execution=True))

    reply = await api.call("POST", f"/api/v1/runs/{(await api.start('quiz'))['id']}/claim")

    assert reply.code == "NOT_AN_OWN_MACHINE_RUN"


async def test_only_the_runs_owner_or_an_operator_can_claim_release_or_answer(deployment):
    runner, _, path = await opened(deployment)
    answer, other = right(await runner.post(f"{path}/claim")), await deployment.user("other")

    for action, body in (("claim", None), ("release", None), ("answers", answer)):
        assert (await other.call("POST", f"{path}/{action}", body)).status == 403
    assert (await deployment.operator.post(f"{path}/answers", answer))["steps"][0]["passed"]


async def test_a_slow_runners_answers_are_each_read_once(deployment, monkeypatch):
    answers, read = Journal.answers, []

    async def noted(*arguments):
        async for responded, exchange in answers(*arguments):
            read.append(responded.draw)
            yield responded, exchange

    async def is_idle():
        return (await runner.events(run))[-1]["type"] == "attempt_released"

    monkeypatch.setattr(Journal, "answers", noted)
    monkeypatch.setattr(own_machine, "LINGER_SECONDS", 0)
    runner, run, path = await opened(deployment, public=5)
    for _ in range(4):
        await runner.post(f"{path}/answers", right(await runner.post(f"{path}/claim")))
        await eventually(is_idle)
    assert read == [0, 1, 2, 3]
