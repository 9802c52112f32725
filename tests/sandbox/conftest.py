import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from runstone.sandbox.backends import bubblewrap
from runstone.sandbox.backends.docker_discovery import connect
from runstone.sandbox.images.host import HostImage, host_image
from runstone.sandbox.python.pool import open_sandbox
from runstone.sandbox.settings import SandboxSettings
from tests.sandbox.support import new_installation


@contextmanager
def bubblewrap_started_by_nobody():
    """Root's folders may be closed to other users, so the image is copied to one that is not."""
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder, image = Path(name), host_image()
        folder.chmod(0o755)
        subprocess.run(["cp", "-a", image.root, folder / "root"], check=True)
        drop = f"{shutil.which('setpriv')} --reuid 65534 --regid 65534 --clear-groups"
        (folder / "bwrap").write_text(f'#!/bin/sh\nexec {drop} {shutil.which("bwrap")} "$@"\n')
        (folder / "bwrap").chmod(0o755)
        patch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        patch.setattr(os, "geteuid", lambda: 65534)
        patch.setattr(bubblewrap, "host_image", lambda: HostImage(folder / "root", image.digest))
        yield patch


@pytest.fixture(scope="module", params=["docker", "bubblewrap", "bubblewrap-without-root"])
async def sandbox(request):
    backend = request.param.partition("-")[0]
    settings = SandboxSettings(
        backend=backend, slots=2, memory_mb=256, processes=32, disk_mb=8, idle_seconds=60
    )
    if backend == "docker":
        # To try another runtime, such as runsc, on the engine that DOCKER_HOST names.
        settings = replace(settings, oci_runtime=os.environ.get("TEST_OCI_RUNTIME"))
    with ExitStack() as stack:
        patch = pytest.MonkeyPatch()
        if request.param != backend and os.geteuid() == 0:
            patch = stack.enter_context(bubblewrap_started_by_nobody())
        async with open_sandbox(settings, installation=new_installation()) as opened:
            patch.undo()
            yield opened


@pytest.fixture(scope="module")
async def session(sandbox):
    async with sandbox.session("shared") as opened:
        yield opened


@pytest.fixture(scope="module")
async def engine():
    client, _ = await connect()
    async with client:
        yield client
