"""Getting the sandbox's image into a Docker engine."""

import asyncio
import hashlib
import io
import platform
import tarfile
from typing import Any

import msgspec
from aiodocker import Docker, DockerError

from runstone.sandbox.images.host import PATH, HostImage, host_image
from runstone.sandbox.python.profile import SandboxUnavailable
from runstone.sandbox.workspace.archives import packed
from runstone.sandbox.workspace.task import TaskFile

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


async def provide_image(client: Docker, name: str | None) -> tuple[str, str]:
    """The id by which the engine knows the image, and the digest of its contents."""
    return await (_named(client, name) if name else _from_host(client))


async def find_image(client: Docker, name: str) -> dict[str, Any] | None:
    try:
        return dict(await client.images.inspect(name))
    except DockerError as error:
        if error.status not in (400, 404):
            raise
        return None


async def _named(client: Docker, name: str) -> tuple[str, str]:
    if (found := await find_image(client, name)) is None:
        try:
            await client.images.pull(name)
            found = dict(await client.images.inspect(name))
        except DockerError as error:
            raise SandboxUnavailable(
                f"The image {name} is not in the Docker engine, and pulling it failed: {error.message}. "
                "Pull it with `docker pull`, or remove `image` from [sandbox] to use this host's Python."
            ) from error
    config = found.get("Config") or {}
    if config.get("Volumes"):
        raise SandboxUnavailable(
            f"The image {name} declares a volume, in which files would outlive a case. Use one with none."
        )
    # An image's id also covers its date, and differs between the engine's image stores.
    contents = msgspec.json.encode([found["RootFS"]["Layers"], config.get("Env")])
    return found["Id"], f"sha256:{hashlib.sha256(contents).hexdigest()}"


async def _from_host(client: Docker) -> tuple[str, str]:
    image = await asyncio.to_thread(host_image)
    name = f"runstone-python:{image.tag}"
    if await find_image(client, name) is None:
        await client.images.import_image(await asyncio.to_thread(_archive, image, name))
    return name, image.digest


def _archive(image: HostImage, name: str) -> io.BytesIO:
    """In the form that `docker save` writes."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", format=tarfile.GNU_FORMAT) as tar:
        tar.add(image.root, ".", filter=owned_by_root)
    config = {
        "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
        "os": "linux",
        "config": {"Env": [f"PATH={PATH}"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    members = {
        "layer.tar": layer.getvalue(),
        "config.json": msgspec.json.encode(config),
        "manifest.json": msgspec.json.encode(manifest),
    }
    return io.BytesIO(packed(TaskFile(path, content) for path, content in members.items()))


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
