import shutil

import pytest

from ops.faults.postgres import host_image, output
from runstone.engine.log import binaries
from runstone.engine.log.database import own_connection
from runstone.engine.log.embedded import embedded_postgres
from runstone.sandbox.backends.docker_discovery import connect


@pytest.fixture
async def image(monkeypatch):
    """This machine's PostgreSQL as an image, so that no registry is needed."""
    client, address = await connect()
    await client.close()
    monkeypatch.setenv("DOCKER_HOST", address)
    with host_image("postgres") as name:
        yield name


async def test_with_no_binaries_a_local_image_serves_the_home(image, tmp_path, monkeypatch):
    (tmp_path / "docker").symlink_to(shutil.which("docker"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(binaries, "USUAL_FOLDERS", ())
    containers = ("docker", "ps", "--all", "--quiet", f"--filter=volume={tmp_path}/home/postgres/data")
    async with embedded_postgres(tmp_path / "home") as url, own_connection(url) as connection:
        assert await connection.fetchval("SHOW data_directory") == "/data"
        assert output(*containers)
    assert not output(*containers)
