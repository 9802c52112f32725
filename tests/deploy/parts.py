"""Real servers that stand between Runstone and its users or its database."""

import asyncio
import contextlib
import datetime
import os
import pwd
import shutil
import signal
import socket
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.deployment import eventually

# PostgreSQL and PgBouncer refuse to run as root.
ACCOUNT = os.geteuid() or pwd.getpwnam("nobody").pw_uid


@contextlib.contextmanager
def folder_with_certificate():
    """Holds `certificate.pem`, which is its own authority and names localhost, and `key.pem`."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    with tempfile.TemporaryDirectory() as made:
        folder = Path(made)
        (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))
        (folder / "key.pem").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
        (folder / "key.pem").chmod(0o600)
        for path in (folder, *folder.iterdir()):
            os.chown(path, ACCOUNT, -1)
        yield folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.asynccontextmanager
async def listening(port, program, *arguments):
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    assert found, f"{program} is not installed. `ops/setup.sh test` installs it."
    process = await asyncio.create_subprocess_exec(found, *arguments, user=ACCOUNT, cwd="/")

    def accepts():
        assert process.returncode is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        await eventually(accepts)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.send_signal(signal.SIGQUIT)
        await process.wait()
