"""Finds PostgreSQL's programs on this machine, or in a local image, and starts them on a data folder."""

import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from runstone.engine.errors import Unavailable

OLDEST_VERSION = 14

# Most packagers keep the server's programs off the PATH.
USUAL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)
_INSTALL_COMMANDS = {
    "apt-get": "sudo apt-get install postgresql",
    "dnf": "sudo dnf install postgresql-server",
    "pacman": "sudo pacman -S postgresql",
    "apk": "sudo apk add postgresql",
}


@dataclass(frozen=True)
class Binaries:
    """One major version, in either a folder or a container image."""

    version: int
    folder: Path | None = None
    image: str = ""

    def start(
        self, program: str, data: Path, arguments: Sequence[str], output: IO[bytes], inherit: int
    ) -> "subprocess.Popen[bytes]":
        """In a session of its own, so that a terminal's Ctrl-C reaches Runstone and not its database."""
        account = _unprivileged_account() if os.geteuid() == 0 else None
        uid, gid = (account.pw_uid, account.pw_gid) if account else (os.geteuid(), os.getegid())
        if account and data.stat().st_uid != uid:
            # New, or copied here by root. The folder itself is last, so that an interruption is noticed.
            for entry in (*data.rglob("*"), data):
                os.lchown(entry, uid, gid)
        switch_user = bool(account and self.folder)
        descriptor = os.open(data, os.O_RDONLY)
        if self.folder:
            # The other account may not pass through root's folders, but can follow a descriptor past them.
            path = f"/proc/self/fd/{descriptor}" if switch_user else str(data)
            command = [str(self.folder / program), "-D", path]
        else:
            # The host's process ids, so that postmaster.pid means the same inside and out.
            command = ["docker", "run", "--rm", "--network=none", "--pid=host", f"--user={uid}:{gid}"]
            command += ["--volume=/etc/passwd:/etc/passwd:ro", f"--volume={data}:/data"]
            command += [f"--entrypoint={program}", self.image, "-D", "/data"]
        try:
            return subprocess.Popen(
                [*command, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"} if self.folder else None,
                pass_fds=(descriptor, inherit),
                start_new_session=True,
                user=uid if switch_user else None,
                group=gid if switch_user else None,
                extra_groups=[] if switch_user else None,
            )
        finally:
            os.close(descriptor)


def find_binaries(version: int | None = None) -> Binaries:
    """The given major version, which an existing cluster needs, or else the newest."""
    for source in (installed_binaries, _images):
        suitable = [
            found
            for found in source()
            if found.version == version or (version is None and found.version >= OLDEST_VERSION)
        ]
        if suitable:
            return max(suitable, key=lambda found: found.version)
    if version:
        problem = f"This home's database was made by PostgreSQL {version}, which is no longer installed."
        advice = (
            "Only that version can read it. Install it beside the new one (the package is"
            f" postgresql-{version} or postgresql@{version}), put its bin folder anywhere on PATH, or pull"
            f" the image postgres:{version}. Then `runstone database upgrade` moves the home to the newest."
        )
    else:
        problem = f"Runstone needs PostgreSQL {OLDEST_VERSION} or later, and found none."
        advice = f"Install it with `{_install_command()}`, or set RUNSTONE_DATABASE_URL."
    raise Unavailable(f"{problem} {advice}", code="POSTGRES_NOT_INSTALLED")


def installed_binaries(program: str = "postgres") -> Iterator[Binaries]:
    """Every version that has this program, in the usual folders or on the PATH."""
    usual = [str(folder) for pattern in USUAL_FOLDERS for folder in Path("/").glob(pattern)]
    found = (shutil.which(program, path=folder) for folder in (*usual, *os.get_exec_path()))
    # A link is followed to the rest of its version, unless it leads to a wrapper for all versions.
    for path in dict.fromkeys(Path(each).resolve() for each in found if each):
        if path.name == program and (version := re.search(r"\d+", _output_of(str(path), "--version"))):
            yield Binaries(int(version[0]), folder=path.parent)


def _images() -> Iterator[Binaries]:
    # Docker Desktop cannot share a Unix socket through a mounted folder.
    if sys.platform == "linux" and shutil.which("docker"):
        for tag in _output_of("docker", "images", "--format={{.Tag}}", "postgres").split():
            if version := re.match(r"\d+", tag):
                yield Binaries(int(version[0]), image=f"postgres:{tag}")


def _output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def _install_command() -> str:
    commands = (command for manager, command in _INSTALL_COMMANDS.items() if shutil.which(manager))
    return next(commands, "brew install postgresql@17")


def _unprivileged_account() -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root."""
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
