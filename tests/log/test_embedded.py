import asyncio
import contextlib
import os
import shutil
import stat
import sys
from subprocess import PIPE

import psutil
import pytest

from runstone.engine.errors import Unavailable
from runstone.engine.log import binaries
from runstone.engine.log.database import CONNECTION_ERRORS, own_connection
from runstone.engine.log.embedded import embedded_postgres
from tests.support.deployment import eventually
from tests.support.processes import is_alive

USER = """
import asyncio, pathlib, sys
from runstone.engine.log.embedded import embedded_postgres

async def main():
    async with embedded_postgres(pathlib.Path(sys.argv[1])) as url:
        print(url, flush=True)
        await asyncio.to_thread(sys.stdin.read)

asyncio.run(main())
"""


@pytest.fixture(scope="module")
async def home(tmp_path_factory):
    """Too long for a socket, oddly named, and under a folder that no one else may enter."""
    private = tmp_path_factory.mktemp("private")
    private.chmod(0o700)
    home = private / "my evals, 100% é's" / ("deep" * 30)
    (home / "postgres" / "unfinished" / "left by an interrupted first start").mkdir(mode=0o700, parents=True)
    async with embedded_postgres(home) as url:
        await query(url, "CREATE TABLE kept AS SELECT 7 AS value")
    return home


async def query(url, statement):
    async with own_connection(url) as connection:
        return await connection.fetchval(statement)


def pid_file(home):
    return home / "postgres" / "data" / "postmaster.pid"


def postmaster(home):
    return psutil.Process(int(pid_file(home).read_text().split()[0]))


async def start_user(home):
    return await asyncio.create_subprocess_exec(sys.executable, "-c", USER, home, stdin=PIPE, stdout=PIPE)


async def test_the_cluster_is_private_durable_and_kept_between_runs(home):
    async with embedded_postgres(home) as url:
        assert await query(url, "SELECT value FROM kept") == 7
        assert [await query(url, f"SHOW {name}") for name in ("fsync", "listen_addresses")] == ["on", ""]
        assert postmaster(home).uids().effective != 0
    assert {stat.S_IMODE(path.stat().st_mode) for path in (home.parents[1], pid_file(home).parent)} == {0o700}


async def test_processes_share_one_server_and_the_last_one_out_stops_it(home):
    first, second = await start_user(home), await start_user(home)
    (url,) = {(await user.stdout.readline()).decode().strip() for user in (first, second)}
    server = postmaster(home)
    await first.communicate(b"")
    assert await query(url, "SELECT value FROM kept") == 7
    assert postmaster(home) == server
    await second.communicate(b"")
    assert (first.returncode, second.returncode, pid_file(home).exists()) == (0, 0, False)


async def test_the_server_outlives_a_killed_user_only_while_another_needs_it(home):
    first, second = await start_user(home), await start_user(home)
    (url,) = {(await user.stdout.readline()).decode().strip() for user in (first, second)}
    server, guards = postmaster(home), psutil.Process(first.pid).children()
    first.kill()
    await eventually(lambda: not any(is_alive(each) for each in guards if each != server))
    assert (await query(url, "SELECT value FROM kept"), postmaster(home)) == (7, server)
    second.kill()
    await eventually(lambda: not is_alive(server))


async def test_a_killed_server_comes_back_with_its_last_commit(home):
    async with embedded_postgres(home) as url, own_connection(url) as connection:
        await connection.execute("CREATE TABLE last_commit AS SELECT 8 AS value")
        server, value = postmaster(home), None
        server.kill()
        while value is None:
            await asyncio.sleep(0.1)
            with contextlib.suppress(*CONNECTION_ERRORS):
                value = await query(url, "SELECT value FROM last_commit")
        assert value == 8
        assert postmaster(home) != server


async def test_a_copy_of_a_home_works_beside_the_original(home, tmp_path):
    shutil.copytree(home, tmp_path / "copy")
    async with embedded_postgres(home) as original, embedded_postgres(tmp_path / "copy") as copy:
        await query(copy, "UPDATE kept SET value = 9")
        assert [await query(url, "SELECT value FROM kept") for url in (original, copy)] == [7, 9]


async def test_a_process_id_left_from_before_a_reboot_is_not_believed(home):
    pid_file(home).write_text(f"{os.getpid()}\n" + "\n" * 6 + "ready\n")
    async with embedded_postgres(home) as url:
        assert await query(url, "SELECT value FROM kept") == 7


async def test_a_server_that_cannot_start_is_refused_in_its_own_words(home):
    settings = pid_file(home).with_name("postgresql.auto.conf")
    settings.write_text("shared_buffers = plenty\n")
    try:
        with pytest.raises(Unavailable, match="shared_buffers"):
            async with embedded_postgres(home):
                pass
    finally:
        settings.write_text("")


async def test_a_cluster_whose_version_is_gone_is_left_alone(tmp_path):
    pid_file(tmp_path).parent.mkdir(parents=True)
    pid_file(tmp_path).with_name("PG_VERSION").write_text("99\n")
    with pytest.raises(Unavailable, match=r"made by PostgreSQL 99.*runstone database upgrade"):
        async with embedded_postgres(tmp_path):
            pass
    assert [path.name for path in pid_file(tmp_path).parent.iterdir()] == ["PG_VERSION"]


async def test_with_no_postgres_the_refusal_gives_the_command_that_installs_it(tmp_path, monkeypatch):
    (tmp_path / "dnf").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(binaries, "USUAL_FOLDERS", ())
    with pytest.raises(Unavailable, match="`sudo dnf install postgresql-server`"):
        async with embedded_postgres(tmp_path):
            pass
