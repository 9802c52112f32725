"""One image on two Docker engines."""

import asyncio
import os
import shutil
import subprocess
import tempfile

import pytest

from runstone.sandbox.workspace.task import Setup, TaskFile
from tests.support.deployment import eventually
from tests.support.processes import started
from tests.trials.support import Agent, challenge, remove_image, step_path, task
from tests.trials.test_workers import home_of


@pytest.fixture
async def second_engine():
    if os.geteuid() or not shutil.which("dockerd"):
        assert not os.environ.get("CI"), "Starting a second Docker engine needs root and dockerd."
        pytest.skip("starting a second Docker engine needs root and dockerd")
    # Its sockets go under this folder, so the path must be short.
    with tempfile.TemporaryDirectory(prefix="runstone-") as folder:
        address = f"unix://{folder}/docker.sock"
        places = f"--data-root={folder}/data", f"--exec-root={folder}/exec", f"--pidfile={folder}/pid"
        offline = "--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"
        engine = await asyncio.create_subprocess_exec(
            "dockerd",
            f"--host={address}",
            *places,
            *offline,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

        async def answers():
            asking = await asyncio.create_subprocess_exec(
                "docker", f"--host={address}", "version", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            return await asking.wait() == 0

        try:
            await eventually(answers, 60)
            yield address
        finally:
            engine.terminate()
            await engine.wait()


async def test_an_image_is_built_once_and_trials_on_two_engines_get_it(deploy, second_engine, tmp_path):
    server = await deploy(sandbox={}, worker={"trials": 1})
    api, agent = server.operator, Agent(server.model)
    dockerfile = f"FROM runstone-shell\nWORKDIR /app\nRUN echo {tmp_path} $RANDOM$RANDOM > /built\n"
    built = Setup(None, (TaskFile("Dockerfile", dockerfile.encode()),))
    await api.publish(challenge(*(task(name, "cat /built; echo 1 > answer", setup=built) for name in "ab")))
    has_come, may_go = agent.hold("a", 0)
    episode = await api.start("tasks")
    await has_come.wait()

    env = home_of(server, tmp_path, sandbox={"backend": "bubblewrap"}) | {"DOCKER_HOST": second_engine}
    async with started("worker", env=env):
        await eventually(lambda: agent.calls["b", 1], 90)
        may_go.set()
        assert (await api.wait(episode))["score"] == 100

    (image,) = {(await api.get(step_path(episode, step, "trial")))["images"]["agent"] for step in (0, 1)}
    first_turns = [(await api.items(step_path(episode, step, "turns")))[0] for step in (0, 1)]
    assert len({turn["calls"][0]["result"] for turn in first_turns}) == 1
    await remove_image(image)
