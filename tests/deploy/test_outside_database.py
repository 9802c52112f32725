"""A database as hosts offer it: behind TLS and a password, and behind PgBouncer."""

import subprocess

import pytest

from runstone.engine import backup
from runstone.engine.errors import InvalidInput
from runstone.engine.log.binaries import find_binaries
from runstone.engine.log.database import explaining_failures, own_connection
from tests.deploy.parts import ACCOUNT, folder_with_certificate, free_port, listening
from tests.support.deployment import eventually, open_deployment, quiz

ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"


@pytest.fixture(scope="module")
async def hosted():
    """Yields its folder and port. It takes nothing but TLS and SCRAM."""
    programs, port = find_binaries().folder, free_port()
    with folder_with_certificate() as folder:
        (folder / "password").write_text("p@ss/word")
        initdb = [programs / "initdb", "-D", folder / "data", "-U", "u", "-E", "UTF8", "--no-sync"]
        initdb += ["--auth=scram-sha-256", f"--pwfile={folder}/password", "--locale=C"]
        subprocess.run(initdb, user=ACCOUNT, cwd="/", check=True, stdout=subprocess.DEVNULL)
        (folder / "data/pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
        settings = [
            f"--port={port}",
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
            "--fsync=off",
        ]
        settings += [
            "--ssl=on",
            f"--ssl_cert_file={folder}/certificate.pem",
            f"--ssl_key_file={folder}/key.pem",
        ]
        async with listening(port, programs / "postgres", "-D", folder / "data", *settings):
            await eventually(lambda: "ready" in (folder / "data/postmaster.pid").read_text())
            yield folder, port


def url_of(port, query, host="localhost"):
    return f"postgres://u:p%40ss%2Fword@{host}:{port}/postgres?{query}"


async def ask(url, query):
    with explaining_failures():
        async with own_connection(url) as connection:
            return await connection.fetchval(query)


@pytest.mark.parametrize(
    "query", ["sslmode=verify-full", "sslrootcert=system", "sslmode=require&channel_binding=require"]
)
async def test_a_certificate_must_be_one_that_the_machine_trusts_for_that_name(hosted, monkeypatch, query):
    folder, port = hosted
    with pytest.raises(InvalidInput, match="sslrootcert=FILE"):
        await ask(url_of(port, query), ENCRYPTED)
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "certificate.pem"))
    assert await ask(url_of(port, query), ENCRYPTED)
    with pytest.raises(InvalidInput, match="mismatch"):
        await ask(url_of(port, query, "127.0.0.1"), ENCRYPTED)


async def test_other_parameters_are_settings_of_the_session_and_a_misspelt_one_is_named(hosted):
    _, port = hosted
    assert (
        await ask(url_of(port, "work_mem=7MB", f"127.0.0.1:{free_port()},localhost"), "SHOW work_mem")
        == "7MB"
    )
    with pytest.raises(InvalidInput, match="sslmdoe"):
        await ask(url_of(port, "sslmdoe=require"), ENCRYPTED)


async def test_episodes_run_and_are_backed_up_through_tls_and_pgbouncer(hosted, tmp_path):
    (folder, port), pooled = hosted, free_port()
    (folder / "users").write_text('"u" "p@ss/word"\n')
    (folder / "pgbouncer.ini").write_text(f"""
[databases]
* = host=127.0.0.1 port={port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {pooled}
unix_socket_dir =
pool_mode = session
auth_type = scram-sha-256
auth_file = {folder}/users
server_tls_sslmode = require
client_tls_sslmode = require
client_tls_cert_file = {folder}/certificate.pem
client_tls_key_file = {folder}/key.pem
""")
    query = (
        f"sslmode=verify-full&sslrootcert={folder}/certificate.pem&channel_binding=require&connect_timeout=9"
    )
    url = url_of(pooled, query)
    async with (
        listening(pooled, "pgbouncer", "--quiet", folder / "pgbouncer.ini"),
        open_deployment(tmp_path, url) as server,
    ):
        await server.operator.publish(quiz())

        assert (await server.operator.run("quiz"))["score"] == 100
        assert await server.platform.pool.fetchval("SHOW idle_in_transaction_session_timeout") == "10s"
        assert "database.dump" in (await backup.create(tmp_path, url, tmp_path / "backup")).files
