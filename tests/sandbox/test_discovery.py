"""Choosing a backend, and reaching an engine that is remote or restarts."""

import asyncio
import os
import ssl
import subprocess
from contextlib import suppress

import pytest

from runstone.sandbox.backends import bubblewrap, docker_discovery
from runstone.sandbox.images.host import host_image
from runstone.sandbox.python import pool
from runstone.sandbox.python.pool import open_sandbox
from runstone.sandbox.python.profile import SandboxFailure, SandboxUnavailable
from runstone.sandbox.settings import SandboxSettings
from tests.sandbox.support import containers, eventually, new_installation, output_of, program


class TlsProxy:
    """An engine's TLS port, with client certificates, in front of its socket."""

    def __init__(self, socket_path, folder):
        self.socket_path, self.port, self.writers = socket_path, 0, []
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
        self.tls.verify_mode = ssl.CERT_REQUIRED
        self.tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")

    async def start(self):
        self.server = await asyncio.start_server(self.serve, "127.0.0.1", self.port, ssl=self.tls)
        self.port = self.server.sockets[0].getsockname()[1]

    def stop(self):
        self.server.close()
        for writer in self.writers:
            writer.transport.abort()

    async def serve(self, reader, writer):
        engine_reader, engine_writer = await asyncio.open_unix_connection(self.socket_path)
        self.writers += [writer, engine_writer]
        await asyncio.gather(self.copy(reader, engine_writer), self.copy(engine_reader, writer))

    async def copy(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()


def make_certificate(folder):
    folder.mkdir()
    request = "openssl req -x509 -newkey ed25519 -nodes -days 1 -keyout key.pem -out cert.pem -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names], cwd=folder, check=True, capture_output=True)
    (folder / "ca.pem").write_bytes((folder / "cert.pem").read_bytes())
    return folder


@pytest.fixture
async def proxy(engine, tmp_path, monkeypatch):
    proxy = TlsProxy(engine.connector.path, make_certificate(tmp_path / "trusted"))
    await proxy.start()
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{proxy.port}")
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "true")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path / "trusted"))
    yield proxy
    proxy.stop()


@pytest.fixture
def no_engine(monkeypatch):
    async def nothing_found(address):
        raise docker_discovery.NoEngine

    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setattr(docker_discovery, "_reach", nothing_found)


async def refusal(**settings):
    with pytest.raises(SandboxUnavailable) as caught:
        async with open_sandbox(SandboxSettings(**settings), new_installation()):
            pass
    return str(caught.value)


async def test_a_remote_engine_runs_programs_over_tls_and_again_after_an_outage(engine, proxy, monkeypatch):
    monkeypatch.setattr(pool, "_RETRY_PAUSES", (0,))
    installation = new_installation()
    async with (
        open_sandbox(SandboxSettings(slots=1), installation) as sandbox,
        sandbox.session("e") as session,
    ):
        assert f"127.0.0.1:{proxy.port}" in sandbox.description
        assert await output_of(session, "print(input())", b"x" * 190_000) == "x" * 190_000
        proxy.stop()
        assert not await sandbox.healthy()
        with pytest.raises(SandboxFailure, match="Cannot connect"):
            await session.run(program("pass"))
        await proxy.start()
        await eventually(sandbox.healthy)
        assert await output_of(session, "print(7)") == "7"
    assert not await containers(engine, installation)


async def test_an_engine_with_another_certificate_is_refused(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CERT_PATH", str(make_certificate(tmp_path / "other")))
    assert "CERTIFICATE_VERIFY_FAILED" in await refusal()


async def test_missing_certificates_are_named(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
    assert "ca.pem" in await refusal()


async def test_a_named_engine_that_is_down_is_not_replaced_by_another(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    assert "absent.sock does not answer" in await refusal()


async def test_with_no_engine_bubblewrap_is_used_on_the_same_image(no_engine):
    async with open_sandbox(SandboxSettings(slots=1), new_installation()) as sandbox:
        assert (sandbox.runtime.backend, sandbox.runtime.image_digest) == ("bubblewrap", host_image().digest)


async def test_with_no_engine_the_docker_backend_is_refused(no_engine):
    assert "No Docker engine" in await refusal(backend="docker")


async def test_with_neither_backend_nothing_runs(no_engine, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    message = await refusal()
    assert "No Docker engine" in message
    assert "apt install bubblewrap" in message


async def test_docker_s_options_are_not_silently_dropped_under_bubblewrap(no_engine):
    assert "need Docker" in await refusal(oci_runtime="runsc")


async def test_a_sandbox_that_is_switched_off_says_so():
    assert "switched off" in await refusal(enabled=False)


async def test_a_bubblewrap_that_apparmor_stops_is_explained(tmp_path, monkeypatch):
    (tmp_path / "rule").write_text("1\n")
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(bubblewrap, "_APPARMOR_RULE", tmp_path / "rule")
    with pytest.raises(SandboxUnavailable, match=r"Permission denied.* AppArmor restricts user namespaces"):
        async with open_sandbox(SandboxSettings(backend="bubblewrap"), "test"):
            pass
