"""Installing the peers and running their scripts, which are the `with_*.py` files of this folder.

Those run in `.venv-peers` and print their result last. To move the pins on, run in this folder:
uv pip compile requirements.in --universal --python-version 3.11 --no-header --no-annotate \\
    -o requirements.lock
and the same for litellm.in, and with Python 3.12 for harbor.in.
"""

import asyncio
import contextlib
import os
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from ops.bench.commands import Failed, Ran, run
from runstone.sandbox.backends import docker_discovery
from runstone.sandbox.images.host import host_image

INSPECT = "with_inspect.py"
COMPOSE = "docker-compose=5.5.1"

_HERE = Path(__file__).parent
_VENV = _HERE.parents[2] / ".venv-peers"
_LOCK = _HERE / "requirements.lock"
_HARBOR_LOCK = _HERE / "harbor.lock"
_NAMES = ("inspect-ai", "harbor", "lm-eval", "human-eval", "eventsourcing")
# Inspect's Docker sandbox runs these in the container. They need only the C library, which the image has.
_TOOLS = ("/bin/sh", "/usr/bin/tail", "/usr/bin/timeout")


def versions() -> list[str]:
    pins = (line.partition("==") for lock in (_LOCK, _HARBOR_LOCK) for line in lock.read_text().splitlines())
    return [f"{name} {version}" for name, _, version in pins if name in _NAMES]


@cache
def python() -> Path:
    return _installed(_VENV, _LOCK)


def litellm() -> Path:
    """Its proxy pins libraries that the other peers also use, so it has an environment to itself."""
    return _installed(_VENV.with_name(".venv-peers-litellm"), _HERE / "litellm.lock").with_name("litellm")


@cache
def harbor_python() -> Path:
    """Harbor needs Python 3.12."""
    base: str | Path
    try:
        base = run("python3.12", "-c", "import sys; print(sys.executable)").stdout.strip()
    except Failed:
        base = _from_conda_forge(_VENV.with_name(".venv-peers-python3.12"), "python=3.12", "python3.12")
    return _installed(_VENV.with_name(".venv-peers-harbor"), _HARBOR_LOCK, base)


def _from_conda_forge(prefix: Path, package: str, program: str) -> Path:
    if not (installed := prefix / "bin" / program).exists():
        if not shutil.which("micromamba"):
            raise Failed(f"A peer needs {program}. Install it, or micromamba, which will fetch it.")
        run(
            "micromamba", "create", "--yes", "-p", prefix, "--override-channels", "-c", "conda-forge", package
        )
    return installed


def _installed(venv: Path, lock: Path, base: str | Path = sys.executable) -> Path:
    uv, interpreter = Path(sys.executable).with_name("uv"), venv / "bin/python"
    if not interpreter.exists():
        print(f"Installing the peers in {venv.name}.", file=sys.stderr)
        run(uv, "venv", "--python", base, venv)
    run(uv, "pip", "sync", "--python", interpreter, "--compile-bytecode", lock)
    return interpreter


def script(
    name: str, *arguments: object, env: Mapping[str, str] | None = None, interpreter: Path | None = None
) -> tuple[Ran, float]:
    """Each run has a new folder for its logs and caches, so it can reuse nothing."""
    with tempfile.TemporaryDirectory() as folder:
        own = {"HF_HOME": folder, "HF_HUB_OFFLINE": "1", "XDG_CACHE_HOME": folder, "XDG_DATA_HOME": folder}
        ran = run(
            interpreter or python(), _HERE / name, *arguments, env={**own, **(env or {})}, cwd=Path(folder)
        )
    return ran, float(ran.stdout.split()[-1])


async def docker_engine() -> tuple[str, str]:
    """The address and version of the engine that Runstone uses."""
    client, address = await docker_discovery.connect()
    try:
        return address, await docker_discovery.engine_version(client)
    finally:
        await client.close()


def docker_with_compose() -> dict[str, str]:
    """The environment in which `docker compose` reaches the engine that Runstone uses."""
    env = {"DOCKER_HOST": asyncio.run(docker_engine())[0]}
    try:
        run("docker", "compose", "version")
    except Failed:
        env["DOCKER_CONFIG"] = str(_config_with_compose())
    return env


@contextlib.contextmanager
def docker_for_inspect() -> Iterator[dict[str, str]]:
    """Yields the environment for Runstone's engine, with Compose and an image of the same interpreter."""
    image = f"runstone-bench-inspect:{os.getpid()}"
    env = docker_with_compose() | {"BENCH_IMAGE": image}
    with tempfile.NamedTemporaryFile() as archive:
        with tarfile.open(archive.name, "w") as tar:
            tar.add(host_image().root, ".")
            for tool in _TOOLS:
                tar.add(Path(tool).resolve(), f".{tool}")
        run("docker", "import", archive.name, image, env=env)
    try:
        yield env
    finally:
        run("docker", "image", "rm", image, env=env)


def _config_with_compose() -> Path:
    prefix = python().parents[1] / "compose"
    plugin = prefix / "cli-plugins/docker-compose"
    if not plugin.exists():
        _from_conda_forge(prefix, COMPOSE, "docker-compose")
        plugin.parent.mkdir()
        plugin.symlink_to("../bin/docker-compose")
    return prefix
