"""What recorded wheels add to the sandbox's image. It is made once, and none of their code runs for that."""

import asyncio
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from filelock import AsyncFileLock
from platformdirs import user_cache_path

from runstone.sandbox.images.host import HostImage
from runstone.sandbox.packages.store import FETCHING_SECONDS, fetch, pinned
from runstone.sandbox.packages.target import Target
from runstone.sandbox.packages.tools import pip, run_tool
from runstone.sandbox.packages.wheel import PackagesUnavailable, Wheels
from runstone.sandbox.python.inside.package_folder import site_folder

# To be raised when something else is made of the same wheels.
_LAYOUT_VERSION = 1
# Wheels for Linux expect these of the system, and the standard library does not load them all.
_SYSTEM_LIBRARIES = """libstdc++.so.6 libgcc_s.so.1 libatomic.so.1 libgomp.so.1 libm.so.6 libmvec.so.1
libdl.so.2 librt.so.1 libpthread.so.0 libutil.so.1 libanl.so.1 libnsl.so.1 libresolv.so.2 libz.so.1
libexpat.so.1"""
# Bytecode that is not checked against its source's time, which an image does not keep exactly.
_COMPILING = (
    "import compileall, py_compile, sys; compileall.compile_dir(sys.argv[1], ddir=sys.argv[2], quiet=2, "
    "invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)"
)


class PackageLayer(msgspec.Struct, frozen=True):
    """Files to lay over an image. `base` is that image where it was made from this host's Python."""

    wheels: Wheels
    target: Target
    base: HostImage | None

    @property
    def key(self) -> str:
        base = self.base and self.base.tag
        recipe = (_LAYOUT_VERSION, self.wheels, self.target.short_version, base, self.compiling_left)
        return hashlib.sha256(msgspec.json.encode(recipe)).hexdigest()[:32]

    @property
    def compiling_left(self) -> list[str] | None:
        """The command that the image's Python is to run, where this one cannot write bytecode for it."""
        if self.target.short_version == "{}.{}".format(*sys.version_info):
            return None
        site = site_folder(self.target.short_version)
        return ["python3", "-I", "-S", "-c", _COMPILING, site, site]

    async def files(self) -> Path:
        return await _made_once(f"packages-{self.key}", self._lay_out)

    async def whole_root(self) -> Path:
        """The base and the layer in one folder, as links to their files."""
        assert self.base
        sources = (self.base.root, await self.files())

        def link(root: Path) -> None:
            for source in sources:
                shutil.copytree(source, root, symlinks=True, copy_function=_link, dirs_exist_ok=True)

        return await _made_once(f"packages-{self.key}-root", lambda root: asyncio.to_thread(link, root))

    async def _lay_out(self, root: Path) -> None:
        inside = site_folder(self.target.short_version)
        site, pins = root / inside.lstrip("/"), root.with_name("pins.txt")
        sources = [f"--find-links={file.parent}" for file in await fetch(self.wheels, self.target)]
        pins.write_text("".join(map(pinned, self.wheels)))
        await pip(
            "install",
            self.target,
            *("--target", str(site), "--no-deps", "--no-compile", "--no-cache-dir"),
            *(*sources, "--require-hashes", "--requirement", str(pins)),
            seconds=FETCHING_SECONDS,
            failing="The recorded wheels could not be unpacked.",
            offline=True,
        )
        if not self.compiling_left:
            command = (sys.executable, "-I", "-S", "-c", _COMPILING, site, inside)
            if (printed := await run_tool(*command, seconds=FETCHING_SECONDS)) is not None:
                raise PackagesUnavailable(f"The packages could not be compiled. {printed[-300:]}")
        await asyncio.to_thread(self._finish, root)

    def _finish(self, root: Path) -> None:
        if self.base:
            _add_system_libraries(self.base.root, root)
        # Each program has a user of its own, and the operator's umask may have shut those out.
        for path in (root, *root.rglob("*")):
            path.chmod(0o755)


def _add_system_libraries(base: Path, root: Path) -> None:
    """Beside the C library, which has the same folder in the base as on this host."""
    for folder in (libc.parent.relative_to(base) for libc in base.rglob("libc.so.6")):
        for library in (folder / name for name in _SYSTEM_LIBRARIES.split()):
            if ("/" / library).exists() and not (base / library).exists():
                (root / folder).mkdir(parents=True, exist_ok=True)
                shutil.copy("/" / library, root / library)


def _link(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


async def _made_once(name: str, make: Callable[[Path], Awaitable[None]]) -> Path:
    """The folder appears whole or not at all, whichever of this machine's processes makes it."""
    folder = user_cache_path("runstone") / "images" / name
    try:
        if not folder.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            async with AsyncFileLock(folder.with_suffix(".lock")):
                if not folder.is_dir():
                    with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as making:
                        await make(Path(making, "root"))
                        Path(making, "root").rename(folder)
    except OSError as error:
        raise PackagesUnavailable(
            f"The packages' image could not be made in {folder.parent}: {error}"
        ) from error
    return folder
