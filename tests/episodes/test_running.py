import asyncio

import pytest

from runstone.engine.providers.scripted import chat_completion
from tests.support.deployment import echo, program, quiz


async def test_an_episode_scores_each_case_and_records_its_life(deployment):
    api = deployment.operator
    deployment.model.answer = lambda model, prompt: "wrong" if prompt.endswith("1") else prompt.split()[-1]
    await api.publish(quiz())

    episode = await api.run("quiz")

    assert episode["counts"] == {"total": 3, "passed": 2, "failed": 1, "unscored": 0}
    assert round(episode["score"], 2) == 66.67
    assert (episode["provenance_level"], episode["evaluation_scope"]) == ("platform_verified", "full_suite")
    assert [(step["case_id"], step["passed"], step["sandbox"]) for step in await api.steps(episode)] == [
        ("c0", True, None),
        ("c1", False, None),
        ("c2", True, None),
    ]
    types = [event["type"] for event in await api.events(episode)]
    assert (types[0], types[-1]) == ("created", "completed")
    assert [types.count(name) for name in ("step_started", "model_responded", "judged")] == [3, 3, 3]


async def test_one_program_runs_against_all_the_inputs_of_its_task(sandboxed):
    api = sandboxed.operator
    sandboxed.model.answer = lambda model, prompt: program("print(input())")
    await api.publish(echo())

    episode = await api.run("echo")

    assert (episode["score"], episode["execution_mode"], len(sandboxed.model.asked)) == (100, "sandbox", 1)
    assert [step["sandbox"]["stdout"] for step in await api.steps(episode)] == ["0\n", "1\n", "2\n"]


@pytest.mark.parametrize(
    ("reply", "verdict", "status"),
    [
        (program("print('no')"), "wrong_answer", "completed"),
        (program("print(input()); raise SystemExit(3)"), "runtime_error", "runtime_error"),
        (program("print(input(), flush=True)\nwhile True: pass"), "timeout", "timeout"),
        (program("print('x' * 200_001)"), "output_limit", "output_limit"),
        ("I would rather not.", "no_program", None),
        (program("#" * 200_001), "source_too_large", None),
    ],
    ids=lambda value: str(value)[:16],
)
async def test_whatever_a_program_does_is_scored(sandboxed, reply, verdict, status):
    sandboxed.model.answer = lambda model, prompt: reply
    await sandboxed.operator.publish(echo("outcomes", public=1, private=0, timeout_seconds=1))

    episode = await sandboxed.operator.run("outcomes")

    (step,) = await sandboxed.operator.steps(episode)
    assert (episode["status"], episode["score"], episode["outcomes"]) == ("completed", 0, {verdict: 1})
    assert (step["sandbox"] and step["sandbox"]["status"]) == status


async def test_task_scoring_counts_a_task_only_if_all_its_cases_pass(sandboxed):
    sandboxed.model.answer = lambda model, prompt: program("print(min(int(input()), 1))")
    await sandboxed.operator.publish(echo("by-task", scoring="task"))

    episode = await sandboxed.operator.run("by-task")

    assert (episode["counts"]["passed"], episode["score"]) == (2, 0)


async def test_a_checker_decides_in_a_sandbox_of_its_own(sandboxed):
    checker = "import sys\nsys.exit(0 if int(open(sys.argv[3]).read()) >= 1 else 1)"
    sandboxed.model.answer = lambda model, prompt: program("print(input())")
    await sandboxed.operator.publish(echo("checked", judge={"type": "checker", "program": checker}))

    steps = await sandboxed.operator.steps(await sandboxed.operator.run("checked"))

    assert [step["passed"] for step in steps] == [False, True, True]


async def test_each_repeat_asks_the_model_again(deployment):
    await deployment.operator.publish(quiz())

    episode = await deployment.operator.run("quiz", repeats=4)

    assert (episode["counts"]["total"], episode["score"], len(deployment.model.asked)) == (12, 100, 12)


async def test_a_cut_off_reply_is_scored_apart_and_not_asked_again(deployment):
    deployment.model.answer = lambda model, prompt: chat_completion("", finish_reason="length")
    await deployment.operator.publish(quiz())

    episode = await deployment.operator.run("quiz")

    assert (episode["outcomes"], episode["score"], len(deployment.model.asked)) == ({"truncated": 3}, 0, 3)


async def test_damaged_text_is_judged_as_usual(deployment):
    deployment.model.answer = lambda model, prompt: "a\0b \ud83c"
    case = {"id": "c", "prompt": "p", "expected": "a\0b \ufffd"}
    await deployment.operator.publish(quiz(cases=[case]))

    (step,) = await deployment.operator.steps(await deployment.operator.run("quiz"))

    assert (step["passed"], step["answer"]) == (True, "a\0b \ufffd")


async def test_a_skill_is_the_system_prompt_and_keeps_its_version(deployment):
    api = deployment.operator
    await api.publish(quiz(public=1, private=0))

    texts = ["Be brief.", "Be bold.", "Be brief."]
    episodes = [await api.run("quiz", skill={"name": "tone", "instructions": text}) for text in texts]
    episodes.append(await api.run("quiz", skill="tone@2"))

    assert [episode["skill"]["version"] for episode in episodes] == [1, 2, 1, 2]
    assert [messages[0]["content"] for _, messages in deployment.model.asked] == [*texts, "Be bold."]
    assert (await api.get("/api/skills/operator/tone@1"))["instructions"] == "Be brief."
    assert [skill["version"] for skill in await api.items("/api/skills")] == [2]


async def test_a_huge_backlog_does_not_hold_up_another_user(deploy):
    deployment = await deploy(worker={"episodes": 2, "drain_seconds": 0}, lab={"concurrency": 2})

    async def answer(model, prompt):
        await asyncio.sleep(0.02)
        return prompt.split()[-1]

    deployment.model.answer = answer
    await deployment.operator.publish(quiz("huge", public=2_000))
    await deployment.operator.publish(quiz("small"))
    runner, other = await deployment.user("runner"), await deployment.user("other")
    for _ in range(8):
        await runner.start("huge")

    assert (await other.run("small"))["score"] == 100
    assert len(deployment.model.asked) < 1_000
