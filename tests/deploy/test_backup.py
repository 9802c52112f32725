import shutil

import pytest

from runstone.engine import backup
from runstone.engine.errors import InvalidInput, NotFound, WrongState
from runstone.engine.log.embedded import embedded_postgres
from tests.support.deployment import open_deployment, quiz, run_command


@pytest.fixture(scope="module")
async def made(databases, tmp_path_factory):
    """A backup of a running server, which then went on to sign more events."""
    home, folder = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("backups") / "new/first"
    (home / "runstone.toml").write_text("[worker]\nepisodes = 4\n")
    async with databases.fresh() as url:
        async with open_deployment(home, url) as server:
            owner = await server.user("owner")
            await owner.publish(quiz())
            await owner.run("quiz")
            key = (await owner.get("/api/audit/key"))["key"]
            await server.platform.notary.checkpoint()
            variables = {"RUNSTONE_HOME": str(home), "RUNSTONE_DATABASE_URL": url}
            ran = await run_command("backup", "create", folder, env=variables)
            assert ran.exit_code == 0, ran.stderr
            board = (await owner.command("leaderboard", "quiz", "--csv")).stdout
            await owner.run("quiz", "lab:later")
            await server.platform.notary.checkpoint()
        yield {"home": home, "url": url, "folder": folder, "key": key, "board": board}


async def test_a_restored_backup_verifies_and_gives_the_same_leaderboard(made, tmp_path):
    home, export = tmp_path / "home", tmp_path / "log.jsonl"
    async with embedded_postgres(home) as url:
        ran = await run_command("backup", "restore", made["folder"], env={"RUNSTONE_HOME": str(home)})
        assert ran.exit_code == 0, ran.stderr
        async with open_deployment(home, url) as server:
            command = server.operator.command
            assert "lab:model" in made["board"]
            assert (await command("leaderboard", "quiz", "--csv")).stdout == made["board"]
            assert (await command("audit", "export", "--out", export)).exit_code == 0
            assert (await command("audit", "verify", export, "--key", made["key"])).exit_code == 0
            assert (await (await server.user("other")).run("quiz"))["status"] == "completed"
        await backup.create(home, None, tmp_path / "embedded")
    for name in ("signing-key.pem", "runstone.toml"):
        assert (tmp_path / "embedded" / name).read_bytes() == (made["home"] / name).read_bytes()


async def test_a_host_that_signed_later_events_refuses_to_sign_the_restored_log(made, databases):
    async with databases.fresh(migrated=False) as url:
        await backup.restore(made["home"], url, made["folder"])
        async with open_deployment(made["home"], url, worker=False) as server:
            assert (await server.operator.call("GET", "/api/audit/checkpoint")).code == "LOG_FORKED"


def test_only_its_owner_can_read_a_backup(made):
    assert made["folder"].stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in made["folder"].iterdir()} == {0o600}


async def test_no_backup_or_database_is_overwritten(made, tmp_path):
    with pytest.raises(WrongState, match="already exists"):
        await backup.create(made["home"], made["url"], made["folder"])
    with pytest.raises(WrongState, match="not empty"):
        await backup.restore(tmp_path, made["url"], made["folder"])
    assert not list(tmp_path.iterdir())


async def test_another_logs_key_is_not_overwritten(made, databases, tmp_path):
    backup.keyring.load(tmp_path / "signing-key.pem", "runstone/other")
    async with databases.fresh(migrated=False) as url:
        with pytest.raises(WrongState, match="not the key"):
            await backup.restore(tmp_path, url, made["folder"])


async def test_a_backup_without_the_key_or_a_database_is_refused_and_leaves_nothing(made, tmp_path):
    with pytest.raises(WrongState, match="key that signs"):
        await backup.create(tmp_path, made["url"], tmp_path / "backup")
    with pytest.raises(NotFound, match="no database"):
        await backup.create(tmp_path, None, tmp_path / "backup")
    assert not list(tmp_path.iterdir())


async def test_a_damaged_backup_is_refused(made, tmp_path):
    copy = shutil.copytree(made["folder"], tmp_path / "copy")
    (copy / "database.dump").write_bytes((copy / "database.dump").read_bytes()[:-1])
    with pytest.raises(InvalidInput, match="has changed"):
        await backup.restore(tmp_path / "home", None, copy)
