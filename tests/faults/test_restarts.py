import asyncio
import contextlib
import errno
import json
import os
import secrets
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from ops.faults.terminals import CASES, LANES, open_terminals
from runstone.engine.log.embedded import embedded_postgres
from runstone.sandbox.backends.docker_discovery import connect
from runstone.sandbox.python import pool
from tests.support.deployment import echo, eventually, open_deployment, program, quiz


async def test_an_episode_rides_out_a_crash_of_the_embedded_database(tmp_path):
    async with open_deployment(tmp_path, None, worker={"lease_seconds": 2}, lab={"concurrency": 1}) as ours:
        api, has_started = ours.operator, asyncio.Event()

        async def answer(model, prompt):
            await has_started.wait()
            if len(ours.model.asked) == 3:
                postmaster = psutil.Process(
                    int((tmp_path / "postgres/data/postmaster.pid").read_text().split()[0])
                )
                for process in (postmaster, *postmaster.children()):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()
            return prompt[-1]

        ours.model.answer = answer
        await api.publish(quiz(public=5))
        episode = await api.start("quiz")
        has_started.set()
        await eventually(lambda: len(ours.model.asked) >= 6)

        assert (await once_answered(api, "GET", f"/api/episodes/{episode['id']}", wait=30))["score"] == 100
        assert len(ours.model.asked) == 6
        await once_answered(api, "POST", "/api/episodes", {"challenge": "quiz", "model": "lab:model"})
        await eventually(lambda: len(ours.model.asked) == 12)


async def once_answered(api, *request, **query):
    async def answered():
        reply = await api.call(*request, **query)
        assert reply.status in (200, 201, 503), reply.text
        return reply.status != 503 and reply.json

    return await eventually(answered)


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=128m,mode=700", "runstone-test", folder]
        if subprocess.run(mount, check=False).returncode:
            assert not os.environ.get("CI"), "Mounting a small disk needs root."
            pytest.skip("Mounting a small disk needs root.")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


async def test_a_full_disk_is_refused_clearly_and_work_goes_on_once_there_is_room(small_disk, tmp_path):
    async with (
        embedded_postgres(small_disk) as url,
        open_deployment(tmp_path, url, worker={"lease_seconds": 2}) as ours,
    ):
        api, full = ours.operator, asyncio.Event()

        async def answer(model, prompt):
            await full.wait()
            return prompt.split()[-1]

        ours.model.answer = answer
        await api.publish(quiz(public=300))
        episode = await api.start("quiz")
        await eventually(lambda: ours.model.asked)
        with (small_disk / "ballast").open("wb", buffering=0) as ballast:
            ballast.write(bytes(128 * 2**20))
            with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                ballast.write(bytes(4096))
        full.set()

        large = quiz("large", public=2_000)
        refused = await api.call("POST", "/api/challenges", large)
        assert (refused.status, refused.code) == (503, "STORAGE_FULL")
        await eventually(lambda: ours.platform.log.outages.current)
        (small_disk / "ballast").unlink()

        assert (await api.wait(episode))["score"] == 100
        assert len(ours.model.asked) == 301
        assert (await api.publish(large))["version"] == 1


async def test_a_command_on_a_full_disk_says_so_once_and_buys_nothing_twice(small_disk):
    async with open_terminals(small_disk / "home", 1) as (terminal,):
        command = await terminal.begin("episode", "start", "count", "--model", "openai:m")
        await terminal.is_halfway.wait()
        # Long enough that the answers need new pages.
        terminal.padding = secrets.token_hex(20_000) + "\n"
        with contextlib.suppress(OSError):
            (small_disk / "ballast").write_bytes(bytes(128 * 2**20))
        terminal.may_finish.set()

        said = await command.stderr.readline()
        bought = len(terminal.asked)
        (small_disk / "ballast").unlink()
        stdout, said_later = await command.communicate()

    assert (b"disk is full" in said, said_later) == (True, b"")
    assert (bought, len(terminal.asked), json.loads(stdout)["status"]) == (2 * LANES, CASES, "completed")


class Relay:
    """Stands before the Docker engine. While it is down, the engine is gone as far as a worker can tell."""

    def __init__(self, path, engine):
        self._path, self._engine, self._writers = path, engine, []

    async def up(self):
        self._server = await asyncio.start_unix_server(self._serve, self._path)

    def down(self):
        self._server.close()
        for writer in self._writers:
            writer.close()

    async def _serve(self, from_client, to_client):
        from_engine, to_engine = await asyncio.open_unix_connection(self._engine)
        self._writers += [to_client, to_engine]
        await asyncio.gather(self._copy(from_client, to_engine), self._copy(from_engine, to_client))

    async def _copy(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)


async def test_an_episode_waits_out_an_absent_docker_engine(database_url, tmp_path, monkeypatch):
    client, address = await connect()
    await client.close()
    monkeypatch.setattr(pool, "_RETRY_PAUSES", (0,))
    with tempfile.TemporaryDirectory() as folder:
        relay = Relay(f"{folder}/docker.sock", address.removeprefix("unix://"))
        await relay.up()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/docker.sock")
        async with open_deployment(tmp_path, database_url, sandbox={"backend": "docker"}) as ours:
            api = ours.operator
            ours.model.answer = lambda *_: program("import time\ntime.sleep(0.3)\nprint(input())")
            await api.publish(echo(public=7))
            episode = await api.start("echo")
            await eventually(lambda: api.events(episode, type="judged"))

            relay.down()
            await eventually(lambda: api.events(episode, type="attempt_released"))
            await relay.up()

            assert (await api.wait(episode))["score"] == 100
            assert len(ours.model.asked) == 1
        relay.down()
