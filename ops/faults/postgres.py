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
    "[ -d /disk/data ] || initdb -D /disk/data --username=runstone --auth=trust --no-sync -E UTF8;"
    " exec postgres -D /disk/data --listen_addresses= --unix_socket_directories=/shared --max_wal_size=96MB"
)
DISK_SIZE = "400m"
# The image has a shell and no other tool.
_FILL = 'text=$(printf %1000000s); while printf %s "$text"; do :; done > /disk/ballast'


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
    def __init__(self, container: DockerContainer, keeper: DockerContainer, folder: Path) -> None:
        self.url = f"postgresql://runstone@/postgres?host={folder}"
        self._container, self._keeper = container.get_wrapped_container(), keeper.get_wrapped_container()

    async def fill_disk(self, seconds: float) -> None:
        """Returns once there is room again. PostgreSQL may have stopped meanwhile, for want of a log."""
        await asyncio.to_thread(self._keeper.exec_run, ["/bin/sh", "-c", _FILL])
        await asyncio.sleep(seconds)
        await asyncio.to_thread(self._keeper.exec_run, ["/bin/sh", "-c", ": > /disk/ballast"])
        await self.ready()

    async def crash(self) -> None:
        """SIGKILL for all its processes. Returns once it has recovered."""
        await asyncio.to_thread(self._container.kill)
        await asyncio.to_thread(self._container.wait)
        await self.ready()

    async def ready(self) -> None:
        async with asyncio.timeout(120):
            while True:
                await asyncio.to_thread(self._container.start)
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
    with host_image() as image, _small_disk(uid) as disk:

        def container(command: str) -> DockerContainer:
            made = DockerContainer(image, command=["/bin/sh", "-c", command])  # type: ignore[arg-type]
            made.with_kwargs(user=str(uid), network_mode="none", stdin_open=True)
            made.with_volume_mapping(folder, "/shared", "rw").with_volume_mapping(disk, "/disk", "rw")
            return made.with_volume_mapping("/etc/passwd", "/etc/passwd")

        # The disk is in memory, and keeps its files only while some container has it.
        with container("read _") as keeper, container(_START) as server:
            postgres = Postgres(server, keeper, folder)
            await postgres.ready()
            yield postgres


@contextlib.contextmanager
def _small_disk(uid: int) -> Iterator[str]:
    options = ("--opt=type=tmpfs", "--opt=device=tmpfs", f"--opt=o=size={DISK_SIZE},uid={uid}")
    name = output("docker", "volume", "create", *options, f"runstone-faults-{secrets.token_hex(8)}")
    try:
        yield name
    finally:
        output("docker", "volume", "rm", name)
