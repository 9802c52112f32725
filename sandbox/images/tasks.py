"""The images of workspace tasks: named, or built once for their inputs, and moved between engines by id."""

import asyncio
import hashlib
import io
import re
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from functools import partial
from typing import IO, NamedTuple

import msgspec
from aiodocker import DockerError
from aiohttp import ClientResponse
from msgspec.structs import replace

from runstone.sandbox.images.docker import find_image, provide_image
from runstone.sandbox.images.dockerfile import BUILDS, base_images, downloads, image_name_fault
from runstone.sandbox.images.shell import SHELL_IMAGE, SHELL_IMAGE_SETTINGS, ShellImage, shell_image
from runstone.sandbox.python.profile import SandboxUnavailable
from runstone.sandbox.workspace.archives import build_context
from runstone.sandbox.workspace.engine import Engine, or_lost
from runstone.sandbox.workspace.output import Excerpt
from runstone.sandbox.workspace.results import BadImage, WorkspaceUnavailable
from runstone.sandbox.workspace.task import Setup

BUILD_LABEL = "runstone.build"
_NO_CONNECTION = 900
_BUILDS_AT_ONCE = 2
_NO_NETWORK = "Builds have no network unless an operator sets build_network = true under [workspace]."
# What resolvers, sockets and package managers say when they have no network.
_WANTS_A_NETWORK = re.compile(
    r"resol(ve|ving|ution)|service not known|bad address|getaddrinfo|EAI_AGAIN|ENOTFOUND|UnknownHost|dial tcp"
    r"|network|connect|failed to (fetch|download)|unable to (locate|select) package|no matching distribution",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"\x1b\[\d+m")


class ImageFacts(NamedTuple):
    user: str
    workdir: str
    entrypoint: tuple[str, ...]
    volumes: tuple[str, ...]
    layers: int
    # Its ONBUILD instructions, which become part of any build that starts from it.
    triggers: tuple[str, ...]


class ImageStore:
    """Any method may raise WorkspaceLost, if the engine fails."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._client = engine, engine.client
        self._find = partial(find_image, engine.client)
        self._getting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._building = asyncio.Semaphore(_BUILDS_AT_ONCE)
        self._facts: dict[str, ImageFacts] = {}
        self._shell_image: ShellImage | None = None

    async def provide(self, setup: Setup) -> str:
        """The image's id. Raises BadImage."""
        seconds = min(setup.build_seconds, self._engine.settings.max_seconds)
        async with or_lost(None):
            return await (self._named(setup.image, seconds) if setup.image else self._built(setup, seconds))

    async def has(self, image_id: str) -> bool:
        async with or_lost():
            return await self._find(image_id) is not None

    async def facts(self, image_id: str) -> ImageFacts:
        if image_id not in self._facts:
            async with or_lost():
                found = await self._client.images.inspect(image_id)
            config = found.get("Config") or {}
            self._facts[image_id] = ImageFacts(
                config.get("User") or "",
                config.get("WorkingDir") or "/",
                tuple(filter(None, config.get("Entrypoint") or ())),
                tuple(config.get("Volumes") or ()),
                len(found["RootFS"].get("Layers") or ()),
                tuple(config.get("OnBuild") or ()),
            )
        return self._facts[image_id]

    async def save(self, image_id: str) -> AsyncIterator[bytes]:
        """As `docker save` writes it, with no name. It may hold a private task's files."""
        async with or_lost(None), self._engine.request("GET", f"images/{image_id}/get") as response:
            async for chunk in response.content.iter_chunked(2**20):
                yield chunk

    async def load(self, image_id: str, saved: AsyncIterable[bytes]) -> None:
        """Does nothing where the engine has it. Raises BadImage if `saved` is not that image."""
        async with self._getting[image_id], or_lost(None):
            if await self._find(image_id):
                return
            await self._carry_out(f"Loading the image {image_id}", "images/load", {"quiet": "1"}, saved)
            if not await self._find(image_id):
                raise BadImage(
                    f"What was loaded is not the image {image_id}. Do the engines store images alike?"
                )

    async def _named(self, name: str, seconds: float) -> str:
        if fault := image_name_fault(name):
            raise BadImage(f"{fault}.")
        async with self._getting[name]:
            if name.removesuffix(":latest") == SHELL_IMAGE:
                return await self._from_host()
            if not (found := await self._find(name)):
                tag = {} if ":" in name.rpartition("/")[2] else {"tag": "latest"}
                doing = f"The image {name} is not in the Docker engine, and pulling it"
                await self._carry_out(doing, "images/create", {"fromImage": name} | tag, None, seconds)
                found = dict(await self._client.images.inspect(name))
        # A build's intermediate images have neither a label nor a name, so no image is taken by its id.
        by_id = found["Id"].startswith(f"sha256:{name}") or "sha256:" in name.partition("@")[0]
        if by_id or BUILD_LABEL in ((found.get("Config") or {}).get("Labels") or {}):
            raise BadImage(
                f"{name} is an image's id, or a build of Runstone's; name an image by its own tag."
            )
        return str(found["Id"])

    async def _from_host(self) -> str:
        try:
            image = self._shell_image = self._shell_image or await asyncio.to_thread(shell_image)
        except SandboxUnavailable:
            raise BadImage(
                f"{SHELL_IMAGE} cannot be made from this host's files. Name another image."
            ) from None
        if not await self._find(image.name):
            options = {"fromSrc": "-", "repo": image.name, "changes": SHELL_IMAGE_SETTINGS}
            root = io.BytesIO(await asyncio.to_thread(image.root_filesystem))
            await self._carry_out(f"Making the image {SHELL_IMAGE}", "images/create", options, root)
        found, plain = await self._client.images.inspect(image.name), await self._find(SHELL_IMAGE)
        if not plain or plain["Id"] != found["Id"]:
            # So that a Dockerfile can start from it.
            await self._client.images.tag(image.name, SHELL_IMAGE, tag="latest")
        return str(found["Id"])

    async def _built(self, setup: Setup, seconds: float) -> str:
        dockerfile = next((file.content for file in setup.files if file.path == "Dockerfile"), b"")
        bases = await self._sources_of(dockerfile.decode(errors="replace"), seconds, "The Dockerfile")
        for base in bases:
            for trigger in (await self.facts(base)).triggers:
                await self._sources_of(f"FROM scratch\n{trigger}", seconds, "A base image's ONBUILD")
        files = (replace(file, uid=0, gid=0) for file in setup.files)
        return await self.build((bases, setup.files), partial(build_context, files), seconds)

    async def _sources_of(self, recipe: str, seconds: float, what: str) -> list[str]:
        """The ids of the images that it reads. Raises BadImage if it reaches for more than a build may."""
        try:
            names = base_images(recipe)
        except ValueError as error:
            raise BadImage(f"{what} cannot be built: {error}.") from None
        if not self._engine.settings.build_network and downloads(recipe):
            raise BadImage(f"{what} has an ADD that may download. Use COPY. {_NO_NETWORK}")
        return [await self._named(name, seconds) for name in names]

    async def build(self, inputs: object, context: Callable[[], Awaitable[IO[bytes]]], seconds: float) -> str:
        """The id of the image that was or is now built from these inputs. Its Dockerfile is trusted."""
        settings = self._engine.settings
        key = await asyncio.to_thread(lambda: hashlib.sha256(msgspec.msgpack.encode(inputs)).hexdigest())
        name = f"{BUILDS}:{key}"
        async with self._getting[name], or_lost(None):
            if not await self._find(name):
                options = {
                    "t": name,
                    "labels": msgspec.json.encode({BUILD_LABEL: key}).decode(),
                    "forcerm": "1",
                    "networkmode": "host" if settings.build_network else "none",
                    "memory": str(settings.max_memory_mb * 2**20),
                }
                if self._engine.caps_cpus:
                    options |= {"cpuperiod": "100000", "cpuquota": str(int(settings.max_cpus * 100_000))}
                async with self._building:
                    with await context() as body:
                        await self._carry_out("Building the image", "build", options, body, seconds)
            return str((await self._client.images.inspect(name))["Id"])

    async def python(self, name: str | None) -> str:
        """The Python sandbox's image, which is this host's interpreter unless it is named."""
        async with self._getting[f"python {name}"], or_lost(None):
            try:
                return (await provide_image(self._client, name))[0]
            except SandboxUnavailable as problem:
                raise WorkspaceUnavailable(str(problem)) from None

    async def _carry_out(
        self,
        doing: str,
        route: str,
        options: dict[str, str],
        body: object,
        seconds: float | None = None,
    ) -> None:
        """For the engine's long jobs, which report a failure in the stream of their progress."""
        log, headers = Excerpt(4000), {"Content-Type": "application/x-tar"}
        try:
            async with (
                asyncio.timeout(seconds),
                self._engine.request("POST", route, params=options, data=body, headers=headers) as response,
            ):
                failure = await _failure_in(response, log)
        except TimeoutError:
            failure = f"it took over {seconds:g} s"
        except DockerError as error:
            if error.status == _NO_CONNECTION:
                raise
            failure = error.message
        if failure:
            said = _COLOUR.sub("", log.text()).strip()
            is_offline = route == "build" and not self._engine.settings.build_network
            advice = _NO_NETWORK if is_offline and _WANTS_A_NETWORK.search(said) else ""
            raise BadImage("\n".join(filter(None, (f"{doing} failed: {failure[:1000]}", said, advice))))


async def _failure_in(response: ClientResponse, log: Excerpt) -> str | None:
    unfinished = b""
    async for chunk in response.content.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for message in map(msgspec.json.decode, filter(bytes.strip, lines)):
            log.add(message.get("stream", "").encode())
            if "error" in message or "errorDetail" in message:
                return str(message.get("error") or message["errorDetail"]["message"])
    return None
