"""Finding a Docker engine that answers."""

import asyncio
import os
import ssl
from pathlib import Path

import aiohttp
from aiodocker import Docker, DockerError

from runstone.sandbox.python.profile import SandboxUnavailable

ENGINE_ERRORS = (DockerError, aiohttp.ClientError, OSError)
_ANSWER_SECONDS = 15


class NoEngine(SandboxUnavailable):
    """No engine was named in the environment, and none was found."""


def _usual_sockets() -> list[Path]:
    rootless = Path(os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}"), "docker.sock")
    desktop = Path("~/.docker/run/docker.sock").expanduser()
    return [Path("/var/run/docker.sock"), rootless, desktop, Path("/run/runstone/docker.sock")]


async def connect() -> tuple[Docker, str]:
    """A client, and the address of its engine."""
    if named := os.environ.get("DOCKER_HOST"):
        return await _reach(named)
    problems = []
    # With no address, the client takes the current Docker context, or else the first socket that it knows.
    for address in (None, *(f"unix://{path}" for path in _usual_sockets() if os.path.exists(path))):  # noqa: PTH110
        try:
            return await _reach(address)
        except NoEngine:
            pass
        except SandboxUnavailable as problem:
            problems.append(str(problem))
    raise NoEngine(
        " ".join(dict.fromkeys(problems)) or "No Docker engine was found. Start one, or set DOCKER_HOST."
    )


async def engine_version(client: Docker) -> str:
    async with asyncio.timeout(_ANSWER_SECONDS):
        return str((await client.version())["Version"])


def _client(address: str | None) -> Docker:
    if not (address and address.startswith("tcp://") and os.environ.get("DOCKER_TLS_VERIFY")):
        return Docker(address)
    # As the docker command reads these. The client alone would take only the value 1, and no default folder.
    folder = Path(os.environ.get("DOCKER_CERT_PATH") or "~/.docker").expanduser()
    tls = ssl.create_default_context(cafile=folder / "ca.pem")
    tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return Docker(address.replace("tcp", "https", 1), ssl_context=tls)


async def _reach(address: str | None) -> tuple[Docker, str]:
    try:
        client = _client(address)
    except AssertionError:
        # How the client says that it has found no address.
        raise NoEngine from None
    except (ValueError, ImportError, *ENGINE_ERRORS) as error:
        raise SandboxUnavailable(
            f"The settings for Docker at {address or 'the current context'} cannot be used: {error}. "
            "Check DOCKER_HOST, and that DOCKER_CERT_PATH holds ca.pem, cert.pem and key.pem."
        ) from error
    # Each container holds a connection, and at the default limit of 100 even a removal would hang.
    client.connector._limit = 0
    address = address or client._connection_info
    try:
        await engine_version(client)
    except BaseException as error:
        await client.close()
        if not isinstance(error, ENGINE_ERRORS):
            raise
        raise SandboxUnavailable(
            f"The Docker engine at {address} does not answer ({str(error) or 'timed out'}). "
            "Start it, and check that this user may use it."
        ) from error
    return client, address
