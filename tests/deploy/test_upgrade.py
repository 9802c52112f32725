"""From one real major version of PostgreSQL to another."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import pytest

from ops.faults.terminals import working_in
from runstone.engine import backup
from runstone.engine.errors import Unavailable, WrongState
from runstone.engine.log import binaries, dumps, upgrading
from runstone.engine.log.database import own_connection
from runstone.engine.log.embedded import embedded_postgres, embedded_version
from tests.support.deployment import eventually, open_deployment, quiz, run_command

# Where ops/setup.sh installs a second version.
SECOND = f"{'/opt' if os.geteuid() == 0 else Path.home() / '.cache'}/runstone-tests/postgresql/bin"


def offer(patch, *versions):
    patch.setattr(binaries, "USUAL_FOLDERS", [str(each.folder).lstrip("/") for each in versions])
    patch.setenv("PATH", "/nowhere")


@pytest.fixture(scope="module")
def versions():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", SECOND, prepend=os.pathsep)
        found = sorted(binaries.installed_binaries(), key=lambda each: each.version)
    assert found[0].version < found[-1].version, "`ops/setup.sh test` installs a second PostgreSQL."
    return found[0], found[-1]


@pytest.fixture(scope="module")
async def used(versions, tmp_path_factory):
    """A home on the older version, and its one episode."""
    home = tmp_path_factory.mktemp("used")
    with pytest.MonkeyPatch.context() as patch:
        offer(patch, versions[0])
        async with open_deployment(home, None) as server:
            await server.operator.publish(quiz())
            return home, await server.operator.run("quiz"), await server.operator.get("/api/audit/key")


@pytest.fixture
def home(used, versions, tmp_path, monkeypatch):
    offer(monkeypatch, *versions)
    return shutil.copytree(used[0], tmp_path / "home")


async def assert_whole(home, used):
    _, episode, key = used
    async with open_deployment(home, None) as server:
        assert await server.operator.get(f"/api/episodes/{episode['id']}") == episode
        assert await server.operator.get("/api/audit/key") == key
        assert (await server.operator.run("quiz"))["score"] == 100
        await server.platform.notary.checkpoint()


async def test_an_upgrade_that_is_killed_loses_nothing_and_the_next_one_finishes(home, used, versions):
    old, new = versions
    env = {"RUNSTONE_HOME": str(home), "PATH": f"{old.folder}:{new.folder}"}
    killed = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "runstone.cli", "database", "upgrade", env=env
    )
    await eventually((home / "postgres/upgrading/database.dump").exists)
    killed.kill()
    await eventually(lambda: not working_in(home))
    assert embedded_version(home) == old.version

    ran = await run_command("database", "upgrade", "--json", env=env)

    assert ran.exit_code == 0, ran.stderr
    assert (ran.json["from"], ran.json["to"], embedded_version(home)) == (
        old.version,
        new.version,
        new.version,
    )
    assert Path(ran.json["kept"], "PG_VERSION").read_text().strip() == str(old.version)
    await assert_whole(home, used)
    assert (await upgrading.upgrade(home)).kept is None

    # As a crash between the last two renames leaves it.
    (home / "postgres/data").rename(home / "postgres/upgraded")
    await assert_whole(home, used)


async def test_a_copy_that_differs_never_takes_the_old_one_s_place(home, used, versions, monkeypatch):
    load = dumps.load

    async def load_badly(url, *arguments):
        await load(url, *arguments)
        async with own_connection(url) as connection:
            await connection.execute("UPDATE installation SET id = 'other'")

    monkeypatch.setattr(dumps, "load", load_badly)
    with pytest.raises(Unavailable, match="differs in installation"):
        await upgrading.upgrade(home)
    assert embedded_version(home) == versions[0].version


async def test_an_upgrade_waits_for_no_one_and_needs_the_old_version(home, versions, monkeypatch):
    async with embedded_postgres(home):
        with pytest.raises(WrongState, match="Stop them first"):
            await upgrading.upgrade(home)
    offer(monkeypatch, versions[1])
    with pytest.raises(Unavailable, match=f"postgresql-{versions[0].version}"):
        await upgrading.upgrade(home)


async def test_a_backup_takes_the_client_of_the_server_s_version(versions, tmp_path, monkeypatch):
    old, new = versions
    offer(monkeypatch, old, new)
    async with open_deployment(tmp_path, None) as server:
        assert (await backup.create(tmp_path, server.platform.url, tmp_path / "made")).files
        offer(monkeypatch, old)
        with pytest.raises(Unavailable, match=f"postgresql-client-{new.version}"):
            await backup.create(tmp_path, server.platform.url, tmp_path / "refused")
