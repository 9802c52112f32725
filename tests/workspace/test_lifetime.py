import asyncio
import itertools
import secrets
import sys

import pytest

from runstone.sandbox.workspace.results import WorkspaceLost, WorkspaceUnavailable
from runstone.sandbox.workspace.task import Artifact
from tests.support.deployment import eventually
from tests.workspace.support import (
    INSTALLATION,
    assignment,
    containers_of,
    docker,
    opened_workspaces,
    working_on,
)

WORKER = """
import asyncio, sys
from tests.workspace.support import assignment, opened_workspaces, working_on

async def main():
    async with opened_workspaces(sys.argv[1]) as opened, working_on(opened, assignment()) as workspace:
        await workspace.run("yes >&2 & sleep 999 &")
        print(workspace.container_name, flush=True)
        await workspace.run("sleep 999")

asyncio.run(main())
"""
LISTEN = "python3 -c 'import socket,time; s=socket.create_server((\"\",8000)); time.sleep(99)' &"


async def test_a_killed_workers_container_removes_itself():
    installation = secrets.token_hex(6)
    worker = await asyncio.create_subprocess_exec(
        sys.executable, "-c", WORKER, installation, stdout=asyncio.subprocess.PIPE
    )
    await worker.stdout.readline()
    assert len(await containers_of(installation)) == 1
    worker.kill()
    await worker.wait()

    async def it_is_gone():
        return not await containers_of(installation)

    await eventually(it_is_gone, 60)


async def test_a_trial_cancelled_during_any_call_to_the_engine_leaves_no_container_or_connection():
    installation, calls_left = secrets.token_hex(6), -1

    async def trial():
        async with working_on(workspaces, assignment(separate=True)) as workspace:
            async with workspaces.relay(None, workspace, asyncio.Protocol):
                pass
            await workspace.grade()

    async def cancelling(*arguments, **options):
        """Once at the chosen call, and again at each one that cleans up."""
        nonlocal calls_left
        if (calls_left := calls_left - 1) < 0:
            asyncio.get_running_loop().call_later(0.001, running.cancel)
        return await call(*arguments, **options)

    async with opened_workspaces(installation) as workspaces:
        await trial()
        client = workspaces._engine.client
        call, client._do_query = client._do_query, cancelling
        for moment in itertools.count():
            calls_left, running = moment, asyncio.create_task(trial())
            await asyncio.wait([running])
            assert await containers_of(installation) == []
            await eventually(lambda: not client.connector._acquired)
            if not running.cancelled():
                break
        assert (running.result(), moment > 10) == (None, True)


async def test_a_container_that_is_killed_is_lost_and_not_a_result(workspaces):
    async with working_on(workspaces, assignment()) as workspace, docker() as client:
        running = asyncio.create_task(workspace.run("sleep 99"))
        await asyncio.sleep(0.1)
        await client.containers.container(workspace.container_name).kill()
        for doomed in (running, workspace.grade()):
            with pytest.raises(WorkspaceLost):
                await doomed


async def test_a_sweep_removes_only_this_installations_leftovers(workspaces):
    ours, theirs = secrets.token_hex(6), secrets.token_hex(6)
    image = (await workspaces.provide(assignment())).agent
    async with docker() as client, opened_workspaces(ours) as sweeper:
        for installation in (ours, theirs):
            labels = {"runstone.installation": installation, "runstone.workspace.expires": "9999999999"}
            other = await client.containers.create({"Image": image, "Cmd": ["sh"], "Labels": labels})
        try:
            async with working_on(sweeper, assignment()):
                await sweeper.sweep(await sweeper.sweep(set()))
                assert [each["State"] for each in await containers_of(ours)] == ["running"]
            assert len(await containers_of(theirs)) == 1
        finally:
            await other.delete()


async def test_a_network_needs_the_operators_switch(workspaces):
    with pytest.raises(WorkspaceUnavailable, match="network = true"):
        async with working_on(workspaces, assignment(network="grading")):
            pass


@pytest.fixture(scope="module")
async def listener():
    """On an internal network, which leads nowhere else."""
    async with docker() as client:
        network = await client.networks.create({"Name": INSTALLATION, "Internal": True})
        try:
            async with (
                opened_workspaces(network=True, docker_network=INSTALLATION) as online,
                working_on(online, assignment(network="always")) as server,
            ):
                await server.run(f"{LISTEN} until (: </dev/tcp/localhost/8000); do sleep 0.05; done")
                found = await client.containers.container(server.container_name).show()
                yield online, found["NetworkSettings"]["Networks"][INSTALLATION]["IPAddress"]
        finally:
            await network.delete()


@pytest.mark.parametrize(
    ("network", "task", "agent_reaches", "tests_reach"),
    [
        ("none", {}, False, False),
        ("grading", {}, False, True),
        ("grading", {"separate": True, "artifacts": (Artifact("answer"),)}, False, True),
        ("always", {}, True, True),
        ("always", {"offline": True}, False, True),
        ("always", {"tests": {"offline": True}}, True, False),
    ],
)
async def test_each_phase_has_only_the_network_that_it_is_allowed(
    listener, network, task, agent_reaches, tests_reach
):
    online, address = listener
    reaching = f"timeout 5 bash -c ': </dev/tcp/{address}/8000'"
    given = assignment(f"{reaching}; echo $(($? == 0)) >/logs/verifier/reward.txt", network=network, **task)
    async with working_on(online, given) as workspace:
        assert ((await workspace.run(reaching)).exit_code == 0) == agent_reaches
        assert (await workspace.grade()).reward == tests_reach
