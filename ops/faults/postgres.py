"""PostgreSQL in a container, from an image of this machine's own programs, so that no registry is needed."""

import asyncio
import contextlib
import os
import pwd
import re
import secrets
import subprocess
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from runstone.engine.log.binaries import find_binaries
from runstone.engine.log.database import OUTAGES, own_connection

_START = (
    "[ -d /shared/data ] || initdb -D /shared/data --username=runstone --auth=trust --no-sync -E UTF8;"
    " exec postgres -D /shared/data --listen_addresses= --unix_socket_directories=/shared"
)


def output(*command: object, stdin: object = None) -> str:
    ran = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, stdin=stdin)  # type: ignore[call-overload]
    return str(ran.stdout.decode().strip())


@contextlib.contextmanager
def host_image(repository: str = "runstone-faults") -> Iterator[str]:
    installed = find_binaries()
    assert installed.folder, "PostgreSQL must be installed on this machine."
    modules, shared = output(installed.folder / "pg_config", "--pkglibdir", "--sharedir").splitlines()
    programs = ["/bin/sh", installed.folder / "initdb", installed.folder / "postgres"]
    libraries = set(re.findall(r"\s(/\S+) \(", output("ldd", *programs)))
    files = [*programs, *libraries, shared, Path(modules, "plpgsql.so"), Path(modules, "dict_snowball.so")]
    name = f"{repository}:{installed.version}-{secrets.token_hex(8)}"
    tar = ["tar", "--create", "--dereference", "--directory=/", *(str(file)[1:] for file in files)]
    with subprocess.Popen([*tar, "usr/share/zoneinfo/UTC"], stdout=subprocess.PIPE) as archive:
        output("docker", "import", f"--change=ENV PATH={installed.folder}", "-", name, stdin=archive.stdout)
    try:
        yield name
    finally:
        output("docker", "rmi", name)


class Postgres:
    def __init__(self, container: DockerContainer, folder: Path) -> None:
        self.url = f"postgresql://runstone@/postgres?host={folder}"
        self._container = container.get_wrapped_container()

    async def crash(self) -> None:
        """SIGKILL for all its processes. Returns once it has recovered."""
        await asyncio.to_thread(self._container.kill)
        await asyncio.to_thread(self._container.wait)
        await asyncio.to_thread(self._container.start)
        await self.ready()

    async def ready(self) -> None:
        async with asyncio.timeout(120):
            while True:
                with contextlib.suppress(*OUTAGES):
                    async with own_connection(self.url):
                        return
                await asyncio.sleep(0.1)


@contextlib.asynccontextmanager
async def open_postgres(folder: Path) -> AsyncIterator[Postgres]:
    """Reached through a socket in `folder`, since an engine with no bridge maps no ports."""
    uid = os.geteuid() or pwd.getpwnam("nobody").pw_uid
    folder.mkdir()
    os.chown(folder, uid, -1)
    # Its reaper's image would have to be pulled.
    testcontainers_config.ryuk_disabled = True
    with host_image() as image:
        container = DockerContainer(image, command=["/bin/sh", "-c", _START])  # type: ignore[arg-type]
        container.with_kwargs(user=str(uid), network_mode="none")
        container.with_volume_mapping(folder, "/shared", "rw")
        with container.with_volume_mapping("/etc/passwd", "/etc/passwd"):
            postgres = Postgres(container, folder)
            await postgres.ready()
            yield postgres
