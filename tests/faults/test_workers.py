import asyncio
import contextlib
import os
import signal
import sys

import psutil
import pytest

from runstone.engine.domain import events
from runstone.engine.log.store import EventLog
from runstone.engine.running.recorder import Recorder
from runstone.engine.running.runner import Runner
from runstone.engine.worker import episodes, taking
from tests.support.deployment import eventually, quiz, run_command
from tests.support.processes import started, write_settings


def gate(deployment):
    opened = asyncio.Event()

    async def answer(model, prompt):
        await opened.wait()
        return prompt.split()[-1]

    deployment.model.answer = answer
    return opened


def worker_home(serving, home, **tables):
    write_settings(home, serving.model_url, sandbox={"enabled": False}, **tables)
    return {"RUNSTONE_HOME": str(home), "RUNSTONE_DATABASE_URL": serving.platform.url}


async def test_a_dead_workers_episode_moves_on_within_15_seconds_by_default(deploy, tmp_path):
    serving = await deploy(worker=False)
    api, opened = serving.operator, gate(serving)
    await api.publish(quiz())
    episode = await api.start("quiz")

    async with started("worker", env=worker_home(serving, tmp_path)) as (doomed, _):
        await eventually(lambda: serving.model.asked)
        await deploy(database_url=serving.platform.url, home=serving.platform.home)
        doomed.kill()
    opened.set()

    await eventually(lambda: has_attempts(api, episode, 2), 15)
    assert (await api.wait(episode))["score"] == 100


async def has_attempts(api, episode, count):
    return len(await api.events(episode, type="attempt_started")) == count


async def test_an_episode_that_kills_its_workers_fails_and_those_beside_it_do_not(deploy, tmp_path):
    serving = await deploy(worker=False)
    api, process = serving.operator, None
    env = worker_home(serving, tmp_path, worker={"lease_seconds": 1})

    async def answer(model, prompt):
        if model == "culprit":
            await asyncio.sleep(0.5)
            process.kill()
            await asyncio.Future()
        # Slower than the culprit, so the others make no progress in any attempt that they share with it.
        await asyncio.sleep(1.5)
        return prompt.split()[-1]

    async def keep_a_worker():
        nonlocal process
        while True:
            async with started("worker", env=env) as (process, _):
                await process.wait()

    serving.model.answer = answer
    await api.publish(quiz(public=1, private=0))
    culprit = await api.start("quiz", "lab:culprit")
    others = [await api.start("quiz") for _ in range(2)]
    keeping = asyncio.create_task(keep_a_worker())
    try:
        failed, *ended = [await api.wait(episode) for episode in (culprit, *others)]
    finally:
        keeping.cancel()
        await asyncio.wait([keeping])

    assert (failed["status"], failed["stop_reason"]) == ("failed", "worker_failure")
    assert "4 workers in a row" in failed["stop_message"]
    assert [episode["score"] for episode in ended] == [100, 100]


async def test_a_run_that_only_waits_for_its_runner_is_cleared_of_crashes(deploy):
    serving = await deploy(worker=False)
    api = serving.operator
    await api.publish(quiz(allow_local_execution=True))
    run = await api.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "tiny"})
    journal = await serving.platform.journals.of(run["id"])
    for _ in range(3):
        await journal.decide(lambda state: events.AttemptStarted(state.attempt + 1, "dead"))

    await deploy(database_url=serving.platform.url, home=serving.platform.home)

    await eventually(lambda: api.events(run, type="attempt_released"))
    assert ((await journal.refresh()).fruitless_attempts, journal.state.needs_worker) == (0, False)


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(taking, "RETRY_SECONDS", 0.01)


async def test_a_bug_in_every_attempt_ends_the_episode(deployment, monkeypatch, no_pauses):
    monkeypatch.setattr(Runner, "_start", lambda *_: 1 / 0)
    await deployment.operator.publish(quiz())

    episode = await deployment.operator.run("quiz")

    assert (episode["status"], episode["stop_reason"]) == ("failed", "worker_failure")


async def test_outages_of_the_database_never_count_against_an_episode(deployment, monkeypatch, no_pauses):
    outages, load_assignment = [ConnectionResetError()] * 5, episodes.load_assignment

    def interrupted(*arguments):
        if outages:
            raise outages.pop()
        return load_assignment(*arguments)

    monkeypatch.setattr(episodes, "load_assignment", interrupted)
    await deployment.operator.publish(quiz())

    assert (await deployment.operator.run("quiz"))["score"] == 100
    assert not outages


async def test_a_busy_worker_takes_episodes_again_after_the_queue_ran_out_of_room(deployment):
    api, pool, _ = deployment.operator, deployment.platform.pool, gate(deployment)
    await api.publish(quiz(public=1, private=0))
    await api.start("quiz")
    await eventually(lambda: deployment.model.asked)
    await pool.execute(
        "CREATE SEQUENCE tries; CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN IF nextval('tries') = 1 THEN RAISE disk_full; END IF; RETURN NEW; END $$;"
        " CREATE TRIGGER no_room BEFORE UPDATE OF status ON pgqueuer FOR EACH ROW EXECUTE FUNCTION no_room()"
    )

    await (await deployment.user("other")).start("quiz")

    await eventually(lambda: len(deployment.model.asked) == 2, 10)


async def test_nothing_is_recorded_after_a_result_that_was_lost(deploy, monkeypatch):
    serving = await deploy(worker=False)
    await serving.operator.publish(quiz())
    journal = await serving.platform.journals.of((await serving.operator.start("quiz"))["id"])
    await journal.decide(lambda _: events.AttemptStarted(1, "worker"))
    recorder = Recorder(journal, 1)

    async def fail_once(*_, **__):
        monkeypatch.undo()
        recorder.record(events.StepStarted(1, "c1", False))
        raise OverflowError("The database refused it.")

    monkeypatch.setattr(EventLog, "append", fail_once)
    recorder.record(events.StepStarted(0, "c0", False))

    with pytest.raises(OverflowError):
        await recorder.durable()
    assert (await journal.refresh()).version == 2


async def test_ctrl_c_with_no_server_leaves_no_process_and_loses_no_answer(deploy, tmp_path):
    stand_in = await deploy(worker=False)
    home, env = tmp_path / "home", {"RUNSTONE_HOME": str(tmp_path / "home")}
    write_settings(home, stand_in.model_url, lab={"concurrency": 1}, sandbox={"enabled": False})
    (tmp_path / "quiz").mkdir()
    (tmp_path / "quiz/challenge.toml").write_text(
        'slug = "quiz"\ntitle = "Quiz"\ncases = "cases.csv"\n[judge]\ntype = "exact"'
    )
    (tmp_path / "quiz/cases.csv").write_text("id,prompt,expected\na,Say 1,1\nb,Say 2,2\nc,Say 3,3")
    assert (await run_command("challenge", "publish", tmp_path / "quiz", env=env)).exit_code == 0

    async def answer(model, prompt):
        if len(stand_in.model.asked) == 3:
            os.killpg(command.pid, signal.SIGINT)
            await asyncio.Future()
        return prompt[-1]

    stand_in.model.answer = answer
    start = ("-m", "runstone.cli", "episode", "start", "quiz", "--model", "lab:model")
    command = await asyncio.create_subprocess_exec(
        sys.executable, *start, env=os.environ | env, start_new_session=True
    )

    assert await command.wait() == 130
    assert not list(processes_in(home))
    (episode,) = (await run_command("episode", "list", "--json", env=env)).json["items"]
    assert (episode["status"], episode["stop_reason"]) == ("failed", "interrupted")
    assert (await run_command("episode", "resume", episode["id"], "--json", env=env)).json["score"] == 100
    assert [messages[-1]["content"][-1] for _, messages in stand_in.model.asked] == ["1", "2", "3", "3"]


def processes_in(folder):
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cwd().startswith(str(folder)):
                yield process
