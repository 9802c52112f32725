"""A task's image with a harness in it.

`install` may have a network, so it must never run beside a task's files. Where a task builds its own image,
it runs on the image that the task's Dockerfile starts from, and what it wrote is then laid over the task's.

Nor may it do more than the agent could. Where tests run in the container of an agent that is not root,
`install` is not root either, or it could replace the tools that the tests use.
"""

import asyncio
import io
import json
import posixpath
import tarfile
import tempfile
from functools import partial
from typing import IO

from msgspec.structs import replace

from runstone.sandbox.harness.source import HARNESS_FOLDER, HarnessSource
from runstone.sandbox.images.dockerfile import final_base
from runstone.sandbox.images.tasks import ImageStore
from runstone.sandbox.workspace.archives import build_context, folder, placed_in
from runstone.sandbox.workspace.results import BadImage
from runstone.sandbox.workspace.shell import is_root
from runstone.sandbox.workspace.task import Setup, TaskFile, WorkspaceTask

INSTALL_SECONDS = 1800

# Debian's pip otherwise refuses to install outside a virtual environment.
_BEFORE_INSTALL = f"export PIP_BREAK_SYSTEM_PACKAGES=1 DEBIAN_FRONTEND=noninteractive; cd {HARNESS_FOLDER}\n"
_OWN_PACKAGES = f"{HARNESS_FOLDER}/.local"
_NOBODY = "65534:65534"
_UNPRIVILEGED = (
    f"On this task `install` is not root, and can write only in {HARNESS_FOLDER}: its agent is not root, "
    "and its tests run in the same container. pip and npm then install there."
)
# Run before `install` and before the harness. The folder is there only where `install` is not root.
USE_OWN_PACKAGES = (
    f"if [ -d {_OWN_PACKAGES} ]; then export PYTHONUSERBASE={_OWN_PACKAGES} "
    f'npm_config_prefix={_OWN_PACKAGES} PATH="{_OWN_PACKAGES}/bin:$PATH"; fi'
)


async def may_install_as_root(store: ImageStore, task_image: str, task: WorkspaceTask) -> bool:
    return task.separate or is_root(task.user or (await store.facts(task_image)).user)


async def with_harness(
    store: ImageStore, task_image: str, setup: Setup, harness: HarnessSource, *, as_root: bool
) -> str:
    """The new image's id. `task_image` is the id of the one that `setup` gave. Raises BadImage."""
    if setup.image or not harness.install:
        return await _installed(store, task_image, harness, as_root=as_root)
    dockerfile = next(file.content for file in setup.files if file.path == "Dockerfile")
    if (name := final_base(dockerfile.decode(errors="replace"))) is None:
        raise BadImage("The task's image starts from scratch, so there is none on which to run `install`.")
    base = await store.provide(Setup(name))
    installed = await _installed(store, base, harness, as_root=as_root)

    async def overlay() -> IO[bytes]:
        count = (await store.facts(installed)).layers - (await store.facts(base)).layers
        with tempfile.TemporaryFile() as saved:
            async for chunk in store.save(installed):
                await asyncio.to_thread(saved.write, chunk)
            return await asyncio.to_thread(_laid_over, task_image, saved, count)

    return await store.build((task_image, installed), overlay, INSTALL_SECONDS)


async def _installed(store: ImageStore, base: str, harness: HarnessSource, *, as_root: bool) -> str:
    # A setuid program of root's would let the harness become root.
    plain = (replace(file, mode=file.mode & 0o777) for file in harness.files)
    lines, files = [f"FROM {base}"], [folder("files"), *placed_in("files", plain)]
    is_confined = harness.install and not as_root
    lines.append(f"COPY {f'--chown={_NOBODY} ' if is_confined else ''}files {HARNESS_FOLDER}")
    if harness.install:
        own = f"export HOME={HARNESS_FOLDER}; mkdir -p {_OWN_PACKAGES}; {USE_OWN_PACKAGES}\n"
        script = (own if is_confined else "") + _BEFORE_INSTALL + harness.install
        lines += [f"USER {_NOBODY if is_confined else 0}", f"RUN {json.dumps(['/bin/sh', '-c', script])}"]
        lines += [f"USER {(await store.facts(base)).user or 0}"]
    files.insert(0, TaskFile("Dockerfile", "\n".join(lines).encode()))
    try:
        return await store.build((base, files), partial(build_context, files), INSTALL_SECONDS)
    except BadImage as problem:
        raise (BadImage(f"{problem}\n{_UNPRIVILEGED}") if is_confined else problem) from None


def _laid_over(image: str, saved: IO[bytes], count: int) -> IO[bytes]:
    """A build of `image` and the last layers of the saved one. The engine unpacks them, and nothing runs."""
    saved.seek(0)
    context = tempfile.TemporaryFile()  # noqa: SIM115 (the build closes it)
    with tarfile.open(fileobj=saved) as archive, tarfile.open(fileobj=context, mode="w") as build:
        (manifest,) = json.load(_member(archive, "manifest.json"))
        lines = [f"FROM {image}"]
        for number, path in enumerate(manifest["Layers"][-count:]):
            with tempfile.TemporaryFile() as layer:
                if _copy_additions(_member(archive, path), layer):
                    _add(build, f"{number}.tar", layer)
                    lines.append(f"ADD {number}.tar /")
        _add(build, "Dockerfile", io.BytesIO("\n".join(lines).encode()))
    context.seek(0)
    return context


def _copy_additions(source: IO[bytes], target: IO[bytes]) -> int:
    """Leaves out what marks a deletion, which would hide the task's own files. Returns how many are left."""
    with tarfile.open(fileobj=source) as layer, tarfile.open(fileobj=target, mode="w") as copy:
        added = [member for member in layer if not posixpath.basename(member.name).startswith(".wh.")]
        for member in added:
            copy.addfile(member, layer.extractfile(member) if member.isreg() else None)
    return len(added)


def _member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    content = archive.extractfile(name)
    assert content
    return content


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size = content.seek(0, io.SEEK_END)
    content.seek(0)
    archive.addfile(member, content)
