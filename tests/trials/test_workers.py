"""Trials across workers, and through the death of workers, containers and the database."""

import asyncio
import contextlib

import psutil

from runstone.engine.domain.attempts import MAX_FRUITLESS_ATTEMPTS
from runstone.engine.domain.events import trial
from runstone.engine.domain.trial.state import trial_id
from runstone.sandbox.workspace.results import WorkspaceLost
from runstone.sandbox.workspace.task import Setup
from runstone.sandbox.workspace.workspace import Workspace
from tests.audit.exports import export, replay
from tests.faults.test_restarts import once_answered
from tests.support.deployment import eventually, open_deployment, run_command
from tests.support.processes import started, write_settings
from tests.trials.support import PRICES, SOLVE, Agent, challenge, containers, kill_containers, task
from tests.trials.test_stopping import row_of

# It passes only if each command has run exactly once in the container that is graded, and in one shell.
ONCE_EACH = (
    "cd /tmp; echo a >> log",
    "N=1; echo b >> log",
    'test "$(cat log | tr -d "\\n")" = ab && echo $N > /app/answer',
)


def home_of(server, home, **tables):
    write_settings(home, server.model_url, lab=dict(PRICES), **tables)
    return {"RUNSTONE_HOME": str(home), "RUNSTONE_DATABASE_URL": server.platform.url}


async def workers_of(server, episode, draw):
    history = await server.platform.log.history(trial_id(episode["id"], draw))
    return [each.event.worker for each in history if isinstance(each.event, trial.TrialTaken)]


async def nothing_is_left(pool):
    return not (await containers(pool) or await pool.fetch("SELECT FROM pgqueuer"))


async def test_a_killed_container_is_restored_with_no_reply_bought_again(server, agent):
    api = server.operator
    await api.publish(challenge(task("working", *ONCE_EACH), task("ending", *ONCE_EACH), slug="killed"))
    holds = agent.hold("working", 2), agent.hold("ending", 3)
    episode = await api.start("killed")
    await asyncio.gather(*(has_come.wait() for has_come, _ in holds))
    await kill_containers(server.platform.pool)
    for _, may_go in holds:
        may_go.set()

    assert (await api.wait(episode))["score"] == 100
    assert [(step["turns"], step["restores"]) for step in await api.steps(episode)] == [(4, 1), (4, 1)]
    assert set(agent.calls.values()) == {1}
    await eventually(lambda: nothing_is_left(server.platform.pool))


async def test_a_trial_that_loses_every_container_is_given_up_and_still_counts(server, agent, monkeypatch):
    async def lost(*_):
        raise WorkspaceLost("It died.")

    monkeypatch.setattr(Workspace, "grade", lost)
    await server.operator.publish(challenge(task("a", SOLVE), slug="doomed"))
    episode = await server.operator.run("doomed")

    assert [cause["code"] for cause in episode["causes"]] == ["sandbox_failure"]
    assert len(await workers_of(server, episode, 0)) == 1 + MAX_FRUITLESS_ATTEMPTS
    assert (await server.operator.get("/api/challenges/doomed/leaderboard"))["items"][0]["score"] == 0


async def test_a_command_that_ends_every_container_is_left_out_and_the_trial_goes_on(server, agent):
    api, fatal = server.operator, "echo exit >/proc/1/fd/0; sleep 9"
    await api.publish(challenge(task("a", "X=1", fatal, "echo $X > answer"), slug="fatal"))

    assert (await api.run("fatal"))["score"] == 100
    assert "container ended" in agent.requests["a"][-3]["content"]
    assert set(agent.calls.values()) == {1}


async def test_two_workers_share_an_episode_and_its_cap_and_one_takes_over_from_the_other(deploy, tmp_path):
    worker = {"trials": 2, "lease_seconds": 2}
    server = await deploy(sandbox={}, worker=False, lab=dict(PRICES))
    api, agent, names = server.operator, Agent(server.model), "abcd"
    await api.publish(challenge(*(task(name, *ONCE_EACH) for name in names)))

    async with started("worker", env=home_of(server, tmp_path, worker=worker)) as (doomed, _):
        await eventually(lambda: is_available(api))
        holds = [agent.hold(name, 2) for name in names]
        episode = await api.start("tasks")
        other = {"lab": dict(PRICES) | {"base_url": server.model_url}, "sandbox": {}, "worker": worker}
        await eventually(lambda: agent.calls)
        await deploy(database_url=server.platform.url, home=server.platform.home, **other)
        await asyncio.gather(*(has_come.wait() for has_come, _ in holds))
        for _, may_go in holds:
            may_go.set()
        assert (await api.wait(episode))["score"] == 100
        assert len({name for draw in range(4) for name in await workers_of(server, episode, draw)}) == 2

        capped = await api.run("tasks", max_cost_usd=0.05)
        assert (capped["stop_reason"], 0.05 <= capped["usage"]["cost_usd"] < 0.07) == ("cost_limit", True)

        agent.calls.clear()
        holds = [agent.hold(name, 2) for name in names]
        episode = await api.start("tasks")
        await asyncio.gather(*(has_come.wait() for has_come, _ in holds))
        doomed.kill()
        for _, may_go in holds:
            may_go.set()

    assert (await api.wait(episode))["score"] == 100
    assert sorted(step["restores"] for step in await api.steps(episode)) == [0, 0, 1, 1]
    # Only the calls that were in flight on the dead worker, and so never recorded, are made again.
    assert [turn for (_, turn), count in agent.calls.items() if count > 1] == [2, 2]
    await eventually(lambda: nothing_is_left(server.platform.pool))


async def test_a_forced_cancel_with_no_worker_left_counts_a_reply_that_landed_as_it_stopped(deploy, tmp_path):
    server = await deploy(sandbox={}, worker=False)
    api, agent = server.operator, Agent(server.model)
    await api.publish(challenge(task("a", "true", SOLVE)))
    has_come, may_go = agent.hold("a", 0)

    async with started("worker", env=home_of(server, tmp_path)) as (worker, _):
        await eventually(lambda: is_available(api))
        episode = await api.start("tasks")
        await has_come.wait()
        worker.terminate()
        await eventually(lambda: api.events(episode, type="attempt_released"))
        may_go.set()
        await worker.wait()

    await api.post(f"/api/episodes/{episode['id']}/cancel", {"force": True})
    await api.landed(episode)
    assert await row_of(api, "tasks") == (0, 1, 1)
    assert (await replay(await export(api, episode=episode["id"]))).mismatches == []


async def is_available(api, slug="tasks"):
    return (await api.get(f"/api/challenges/{slug}/run-options"))["runtime"]["available"]


async def test_trials_ride_out_a_crash_of_the_database(tmp_path):
    async with open_deployment(tmp_path, None, sandbox={}, worker={"lease_seconds": 2}) as server:
        api, agent = server.operator, Agent(server.model)

        async def crash():
            postmaster = psutil.Process(
                int((tmp_path / "postgres/data/postmaster.pid").read_text().split()[0])
            )
            for process in (postmaster, *postmaster.children()):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()

        agent.instead["a", 1] = crash
        await api.publish(challenge(*(task(name, *ONCE_EACH) for name in "abc")))
        path = f"/api/episodes/{(await api.start('tasks'))['id']}"
        await eventually(lambda: agent.calls["a", 3], 60)

        assert (await once_answered(api, "GET", path, wait=30))["score"] == 100
        assert set(agent.calls.values()) == {1}
        await eventually(lambda: nothing_is_left(server.platform.pool))


async def test_room_goes_to_the_user_with_the_fewest_trials_and_is_bounded_by_what_tasks_ask(deploy):
    server = await deploy(sandbox={}, worker={"trials": 3})
    api, agent = server.operator, Agent(server.model)
    wide = Setup("runstone-shell", workdir="/app", cpus=2)
    await api.publish(challenge(task("wide", setup=wide), task("one"), task("two"), task("three")))
    await api.publish(challenge(task("late"), slug="other"))
    holds = {name: agent.hold(name, 0) for name in ("wide", "one", "two", "three", "late")}
    first = await api.start("tasks")
    await asyncio.gather(holds["wide"][0].wait(), holds["one"][0].wait())
    second = await (await server.user("second")).start("other")
    await eventually(
        lambda: server.platform.pool.fetch("SELECT FROM pgqueuer WHERE entrypoint LIKE '% second'")
    )

    holds["one"][1].set()
    await holds["late"][0].wait()
    assert {name for name, _ in agent.calls} == {"wide", "one", "late"}
    for _, may_go in holds.values():
        may_go.set()
    assert [(await api.wait(each))["status"] for each in (first, second)] == ["completed"] * 2


async def test_a_command_with_no_server_runs_its_own_trials_alone(server, agent, tmp_path):
    await server.operator.publish(challenge(task("a", SOLVE), task("b", SOLVE), slug="alone"))
    start = "episode", "start", "alone", "--model", "lab:model", "--json"
    env = home_of(server, tmp_path)
    ran = await run_command(*start, env=env)

    assert (ran.exit_code, ran.json["score"]) == (0, 100), ran.stderr
    taken_by = {name for draw in range(2) for name in await workers_of(server, ran.json, draw)}
    assert taken_by == set(ran.json["provenance"]["workers"]) != {server.platform.worker.id}
