"""Laying a challenge's packages over the sandbox's image in a Docker engine."""

import asyncio
import hashlib
import io
import json
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from aiodocker import Docker
from aiohttp import ClientTimeout

from runstone.sandbox.images.docker import find_image, owned_by_root
from runstone.sandbox.images.dockerfile import BUILDS
from runstone.sandbox.images.host import host_image
from runstone.sandbox.images.packages import PackageLayer
from runstone.sandbox.packages.store import FETCHING_SECONDS
from runstone.sandbox.packages.target import Target
from runstone.sandbox.packages.wheel import Wheels


async def add_packages(client: Docker, base: str, wheels: Wheels, target: Target, *, named: bool) -> str:
    """Gives a name that no task may use. `named` is whether an operator named the base."""
    layer = PackageLayer(wheels, target, None if named else await asyncio.to_thread(host_image))
    name = f"{BUILDS}:packages-{hashlib.sha256(f'{base} {layer.key}'.encode()).hexdigest()[:32]}"
    if await find_image(client, name) is None:
        steps = [f"FROM {base}", "COPY layer /"]
        if command := layer.compiling_left:
            steps += ["USER 0:0", f"RUN {json.dumps(command)}"]
        files = await layer.files()
        with tempfile.TemporaryFile(dir=files.parent) as context:
            await asyncio.to_thread(_pack, context, "\n".join(steps).encode(), files)
            await client.images.build(
                fileobj=context,
                encoding="identity",
                tag=name,
                forcerm=True,
                timeout=ClientTimeout(total=FETCHING_SECONDS),
            )
    return name


def _pack(context: IO[bytes], dockerfile: bytes, files: Path) -> None:
    with tarfile.open(fileobj=context, mode="w") as tar:
        member = tarfile.TarInfo("Dockerfile")
        member.size = len(dockerfile)
        tar.addfile(member, io.BytesIO(dockerfile))
        tar.add(files, "layer", filter=owned_by_root)
    context.seek(0)
