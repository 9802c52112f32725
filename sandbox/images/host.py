"""A root filesystem made from the host's Python: the interpreter, its standard library, their libraries."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import msgspec
import tzdata  # type: ignore[import-untyped]
from filelock import FileLock
from platformdirs import user_cache_path

from runstone.sandbox.python.inside.allowances import TIME_ZONES
from runstone.sandbox.python.profile import SandboxUnavailable

PATH = "/usr/local/bin"
# Part of the digest. To be raised when `_lay_out` makes something else of the same files.
_LAYOUT_VERSION = b"1"
# The time zones belong to the verifier, and only its programs are told where they are. So they are in an
# image's name but not in its digest, and episodes that recorded the digest without them still run.
_ADDITIONS = f"tz{tzdata.IANA_VERSION}"
_PREFIX = Path("usr/local")
_VERSIONED = "python{}.{}".format(*sys.version_info)
_STANDARD_LIBRARY = _PREFIX / sys.platlibdir / _VERSIONED
_LOCALE = Path("/usr/lib/locale/C.utf8")
_LEFT_OUT = re.compile(
    r"(site|dist)-packages|sitecustomize\.py|__pycache__|config-.*|tests?|idlelib|ensurepip|lib2to3"
    r"|turtledemo|tkinter|_tkinter\..*|_test.*\.so|_ctypes_test\..*"
)
_LDD_LINE = re.compile(r"^\t(?:(\S+) => )?(/.*) \(0x[0-9a-f]+\)$", re.MULTILINE)


class HostImage(msgspec.Struct, frozen=True):
    root: Path
    digest: str

    @property
    def tag(self) -> str:
        return f"{self.digest.removeprefix('sha256:')[:32]}-{_ADDITIONS}"


class _Record(msgspec.Struct):
    """What was built last, and from which files."""

    digest: str
    sources: list[str]
    stamp: str


def host_image() -> HostImage:
    """Built on first use, and again when one of the files that it came from has changed."""
    if sys.platform != "linux":
        raise SandboxUnavailable(
            "The sandbox's image can be made from this host's Python only on Linux. "
            'Name one in the settings, such as image = "python:3.12-slim" under [sandbox].'
        )
    cache = user_cache_path("runstone") / "images"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            return _cached(cache)
    except (OSError, subprocess.SubprocessError) as error:
        raise SandboxUnavailable(
            f"The sandbox's image could not be made in {cache}: {error}. "
            "Set XDG_CACHE_HOME to a folder that can be written, or name an image under [sandbox]."
        ) from error


def _cached(cache: Path) -> HostImage:
    interpreter = Path(sys.executable).resolve()
    if not interpreter.is_relative_to(Path(sys.base_prefix).resolve()):
        # A virtual environment made with copies.
        interpreter = Path(sys.base_prefix, "bin", _VERSIONED).resolve()
    recipe = hashlib.sha256(bytes(interpreter) + Path(__file__).read_bytes()).hexdigest()
    record_path = cache / f"{recipe[:16]}.json"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        record = msgspec.json.decode(record_path.read_bytes(), type=_Record)
        if record.stamp == _stamp(record.sources) and (image := _image(cache, record)).root.is_dir():
            return image
    contents = _contents(interpreter)
    sources = [str(source) for source in contents.values()]
    record = _Record(_digest(contents), sources, _stamp(sources))
    if not (image := _image(cache, record)).root.is_dir():
        with tempfile.TemporaryDirectory(dir=cache) as building:
            _lay_out(contents, Path(building, "root"))
            Path(building, "root").rename(image.root)
    record_path.write_bytes(msgspec.json.encode(record))
    return image


def _image(cache: Path, record: _Record) -> HostImage:
    return HostImage(cache / f"{record.digest}-{_ADDITIONS}", f"sha256:{record.digest}")


def _stamp(sources: Iterable[str]) -> str:
    found = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, sources)]
    return hashlib.sha256(repr(found).encode()).hexdigest()


def _digest(contents: dict[Path, Path]) -> str:
    digest = hashlib.sha256(_LAYOUT_VERSION)
    for target, source in sorted(contents.items()):
        digest.update(bytes(target) + b"\0" + hashlib.sha256(source.read_bytes()).digest())
    return digest.hexdigest()


def _contents(interpreter: Path) -> dict[Path, Path]:
    """Each path in the image, with the host's file that goes there."""
    library = Path(sysconfig.get_path("stdlib"))
    contents = {_STANDARD_LIBRARY / file.relative_to(library): file for file in _files(library)}
    contents[_PREFIX / "bin" / _VERSIONED] = interpreter
    if _LOCALE.is_dir():
        contents |= {file.relative_to("/"): file for file in _files(_LOCALE)}
    extensions = [file for file in contents.values() if file.suffix == ".so"]
    return contents | _shared_libraries(interpreter, extensions)


def _files(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if _LEFT_OUT.fullmatch(entry.name):
            continue
        if entry.is_dir():
            yield from _files(entry)
        elif entry.is_file():
            yield entry


def _shared_libraries(interpreter: Path, extensions: list[Path]) -> dict[Path, Path]:
    listing = subprocess.run(["ldd", interpreter, *extensions], capture_output=True, text=True).stdout
    needed = [(name, Path(path)) for name, path in dict.fromkeys(_LDD_LINE.findall(listing))]
    # The loader searches the C library's folder with no configuration, so all libraries go there.
    system = next((path.parent for name, path in needed if name.startswith("libc.")), Path("/lib"))
    if (unwinder := system / "libgcc_s.so.1").exists():
        # The C library loads it by name when a thread is ended.
        needed.append((unwinder.name, unwinder))
    libraries: dict[Path, Path] = {}
    for name, path in needed:
        if name and "/" not in name:
            target = system / name
        elif path.name.startswith("libpython"):
            # Relocatable builds ask for it by its path from the interpreter.
            target = "/" / _PREFIX / "lib" / path.name
        else:
            target = Path(name or path)
        libraries.setdefault(target.relative_to("/"), path)
    return libraries


def _lay_out(contents: dict[Path, Path], root: Path) -> None:
    for target, source in contents.items():
        (root / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, root / target)
        bytecode = Path("__pycache__", f"{source.stem}.{sys.implementation.cache_tag}.pyc")
        if source.suffix == ".py" and (source.parent / bytecode).exists():
            (root / target.parent / bytecode.parent).mkdir(exist_ok=True)
            shutil.copy2(source.parent / bytecode, root / target.parent / bytecode)
    # The root is read-only, so bytecode that the host lacks would be compiled again at every import.
    subprocess.run([sys.executable, "-I", "-m", "compileall", "-qq", root / _STANDARD_LIBRARY])
    zones, left_out = str(files(tzdata) / "zoneinfo"), shutil.ignore_patterns("__*")
    shutil.copytree(zones, root / TIME_ZONES.lstrip("/"), ignore=left_out)
    for folder in ("dev", "proc", "tmp", _STANDARD_LIBRARY / "lib-dynload"):
        (root / folder).mkdir(exist_ok=True)
    for path in (root, *root.rglob("*")):
        path.chmod(0o755)
    # A tmpfs takes the mode of the folder that it covers.
    (root / "tmp").chmod(0o1777)
    for name in ("python", "python3"):
        (root / _PREFIX / "bin" / name).symlink_to(_VERSIONED)
