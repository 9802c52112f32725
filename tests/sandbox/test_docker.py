"""The life of containers in a real engine."""

import asyncio
import sys

import pytest

from runstone.sandbox.backends import docker
from runstone.sandbox.images.docker import provide_image
from runstone.sandbox.python import pool
from runstone.sandbox.python.pool import open_sandbox
from runstone.sandbox.python.profile import SandboxFailure, SandboxUnavailable
from runstone.sandbox.settings import SandboxSettings
from tests.sandbox.support import container_of, containers, eventually, new_installation, output_of, program

DOOMED_WORKER = """
import asyncio, sys
from runstone.sandbox.python.pool import Execution, SandboxSettings, open_sandbox

async def main():
    async with open_sandbox(SandboxSettings(backend="docker", slots=2), sys.argv[1]) as sandbox:
        async with sandbox.session("e") as session:
            await session.run(Execution(b"", b"", 20))
            session.prewarm(2)
            while not sandbox._stock._spares or sandbox._stock._starting:
                await asyncio.sleep(0.05)
            running = asyncio.create_task(session.run(Execution(b"import time; time.sleep(250)", b"", 300)))
            await asyncio.sleep(0.1)
            print(flush=True)
            await running

asyncio.run(main())
"""


def opened(installation=None, **settings):
    return open_sandbox(
        SandboxSettings(backend="docker", slots=1, **settings), installation or new_installation()
    )


async def test_a_killed_worker_leaves_neither_its_running_container_nor_its_spares(engine):
    installation = new_installation()
    command = (sys.executable, "-c", DOOMED_WORKER, installation)
    worker = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    try:
        assert await worker.stdout.readline()
        assert len(await containers(engine, installation)) >= 2
    finally:
        worker.kill()
        await worker.wait()

    async def none_left():
        return not await containers(engine, installation)

    await eventually(none_left)


async def test_a_worker_with_no_episode_has_no_container(engine):
    installation = new_installation()
    async with opened(installation, idle_seconds=300) as sandbox:
        for runs in (True, False):
            async with sandbox.session("e") as session:
                session.prewarm(1)
                await (
                    container_of(session) if runs else eventually(lambda: containers(engine, installation))
                )

            async def none_left():
                return not await containers(engine, installation)

            await eventually(none_left)


async def test_the_first_episode_is_given_the_container_of_the_self_test(engine):
    installation = new_installation()
    async with opened(installation, idle_seconds=300) as sandbox, sandbox.session("e") as session:
        (tested,) = await containers(engine, installation)
        assert await output_of(session, "import os; print(os.listdir())") == "['main.py']"
        assert await containers(engine, installation) == {tested}


async def test_cancelling_between_create_and_start_leaves_no_container(engine, monkeypatch):
    installation, create = new_installation(), docker.DockerHost.create
    async with opened(installation, container_per_execution=True) as sandbox, sandbox.session("e") as session:

        async def create_then_cancel(host, name):
            await create(host, name)
            running.cancel()

        monkeypatch.setattr(docker.DockerHost, "create", create_then_cancel)
        running = asyncio.create_task(session.run(program("pass")))
        await asyncio.wait([running])
        assert running.cancelled()
        assert await containers(engine, installation)
    assert not await containers(engine, installation)


async def test_a_container_that_was_never_started_is_swept_by_its_own_installation_alone(engine, monkeypatch):
    ours, theirs = new_installation(), new_installation()
    image, _ = await provide_image(engine, None)
    orphan, foreign = [
        await engine.containers.create(docker._config(SandboxSettings(), image, owner))
        for owner in (ours, theirs)
    ]

    async def swept():
        return orphan.id not in await containers(engine, ours)

    monkeypatch.setattr(docker, "_STARTING_SECONDS", 0.1)
    try:
        async with docker.open_docker(SandboxSettings(), ours):
            await eventually(swept)
        assert await containers(engine, theirs) == {foreign.id}
    finally:
        await foreign.delete(force=True)


async def test_a_run_whose_container_is_removed_is_repeated_on_a_fresh_one(engine):
    installation = new_installation()
    async with opened(installation) as sandbox, sandbox.session("e") as session:
        before = await container_of(session)
        doomed = await containers(engine, installation)
        running = asyncio.create_task(output_of(session, "import time; time.sleep(0.5); print(7)"))
        for name in doomed:
            await sandbox._host.remove(name)
        assert await running == "7"
        assert await container_of(session) != before


async def test_a_sandbox_that_keeps_breaking_raises_and_gives_no_outcome(monkeypatch):
    monkeypatch.setattr(pool, "_RETRY_PAUSES", (0,))
    async with opened(disk_mb=4) as sandbox, sandbox.session("e") as session:
        with pytest.raises(SandboxFailure, match="larger than the sandbox's disk"):
            await session.run(program("pass", verifier="1", files=(("large", bytes(5 * 2**20)),)))


async def test_an_idle_container_is_given_up():
    async with opened(idle_seconds=0.01) as sandbox, sandbox.session("e") as session:
        before = await container_of(session)
        await asyncio.sleep(3 * pool._UPKEEP_SECONDS)
        assert await container_of(session) != before


async def test_an_operator_chooses_the_image_the_runtime_and_a_container_for_each_execution(engine):
    image, _ = await provide_image(engine, None)
    installation, runtime = new_installation(), "io.containerd.runc.v2"
    choices = {"image": image, "oci_runtime": runtime, "container_per_execution": True}
    async with opened(installation, **choices) as sandbox, sandbox.session("e") as session:
        assert await container_of(session) != await container_of(session)
        assert (sandbox.runtime.oci_runtime, sandbox.runtime.container_per_execution) == (runtime, True)
        assert sandbox.runtime.image_digest == (await provide_image(engine, image))[1]

        async def has_spare():
            return sandbox._stock._spares

        session.prewarm(1)
        await eventually(has_spare)
        spare = await engine.containers.get(next(iter(sandbox._stock._spares))._name)
        assert (spare["HostConfig"]["Runtime"], spare["Mounts"]) == (runtime, [])


async def test_an_unknown_runtime_is_refused_with_the_known_ones():
    with pytest.raises(SandboxUnavailable, match=r"no runtime named absent.*runc"):
        async with opened(oci_runtime="absent"):
            pass


async def test_the_self_test_refuses_a_container_that_lacks_a_control(monkeypatch):
    config = docker._config

    def writable(*arguments):
        weakened = config(*arguments)
        weakened["HostConfig"]["ReadonlyRootfs"] = False
        return weakened

    monkeypatch.setattr(docker, "_config", writable)
    with pytest.raises(SandboxUnavailable, match="without: a read-only root"):
        async with opened():
            pass


async def test_an_image_that_was_pruned_is_loaded_again(engine, monkeypatch):
    monkeypatch.setattr(pool, "_RETRY_PAUSES", (0,))
    async with opened(container_per_execution=True) as sandbox, sandbox.session("e") as session:
        # The real image is shared with other tests, so the host is left holding a name that is gone.
        sandbox._host._image = "runstone-python:pruned"
        assert await output_of(session, "print(7)") == "7"
        assert sandbox._host._image == (await provide_image(engine, None))[0]
