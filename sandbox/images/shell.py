"""The image `runstone-shell`: this host's bash, everyday tools and Python. It needs no registry."""

import hashlib
import io
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import NamedTuple

from runstone.sandbox.images.docker import owned_by_root
from runstone.sandbox.images.host import host_image

SHELL_IMAGE = "runstone-shell"
SHELL_IMAGE_SETTINGS = "ENV PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8"

_TOOLS = """awk base64 basename bash cat chmod chown cmp comm cp cut date dd diff dirname du echo env expr
false find grep gzip head id join kill ln ls md5sum mkdir mkfifo mktemp mv nl nohup od paste printf pwd
readlink realpath rm rmdir sed seq setsid sha256sum sleep sort split stat tac tail tar tee test timeout touch
tr true truncate uname uniq wc whoami xargs yes"""
_LIBRARY = re.compile(r"(/\S+) \(0x[0-9a-f]+\)$", re.MULTILINE)
_ACCOUNTS = {
    "etc/passwd": b"root:x:0:0::/root:/bin/bash\nagent:x:1000:1000::/home/agent:/bin/bash\n",
    "etc/group": b"root:x:0:\nagent:x:1000:\n",
}
_LINKS = {"bin": "usr/bin", "usr/bin/sh": "bash", "usr/bin/python3": "../local/bin/python3"}
_FOLDERS = {"root": (0o700, 0), "home": (0o755, 0), "home/agent": (0o755, 1000)}


class ShellImage(NamedTuple):
    """`files` are the host's, by their paths in the image."""

    python_root: Path
    files: dict[str, Path]
    name: str

    def root_filesystem(self) -> bytes:
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
            tar.add(self.python_root, ".", filter=owned_by_root)
            for path, (mode, owner) in _FOLDERS.items():
                _add(tar, path, type=tarfile.DIRTYPE, mode=mode, uid=owner, gid=owner)
            for path, source in self.files.items():
                _add(tar, path, source.read_bytes(), mode=0o755)
            for path, content in _ACCOUNTS.items():
                _add(tar, path, content)
            for path, target in _LINKS.items():
                _add(tar, path, type=tarfile.SYMTYPE, linkname=target)
        return archive.getvalue()


def _add(tar: tarfile.TarFile, path: str, content: bytes = b"", **attributes: object) -> None:
    member = tarfile.TarInfo(path)
    for name, value in (attributes | {"size": len(content)}).items():
        setattr(member, name, value)
    tar.addfile(member, io.BytesIO(content))


def shell_image() -> ShellImage:
    """Its name changes with the files that it comes from. Raises SandboxUnavailable."""
    python = host_image()
    found = {tool: shutil.which(tool, path="/usr/bin:/bin") for tool in _TOOLS.split()}
    files = {f"usr/bin/{tool}": Path(path) for tool, path in found.items() if path}
    needed = subprocess.run(["ldd", *files.values()], capture_output=True, text=True).stdout
    libraries = {path.lstrip("/"): Path(path) for path in sorted(_LIBRARY.findall(needed))}
    files |= {path: source for path, source in libraries.items() if not (python.root / path).exists()}
    stamps = [(path, source.stat().st_size, source.stat().st_mtime_ns) for path, source in files.items()]
    digest = hashlib.sha256(repr((python.tag, stamps)).encode() + Path(__file__).read_bytes())
    return ShellImage(python.root, files, f"{SHELL_IMAGE}:{digest.hexdigest()[:32]}")
