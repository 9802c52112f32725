import asyncio

from aiohttp import web

from tests.support.deployment import echo, eventually, program, quiz, run_command
from tests.support.processes import started, write_settings


def hold_after(deployment, answers):
    """The model answers so many calls, and keeps the rest waiting until the returned event is set."""
    released = asyncio.Event()

    async def answer(model, prompt):
        if len(deployment.model.asked) > answers:
            await released.wait()
        return prompt.split()[-1]

    deployment.model.answer = answer
    return released


async def settled(api, episode, steps):
    async def reached():
        return (await api.get(f"/api/episodes/{episode['id']}"))["settled"] >= steps

    await eventually(reached)


def fail_with(status, message="It broke."):
    return web.json_response({"error": {"message": message}}, status=status)


async def test_steps_that_fail_at_the_provider_are_unscored_until_resumed(deployment):
    api = deployment.operator
    deployment.model.answer = lambda model, prompt: prompt[-1] if prompt[-1] in "01" else fail_with(400)
    await api.publish(quiz(public=5, private=0))

    ran = await api.command("episode", "start", "quiz", "--model", "lab:model")
    (episode,) = await api.items("/api/episodes")

    assert (ran.exit_code, episode["status"], episode["score"]) == (1, "failed", None)
    assert "2 passed, 3 unscored, of 5" in ran.stdout
    assert [step["passed"] for step in await api.steps(episode)] == [True, True, None, None, None]
    assert (await api.get("/api/challenges/quiz/leaderboard"))["items"] == []

    deployment.model.answer, deployment.model.asked = lambda model, prompt: prompt[-1], []
    resumed = await api.command("episode", "resume", episode["id"], "--json")

    assert (resumed.exit_code, resumed.json["score"], len(deployment.model.asked)) == (0, 100, 3)
    assert [step["passed"] for step in await api.steps(episode)] == [True] * 5


async def test_a_refused_key_stops_the_episode_at_once(deploy):
    deployment = await deploy(lab={"concurrency": 2})
    deployment.model.answer = lambda model, prompt: fail_with(401)
    await deployment.operator.publish(quiz(public=100))

    episode = await deployment.operator.run("quiz")

    assert (episode["status"], episode["stop_reason"], episode["counts"]["failed"]) == (
        "failed",
        "provider_failure",
        0,
    )
    assert "key" in episode["stop_message"]
    assert len(deployment.model.asked) <= 2


async def test_cancelling_stops_further_steps_for_good(deploy):
    deployment = await deploy(lab={"concurrency": 1})
    api, released = deployment.operator, hold_after(deployment, 2)
    await api.publish(quiz(public=10))
    episode = await api.start("quiz")
    path = f"/api/episodes/{episode['id']}"
    await settled(api, episode, 2)

    assert await api.post(f"{path}/cancel") == {"status": "cancelled"}
    released.set()

    again = await api.call("POST", f"{path}/cancel")
    assert (again.status, again.json["error"]["message"]) == (409, "Episode is not running")
    assert (await api.call("POST", f"{path}/resume")).status == 409
    ended = await api.get(path)
    assert (ended["status"], ended["score"], ended["counts"]["passed"]) == ("cancelled", None, 2)
    assert (await api.events(episode))[-1]["type"] == "cancelled"
    assert len(deployment.model.asked) <= 3
    assert (await api.get(f"{path}/trace"))["incomplete_because"] == "interrupted"


async def test_a_cancel_from_another_process_lands_on_a_busy_worker(deploy):
    working = await deploy()
    api = (await deploy(database_url=working.platform.url, home=working.platform.home, worker=False)).operator
    await api.publish(quiz(public=50))
    episode = await api.start("quiz", repeats=1_000)
    await settled(api, episode, 100)

    await api.post(f"/api/episodes/{episode['id']}/cancel")

    await eventually(lambda: idle(api))
    assert (await api.events(episode))[-1]["type"] == "cancelled"


async def idle(api):
    return (await api.get("/api/status"))["running"] == 0


async def test_an_execution_in_flight_outlives_a_cancel_unless_it_is_forced(sandboxed):
    api = sandboxed.operator
    sandboxed.model.answer = lambda model, prompt: program("import time\ntime.sleep(300)")
    await api.publish(echo("slow", public=1, private=0, timeout_seconds=300))
    await api.publish(echo("brief", public=1, private=0, timeout_seconds=3))

    for slug, force in (("slow", True), ("brief", False)):
        episode = await api.start(slug)
        await eventually(lambda: api.events(episode, type="model_responded"))  # noqa: B023
        await api.post(f"/api/episodes/{episode['id']}/cancel", {"force": force})
        if not force:
            await asyncio.sleep(0.5)
            assert not await idle(api)
        await eventually(lambda: idle(api))

        assert (await api.events(episode))[-1]["type"] == "cancelled"
        assert await api.steps(episode) == []


async def test_an_episode_past_its_deadline_fails_with_no_verdict(deployment):
    hold_after(deployment, 0)
    await deployment.operator.publish(quiz())

    episode = await deployment.operator.run("quiz", deadline_seconds=1)

    assert (episode["status"], episode["stop_reason"]) == ("failed", "deadline")
    assert episode["counts"] == {"total": 3, "passed": 0, "failed": 0, "unscored": 3}


async def test_an_episode_whose_job_was_lost_is_offered_again(deploy):
    serving = await deploy(worker=False)
    await serving.operator.publish(quiz())
    episode = await serving.operator.start("quiz")
    await serving.platform.pool.execute("DELETE FROM pgqueuer")

    await deploy(database_url=serving.platform.url, home=serving.platform.home)

    assert (await serving.operator.wait(episode))["score"] == 100


async def test_a_killed_server_finishes_on_its_first_version_and_asks_for_no_recorded_answer(
    deploy, tmp_path
):
    stand_in = await deploy(worker=False)
    released, env = hold_after(stand_in, 20), {"RUNSTONE_HOME": str(tmp_path / "home")}
    tables = {"lab": {"concurrency": 4}, "sandbox": {"enabled": False}, "worker": {"lease_seconds": 1}}
    write_settings(tmp_path / "home", stand_in.model_url, **tables)
    folder = tmp_path / "quiz"
    folder.mkdir()
    (folder / "challenge.toml").write_text(
        'slug = "quiz"\ntitle = "Quiz"\ncases = "cases.csv"\n[judge]\ntype = "exact"'
    )

    async def publish(expected):
        rows = [f"c{n},Say {n},{expected(n)}" for n in range(50)]
        (folder / "cases.csv").write_text("\n".join(["id,prompt,expected", *rows]))
        assert (await run_command("challenge", "publish", folder, env=env)).exit_code == 0

    async def show():
        return (await run_command("episode", "show", episode["id"], "--events", "--json", env=env)).json

    async with started("serve", "--port", 0, env=env) as (server, _):
        await publish(str)
        start = ("episode", "start", "quiz", "--model", "lab:model", "--no-wait", "--json")
        episode = (await run_command(*start, env=env)).json
        await eventually(lambda: len(stand_in.model.asked) == 24)
        await publish(lambda n: "edited")
        server.kill()
    recorded = {messages[-1]["content"] for _, messages in stand_in.model.asked[:20]}
    stand_in.model.asked.clear()
    released.set()

    async with started("serve", "--port", 0, env=env):
        await eventually(lambda: len(stand_in.model.asked) >= 30)
        while (ended := await show())["status"] == "running":
            pass

    assert (ended["status"], ended["score"], ended["challenge"]["version"]) == ("completed", 100, 1)
    assert sorted(event["data"]["step"] for event in ended["history"] if event["type"] == "judged") == list(
        range(50)
    )
    assert len(stand_in.model.asked) == 30
    assert not recorded & {messages[-1]["content"] for _, messages in stand_in.model.asked}


async def test_a_worker_that_is_told_to_stop_lands_its_calls_and_hands_the_episode_on(deploy, tmp_path):
    serving = await deploy(worker=False)
    api, released = serving.operator, hold_after(serving, 3)
    write_settings(tmp_path, serving.model_url, lab={"concurrency": 2}, sandbox={"enabled": False})
    env = {"RUNSTONE_HOME": str(tmp_path), "RUNSTONE_DATABASE_URL": serving.platform.url}
    await api.publish(quiz(public=19))
    episode = await api.start("quiz")

    async with started("worker", env=env) as (worker, _):
        await eventually(lambda: len(serving.model.asked) == 5)
        worker.terminate()
        await asyncio.sleep(0.5)
        released.set()
        assert await worker.wait() == 0
    assert (await api.events(episode))[-1]["type"] == "attempt_released"

    async with started("worker", env=env):
        assert (await api.wait(episode))["score"] == 100
    assert len(serving.model.asked) == 20
