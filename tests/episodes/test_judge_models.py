import pytest

from tests.support.deployment import echo, program, quiz
from tests.support.judges import RUBRIC, marks


def judge_with(deployment, verdict, answer="An answer."):
    deployment.model.answer = lambda model, prompt: verdict() if model == "judge" else answer


def calls_to(deployment, name):
    return sum(model == name for model, _ in deployment.model.asked)


async def test_a_rubric_gives_a_weighted_score_with_reasons(deployment):
    judge_with(deployment, lambda: marks(deployment.model))
    await deployment.operator.publish(quiz(public=1, private=0, judge=RUBRIC))

    episode = await deployment.operator.run("quiz")

    (step,) = await deployment.operator.steps(episode)
    assert (episode["score"], step["passed"]) == (87.5, True)
    assert [(mark["name"], mark["level"], mark["reason"]) for mark in step["breakdown"]] == [
        ("right", "yes", "As it reads."),
        ("clear", "fair", "As it reads."),
    ]
    trace = await deployment.operator.get(f"/api/episodes/{episode['id']}/trace")
    assert ([call["kind"] for call in trace["items"]], trace["complete"]) == (["model", "judge"], True)
    assert "An answer." not in str(trace)


@pytest.mark.parametrize("said", ["Looks fine.", "{}", "true", "NaN"])
async def test_an_invalid_verdict_retries_the_judge_alone_and_then_fails_the_step(deployment, said):
    api = deployment.operator
    judge_with(deployment, lambda: said)
    await api.publish(quiz(public=1, private=0, judge=RUBRIC))

    episode = await api.run("quiz")

    assert (episode["status"], episode["score"], episode["counts"]["unscored"]) == ("failed", None, 1)
    assert (calls_to(deployment, "model"), calls_to(deployment, "judge")) == (1, 3)

    judge_with(deployment, lambda: marks(deployment.model, clear="good"))
    resumed = await api.wait(await api.post(f"/api/episodes/{episode['id']}/resume"))

    assert (resumed["score"], calls_to(deployment, "model")) == (100, 1)


async def test_the_judge_sees_what_the_sandbox_saw(sandboxed):
    judge_with(sandboxed, lambda: marks(sandboxed.model, right="no"), program("print(6 * 7)\n1 / 0"))
    await sandboxed.operator.publish(echo(public=1, private=0, judge=RUBRIC))

    episode = await sandboxed.operator.run("echo")

    material = sandboxed.model.asked[-1][1][-1]["content"]
    assert all(text in material for text in ("runtime_error", "42", "ZeroDivisionError"))
    assert episode["score"] == 12.5


async def test_rejudging_calls_no_model_and_leaves_the_board_alone(deployment, tmp_path):
    api = deployment.operator
    deployment.model.answer = lambda model, prompt: f"It is {prompt[-1]}."
    await api.publish(quiz())
    first = await api.run("quiz")
    (tmp_path / "judge.toml").write_text('[judge]\ntype = "numeric"')

    ran = await api.command("episode", "rejudge", first["id"], "--judge", tmp_path / "judge.toml", "--json")

    assert (first["score"], ran.json["score"], ran.json["rejudges"]) == (0, 100, first["id"])
    assert len(deployment.model.asked) == 3
    (row,) = (await api.get("/api/challenges/quiz/leaderboard"))["items"]
    assert (row["score"], row["attempts"]) == (0, 1)


async def test_only_the_challenges_owner_chooses_another_judge(deployment):
    await deployment.operator.publish(quiz())
    runner = await deployment.user("runner")
    path = f"/api/episodes/{(await runner.run('quiz'))['id']}/rejudge"

    assert (await runner.call("POST", path, {"judge": {"type": "contains"}})).status == 403
    assert (await runner.wait(await runner.post(path)))["score"] == 100


async def test_a_rubric_whose_model_has_no_provider_cannot_start(deployment):
    await deployment.operator.publish(quiz(judge=RUBRIC | {"model": "elsewhere:judge"}))

    reply = await deployment.operator.call(
        "POST", "/api/episodes", {"challenge": "quiz", "model": "lab:model"}
    )

    assert (reply.status, reply.code, deployment.model.asked) == (409, "JUDGE_UNAVAILABLE", [])
