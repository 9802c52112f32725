"""Wheels on this machine, under their hashes: those just resolved, and those that a record names."""

import asyncio
import hashlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import distributions
from itertools import product
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from platformdirs import user_cache_path

from runstone.sandbox.packages.target import Target
from runstone.sandbox.packages.tools import pip
from runstone.sandbox.packages.wheel import PackagesUnavailable, Wheel, Wheels

# Less than a client waits for the answer to its publishing.
_RESOLVING_SECONDS = 270
FETCHING_SECONDS = 3600
_FILE = re.compile(r"[A-Za-z0-9][\w.!+-]{0,250}\.whl", re.ASCII)
_HASH = re.compile(r"[0-9a-f]{64}")


async def resolve(requirements: Sequence[str], target: Target) -> Wheels:
    """The newest wheels that meet valid requirements, with all that they depend on."""
    wanted = []
    for requirement in map(Requirement, requirements):
        marker, requirement.marker = requirement.marker, None
        try:
            if marker is None or marker.evaluate(target.markers):
                wanted.append(requirement)
        except (ValueError, KeyError) as error:
            raise PackagesUnavailable(f"The marker of {requirement} means nothing: {error}") from None
    if not wanted:
        raise PackagesUnavailable(f"The markers leave no package for {target}.")
    with _downloads() as folder:
        failing = f"The packages cannot be met by wheels for {target}, and nothing is built from source."
        options = ("--dest", str(folder), *map(str, wanted))
        await pip("download", target, *options, seconds=_RESOLVING_SECONDS, failing=failing)
        wheels = await asyncio.to_thread(_keep, folder)
        await asyncio.to_thread(_require_extras, wanted, wheels)
    return wheels


def _require_extras(requirements: list[Requirement], wheels: Wheels) -> None:
    """Of a misspelt extra pip only warns, and programs would then fail for what it was to bring."""
    for requirement, wheel in product(requirements, wheels):
        if requirement.extras and wheel.name == canonicalize_name(requirement.name):
            found = distributions(path=[str(_path(wheel))])
            offered = {
                canonicalize_name(x) for it in found for x in it.metadata.get_all("Provides-Extra", ())
            }
            if unknown := sorted(set(map(canonicalize_name, requirement.extras)) - offered):
                others = ", ".join(sorted(offered)) or "none"
                raise PackagesUnavailable(f"{wheel.release} has no extra {unknown[0]}. It has {others}.")


def require_fit(wheels: Wheels, target: Target) -> None:
    """A record may come from someone else's export, so nothing in it is taken on trust."""
    try:
        if not all(_FILE.fullmatch(wheel.file) and _HASH.fullmatch(wheel.sha256) for wheel in wheels):
            raise ValueError
        misfit = target.misfit_among(wheels)
    except ValueError:
        raise PackagesUnavailable("The record of the packages is malformed.") from None
    if misfit:
        raise PackagesUnavailable(
            f"The recorded wheel {misfit.file} is not for this sandbox's {target}. Use a sandbox that it "
            "fits, or publish the challenge again to resolve its packages for this one."
        )


async def fetch(wheels: Wheels, target: Target) -> list[Path]:
    """Exactly those files, from the index only where this machine lacks them."""
    if missing := await asyncio.to_thread(_missing, wheels):
        with _downloads() as folder:
            (pins := folder / "pins.txt").write_text("".join(map(pinned, missing)))
            options = ("--dest", folder, "--no-deps", "--require-hashes", "--requirement", pins)
            failing = "The recorded wheels could not be fetched."
            await pip("download", target, *options, seconds=FETCHING_SECONDS, failing=failing)
            fetched = await asyncio.to_thread(_keep, folder)
        if lost := [wheel.file for wheel in missing if wheel not in fetched]:
            raise PackagesUnavailable(f"{failing} The index has no file named {lost[0]}.")
    return [_path(wheel) for wheel in wheels]


def pinned(wheel: Wheel) -> str:
    """As a line of a requirements file."""
    name, version, *_ = parse_wheel_filename(wheel.file)
    return f"{name}=={version} --hash=sha256:{wheel.sha256}\n"


def _store() -> Path:
    return user_cache_path("runstone") / "wheels"


def _path(wheel: Wheel) -> Path:
    return _store() / wheel.sha256 / wheel.file


@contextmanager
def _downloads() -> Iterator[Path]:
    try:
        _store().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_store()) as folder:
            yield Path(folder)
    except OSError as error:
        raise PackagesUnavailable(
            f"Wheels could not be kept in {_store()}: {error}. "
            "Set XDG_CACHE_HOME to a folder that can be written."
        ) from error


def _described(file: Path) -> Wheel:
    with file.open("rb") as content:
        return Wheel(file.name, hashlib.file_digest(content, "sha256").hexdigest())


def _missing(wheels: Wheels) -> list[Wheel]:
    return [wheel for wheel in wheels if not _path(wheel).is_file() or _described(_path(wheel)) != wheel]


def _keep(folder: Path) -> Wheels:
    wheels = tuple(map(_described, sorted(folder.glob("*.whl"), key=lambda file: file.name.lower())))
    for wheel in wheels:
        _path(wheel).parent.mkdir(exist_ok=True)
        (folder / wheel.file).replace(_path(wheel))
    return wheels
