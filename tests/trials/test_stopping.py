"""Cancels, deadlines, budgets and providers' failures in the middle of a trial."""

import asyncio

from aiohttp import web

from runstone.engine.domain.episode import decider
from runstone.sandbox.workspace.task import Healthcheck, Setup
from tests.episodes.test_broken_streams import broken
from tests.support.deployment import eventually
from tests.trials.support import SOLVE, Agent, challenge, containers, step_path, task


async def row_of(api, slug):
    board = await api.get(f"/api/challenges/{slug}/leaderboard")
    (row,) = board["items"] + board["unranked"]
    return row["score"], row["draws"], row["unjudged_draws"]


async def test_a_cancelled_episode_has_its_trials_graded_as_they_stand(server, agent):
    api = server.operator
    await api.publish(
        challenge(task("a", "true", SOLVE, "rm answer"), task("b", "true", "true", SOLVE), slug="cancel")
    )
    holds = [agent.hold(name, 1) for name in "ab"]
    episode = await api.start("cancel")
    await asyncio.gather(*(has_come.wait() for has_come, _ in holds))

    await api.post(f"/api/episodes/{episode['id']}/cancel")
    for _, may_go in holds:
        may_go.set()
    await api.landed(episode)

    assert await row_of(api, "cancel") == (50, 2, 0)
    assert (await api.get(step_path(episode, 0, "trial")))["ending"] == "stopped"
    assert max(turn for _, turn in agent.calls) == 1
    assert await containers(server.platform.pool) == []


async def test_force_destroys_containers_at_once_and_their_trials_count_nothing(server, agent):
    api, pool = server.operator, server.platform.pool
    await api.publish(challenge(task("a", SOLVE, "sleep 100"), task("b", SOLVE), slug="force"))
    has_come, may_go = agent.hold("b", 1)
    episode = await api.start("force")
    await has_come.wait()
    await eventually(lambda: agent.calls["a", 1])

    await api.post(f"/api/episodes/{episode['id']}/cancel", {"force": True})

    async def all_are_gone():
        return not await containers(pool)

    await eventually(all_are_gone, 15)
    may_go.set()
    await api.landed(episode)
    assert await row_of(api, "force") == (0, 2, 2)
    assert (await api.get(step_path(episode, 1, "trial")))["turns"] == 2


async def test_force_does_not_wait_for_a_container_to_become_healthy(server, agent):
    api, pool = server.operator, server.platform.pool
    setup = Setup("runstone-shell", healthcheck=Healthcheck("false", interval_seconds=60))
    await api.publish(challenge(task("a", setup=setup), slug="unwell"))
    episode = await api.start("unwell")
    await eventually(lambda: containers(pool))

    await api.post(f"/api/episodes/{episode['id']}/cancel", {"force": True})
    async with asyncio.timeout(20):
        await api.landed(episode)
    assert await containers(pool) == []


async def test_a_trial_that_never_had_a_reply_is_no_draw(deploy):
    server = await deploy(sandbox={}, worker={"trials": 1})
    api, agent = server.operator, Agent(server.model)
    await api.publish(challenge(task("a", SOLVE), task("b", SOLVE), task("c", SOLVE)))
    has_come, may_go = agent.hold("a", 1)
    episode = await api.start("tasks")
    await has_come.wait()

    await api.post(f"/api/episodes/{episode['id']}/cancel")
    may_go.set()
    await api.landed(episode)
    assert await row_of(api, "tasks") == (None, 1, 0)
    assert {name for name, _ in agent.calls} == {"a"}


async def test_a_failed_call_counts_nothing_until_the_trial_is_resumed_from_its_last_turn(server, agent):
    api = server.operator
    await api.publish(challenge(task("a", "X=1; echo $RANDOM$RANDOM", "echo $X > answer"), slug="outage"))
    assert (await api.run("outage"))["score"] == 100
    agent.calls.clear()
    agent.instead["a", 1] = web.json_response({"error": {"message": "No."}}, status=400)

    episode = await api.run("outage")
    assert (episode["status"], episode["counts"]["unscored"]) == ("failed", 1)
    assert episode["usage"]["output_tokens"] > 0
    assert await row_of(api, "outage") == (50, 2, 1)
    assert await containers(server.platform.pool) == []

    await api.post(f"/api/episodes/{episode['id']}/resume")
    episode = await api.wait(episode)
    (step,) = await api.steps(episode)
    assert (step["score"], step["turns"], step["restores"], agent.calls["a", 0]) == (100, 3, 1, 1)
    (restore,) = (await api.items(step_path(episode, 0, "turns")))[0]["restores"]
    assert (restore["commands"], restore["differed"]) == (1, 1)
    assert episode["usage"]["output_tokens"] == step["usage"]["output_tokens"]
    assert await row_of(api, "outage") == (100, 2, 0)


async def test_a_bad_key_stops_the_episode_with_its_reason(server, agent):
    api = server.operator
    await api.publish(challenge(task("a", SOLVE), slug="key"))
    agent.instead["a", 0] = web.json_response({"error": {"message": "Incorrect API key."}}, status=401)

    episode = await api.run("key")
    assert (episode["stop_reason"], await row_of(api, "key")) == ("provider_failure", (None, 0, 0))


async def test_a_cost_cap_pauses_trials_ungraded_and_a_resume_finishes_them(server, agent):
    api, cap = server.operator, 0.05
    await api.publish(challenge(*(task(name, SOLVE, *["true"] * 9) for name in "abc"), slug="cap"))

    episode = await api.run("cap", max_cost_usd=cap)
    assert (episode["stop_reason"], episode["counts"]["unscored"]) == ("cost_limit", 3)
    assert cap <= episode["usage"]["cost_usd"] < cap + 0.02
    paused = await api.items(f"/api/episodes/{episode['id']}/trials")
    assert {(trial["status"], trial["reward"]) for trial in paused} == {("paused", None)}

    await api.post(f"/api/episodes/{episode['id']}/resume", {"max_cost_usd": 5})
    assert (await api.wait(episode))["score"] == 100
    assert set(agent.calls.values()) == {1}
    assert not await server.platform.pool.fetch("SELECT FROM trial_costs")


async def test_a_deadline_grades_what_stands_and_a_resume_gives_no_second_chance(server, agent, monkeypatch):
    api = server.operator
    await api.publish(challenge(task("a", "true", "true", SOLVE), slug="deadline"))
    has_come, may_go = agent.hold("a", 1)
    started, expire = await api.start("deadline"), decider.expire
    await has_come.wait()

    with monkeypatch.context() as patch:
        patch.setattr(decider, "expire", lambda state, _, timeout: expire(state, state.deadline_us, timeout))
        episode = await api.wait(started)
    may_go.set()
    await api.landed(episode)
    assert (episode["stop_reason"], await row_of(api, "deadline")) == ("deadline", (0, 1, 0))
    await api.post(f"/api/episodes/{episode['id']}/resume")
    assert ((await api.wait(episode))["score"], agent.calls["a", 2]) == (0, 0)


async def test_a_trials_wait_for_a_place_does_not_count_against_the_deadline(deploy):
    server = await deploy(sandbox={}, worker={"trials": 1})
    api, agent = server.operator, Agent(server.model)
    for name in "ab":
        await api.publish(challenge(task(name, SOLVE), slug=name))
    (has_come, may_go), _ = agent.hold("a", 0), agent.hold("b", 0)
    await api.start("a")
    await has_come.wait()

    queued = await api.start("b", deadline_seconds=2)
    assert (await api.get(f"/api/episodes/{queued['id']}", wait=3))["stop_reason"] is None
    may_go.set()
    assert (await api.wait(queued))["stop_reason"] == "deadline"


async def test_a_trials_broken_stream_counts_against_the_cap_and_not_as_its_work(server, agent):
    api = server.operator
    await api.publish(challenge(task("a", SOLVE), slug="broken"))
    agent.instead["a", 0] = broken()

    episode = await api.run("broken", max_cost_usd=0.5)

    assert (episode["stop_reason"], agent.calls.total()) == ("cost_limit", 1)
    assert await row_of(api, "broken") == (None, 0, 0)
    assert (
        await api.call("POST", f"/api/episodes/{episode['id']}/resume", {"max_cost_usd": 0.9})
    ).status == 409
