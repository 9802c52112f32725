"""The Docker engine, as workspaces call it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiodocker import Docker, DockerError
from aiohttp import ClientResponse

from runstone.sandbox.backends.docker import INSTALLATION_LABEL
from runstone.sandbox.backends.docker_discovery import ENGINE_ERRORS
from runstone.sandbox.workspace.archives import TooMuch
from runstone.sandbox.workspace.results import WorkspaceLost
from runstone.sandbox.workspace.settings import WorkspaceSettings

CALL_SECONDS = 120
# When a workspace's container has outlived any trial, in seconds since 1970.
EXPIRY_LABEL = "runstone.workspace.expires"


@asynccontextmanager
async def or_lost(seconds: float | None = CALL_SECONDS) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except ENGINE_ERRORS as error:
        raise WorkspaceLost(f"The Docker engine failed: {str(error) or 'it did not answer'}") from error


async def body_of(response: ClientResponse, limit: int) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise TooMuch
    return bytes(body)


class Engine:
    def __init__(
        self, client: Docker, info: Mapping[str, Any], settings: WorkspaceSettings, installation: str
    ) -> None:
        self.client, self.settings = client, settings
        self.labels = {INSTALLATION_LABEL: installation}
        # Engines on one host, and on clones of one machine, can have one ID.
        self.id = " ".join(str(info.get(name)) for name in ("ID", "Name", "DockerRootDir"))
        self.cpus: int = info["NCPU"]
        self.memory_mb: int = info["MemTotal"] // 2**20
        self.caps_cpus = bool(info.get("CpuCfsQuota"))
        self.has_overlay = str(info.get("Driver")).startswith("overlay")

    @asynccontextmanager
    async def request(self, method: str, path: str, **options: Any) -> AsyncIterator[ClientResponse]:
        """For what the client's own methods would read without a bound, or cannot ask."""
        async with self.client._query(path, method, timeout=None, **options) as response, response:
            yield response

    async def remove(self, name: str) -> None:
        """A failure means that it is gone, or that the engine is down and a sweep will find it."""
        with suppress(*ENGINE_ERRORS):
            async with asyncio.timeout(CALL_SECONDS):
                container = self.client.containers.container(name)
                try:
                    await container.delete(force=True, v=True)
                except DockerError as error:
                    if error.status != 409:
                        raise
                    await container.wait(condition="removed")
