from tests.audit.exports import export, replay, said
from tests.support.deployment import USER_SCOPES
from tests.trials.support import SOLVE, challenge, task


async def test_a_subset_of_trials_runs_its_own_tasks_and_replays(server, agent):
    tasks = task("skipped", SOLVE), task("open", SOLVE), task("hidden-task", SOLVE, visibility="private")
    await server.operator.publish(challenge(*tasks, slug="some"))
    episode = await server.operator.run("some", cases=["open", "hidden-task"])
    assert [step["case_id"] for step in await server.operator.steps(episode)] == ["open", "hidden-task"]
    assert episode["score"] == 100

    seen = await export(await server.user("auditor", [*USER_SCOPES, "audit"]))
    assert b"hidden-task" not in seen
    assert said(await replay(seen)) == said(await replay(await export(server.operator))) == ""
