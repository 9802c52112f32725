from tests.trials.support import SOLVE, challenge, containers, step_path, task


async def test_trials_are_worked_graded_scored_and_readable(server, agent):
    api = server.operator
    tasks = (
        task("right", "cd /tmp; X=kept", "echo $X $PWD", f"cd /app; {SOLVE}"),
        task("half", "echo 0.5 > answer"),
    )
    await api.publish(challenge(*tasks, task("idle"), slug="basic"))
    episode = await api.run("basic")

    assert (episode["status"], episode["score"], episode["execution_mode"]) == ("completed", 50, "agent")
    steps = await api.steps(episode)
    assert [(step["score"], step["turns"], step["restores"]) for step in steps] == [
        (100, 4, 0),
        (50, 2, 0),
        (0, 1, 0),
    ]
    assert set(agent.calls.values()) == {1}
    turns = await api.items(step_path(episode, 0, "turns"), limit=3)
    assert [turn["turn"] for turn in turns] == [1, 2, 3, 4]
    assert [len(turn["sent"]) for turn in turns] == [1, 0, 0, 0]
    assert turns[1]["calls"][0]["result"].startswith("kept /tmp")
    assert steps[0]["usage"]["output_tokens"] == sum(turn["usage"]["output_tokens"] for turn in turns)
    assert episode["usage"]["output_tokens"] == sum(step["usage"]["output_tokens"] for step in steps)
    grading = await api.get(step_path(episode, 0, "grading"))
    assert [(file["path"], file["after"]) for file in grading["files"]] == [("/app/answer", "1\n")]
    assert (await api.get("/api/challenges/basic/leaderboard"))["items"][0]["score"] == 50
    assert await containers(server.platform.pool) == []
