import re
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from runstone.engine.log import binaries
from runstone.engine.log.database import own_connection
from runstone.engine.log.embedded import embedded_postgres
from runstone.sandbox.docker_discovery import connect


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout.strip()


@pytest.fixture
async def image(monkeypatch):
    """This machine's PostgreSQL as an image, so that no registry is needed."""
    client, address = await connect()
    await client.close()
    monkeypatch.setenv("DOCKER_HOST", address)
    installed = binaries.find_binaries()
    modules, shared = output(installed.folder / "pg_config", "--pkglibdir", "--sharedir").splitlines()
    programs = ["/bin/sh", installed.folder / "initdb", installed.folder / "postgres"]
    libraries = set(re.findall(r"\s(/\S+) \(", output("ldd", *programs)))
    files = [*programs, *libraries, shared, Path(modules, "plpgsql.so"), Path(modules, "dict_snowball.so")]
    name = f"postgres:{installed.version}-{uuid.uuid4().hex}"
    tar = ["tar", "--create", "--dereference", "--directory=/", *(str(file)[1:] for file in files)]
    with subprocess.Popen([*tar, "usr/share/zoneinfo/UTC"], stdout=subprocess.PIPE) as archive:
        output("docker", "import", f"--change=ENV PATH={installed.folder}", "-", name, stdin=archive.stdout)
    yield name
    output("docker", "rmi", name)


async def test_with_no_binaries_a_local_image_serves_the_home(image, tmp_path, monkeypatch):
    (tmp_path / "docker").symlink_to(shutil.which("docker"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(binaries, "USUAL_FOLDERS", ())
    containers = ("docker", "ps", "--all", "--quiet", f"--filter=volume={tmp_path}/home/postgres/data")
    async with embedded_postgres(tmp_path / "home") as url, own_connection(url) as connection:
        assert await connection.fetchval("SHOW data_directory") == "/data"
        assert output(*containers)
    assert not output(*containers)
