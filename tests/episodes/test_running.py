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
