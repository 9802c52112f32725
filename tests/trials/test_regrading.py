"""Trials whose files cannot be graded again neither lift their entry nor mark it down."""

import pytest
from msgspec.structs import replace

from runstone.sandbox.workspace.provider import Workspaces
from runstone.sandbox.workspace.results import WorkspaceLost
from runstone.sandbox.workspace.task import Artifact
from tests.audit.exports import export, replay, said
from tests.leaderboard.test_regrading import regraded
from tests.trials.support import REWARD_IS_THE_ANSWER, SOLVE, bash, challenge, task

LARGE = "head -c 5000000 /dev/zero > large"
MENDED = f"# Mended.\n{REWARD_IS_THE_ANSWER}"


async def standing(api, slug):
    board = await api.get(f"/api/challenges/{slug}/leaderboard")
    (row,) = board["items"] + board["unranked"]
    return row["score"], row["draws"]


async def test_an_agent_cannot_shed_its_failures_by_leaving_large_files(server, agent):
    api = server.operator
    await api.publish(challenge(task("a", SOLVE), slug="shed"))
    agent.instead["a", 0] = bash(LARGE)
    await api.run("shed", repeats=2)
    assert await standing(api, "shed") == (50, 2)

    await api.publish(challenge(task("a", SOLVE, test=MENDED), slug="shed"))
    (run,) = (await regraded(api, "shed"))["items"]
    assert (run["state"], await standing(api, "shed")) == ("cannot_move", (None, 0))


async def test_an_agent_cannot_choose_which_of_its_runs_move(server, agent):
    api, stranger = server.operator, await server.user("onlooker")
    await api.publish(challenge(task("a", SOLVE), slug="pick"))
    await api.run("pick")
    agent.instead["a", 0] = bash(LARGE)
    failure = await api.run("pick")
    await api.run("pick")
    assert await standing(api, "pick") == (pytest.approx(200 / 3), 3)

    await api.publish(challenge(task("a", SOLVE, test=MENDED), slug="pick"))
    await regraded(api, "pick")
    assert await standing(api, "pick") == (None, 0)
    assert "1 of its runs could not be regraded" in (await api.command("leaderboard", "pick")).stdout
    await api.run("pick")
    assert await standing(api, "pick") == (100, 1)
    for reader in (api, stranger):
        assert said(await replay(await export(reader, challenge="pick"))) == ""
    await api.post(f"/api/episodes/{failure['id']}/disqualify", {"reason": "Its files are lost."})
    assert await standing(api, "pick") == (100, 3)


async def test_files_that_only_the_new_tests_would_see_and_were_not_kept_are_no_zero(server, agent):
    api, apart = (
        server.operator,
        task("a", f"{SOLVE}; {LARGE}", separate=True, artifacts=(Artifact("answer"),)),
    )
    await api.publish(challenge(apart, slug="wider"))
    assert (await api.run("wider"))["score"] == 100

    in_place = replace(apart, workspace=replace(apart.workspace, separate=False))
    await api.publish(challenge(in_place, slug="wider"))
    (run,) = (await regraded(api, "wider"))["items"]
    assert (run["state"], await standing(api, "wider")) == ("cannot_move", (None, 0))


async def test_files_that_break_their_new_container_still_count(server, agent, monkeypatch):
    api, sound = server.operator, Workspaces.regrade

    async def breaking(workspaces, given, images, changes):
        if any(change.path == "/app/odd" for change in changes.files):
            raise WorkspaceLost("It died.")
        return await sound(workspaces, given, images, changes)

    await api.publish(challenge(task("a", SOLVE), slug="odd"))
    agent.instead["a", 0] = bash("touch odd")
    await api.run("odd", repeats=2)

    monkeypatch.setattr(Workspaces, "regrade", breaking)
    await api.publish(challenge(task("a", SOLVE, test=MENDED), slug="odd"))
    (run,) = (await regraded(api, "odd"))["items"]
    assert (run["state"], await standing(api, "odd")) == ("stopped", (50, 2))


async def test_a_step_with_no_reward_does_not_let_the_rest_of_a_run_move_in_part(server, agent):
    api, tasks = server.operator, (task("a", SOLVE), task("b", "echo junk > answer"))
    await api.publish(challenge(*tasks, slug="part"))
    agent.instead["a", 0] = bash(LARGE)
    await api.run("part", repeats=2)

    await api.publish(challenge(task("a", SOLVE, test=MENDED), tasks[1], slug="part"))
    await regraded(api, "part")
    assert await standing(api, "part") == (None, 0)


async def test_a_cancelled_run_stays_cancelled(server, agent):
    api = server.operator
    await api.publish(challenge(task("a", SOLVE, "true"), slug="halted"))
    has_come, may_go = agent.hold("a", 1)
    episode = await api.start("halted")
    await has_come.wait()
    await api.post(f"/api/episodes/{episode['id']}/cancel")
    may_go.set()
    await api.landed(episode)

    await api.publish(challenge(task("a", SOLVE, "true", test=MENDED), slug="halted"))
    (run,) = (await regraded(api, "halted"))["items"]
    moved = await api.get(f"/api/episodes/{run['episode']}")
    assert (moved["status"], await standing(api, "halted")) == ("cancelled", (100, 1))
