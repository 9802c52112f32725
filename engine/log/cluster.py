"""Starting and stopping the PostgreSQL in a folder, which several processes share.

Three file locks coordinate them, because the kernel frees a lock however its holder dies. `control` is held
to start or stop the server, `users` is shared by all who need it, and `server` is inherited by PostgreSQL.
"""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import stat
import sys
import threading
import time
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import psutil

from runstone.engine.errors import Unavailable, WrongState
from runstone.engine.log.binaries import find_binaries

PATIENCE_SECONDS = 300

_SUCCESSOR = "upgraded"
_INITDB = ("--username=runstone", "--auth=trust", "--encoding=UTF8", "--locale=C", "--data-checksums")
_SETTINGS = (
    # No TCP. The socket is in the data folder, so whoever can reach it could read the files anyway.
    "listen_addresses=",
    "unix_socket_directories=.",
    "max_connections=200",
    "max_wal_size=2GB",
    "wal_buffers=16MB",
    "max_parallel_workers_per_gather=0",
    "log_checkpoints=off",
)


def version_in(folder: Path) -> int | None:
    """The major version that made the folder's cluster, or None if it has none."""
    for name in ("data", _SUCCESSOR):
        if (folder / name).exists():
            return int((folder / name / "PG_VERSION").read_text())
    return None


class Cluster:
    """One process's use of it. With `alone`, no other process may use it meanwhile."""

    def __init__(self, folder: Path, *, alone: bool = False) -> None:
        self._folder, self._data, self._log = folder, folder / "data", folder / "postgres.log"
        self._alone = alone
        self._users = (folder / "users.lock").open("ab")
        # A socket's path holds about 100 bytes, and clients give some characters a meaning of their own.
        self.socket_folder = self._data
        if not re.fullmatch(r"[\w./-]{,85}", str(self._data), re.ASCII):
            self.socket_folder = Path(f"/tmp/runstone-{os.geteuid()}", sha256(bytes(folder)).hexdigest()[:24])
        self.url = f"postgresql://runstone@/postgres?host={self.socket_folder}&port=5432"

    def ensure_running(self) -> None:
        with refusing_os_errors(), self._lock("control"):
            if self._users.closed:
                return
            self._join()
            self._link_socket_folder()
            started = False
            for _ in self._patiently("start"):
                if self._is_stopped():
                    if started:
                        raise self._failure("start")
                    self._start()
                    started = True
                elif self._postmaster() and self._pid_file()[7:8] == ["ready"]:
                    return

    def leave(self) -> None:
        """The last one out stops the server."""
        closing = contextlib.closing(self._users)
        with contextlib.suppress(BlockingIOError, FileNotFoundError), closing, self._lock("control"):
            self._users.close()
            with self._lock("users", fcntl.LOCK_NB):
                self._stop()

    def replace_data(self, successor: Path, keep_as: Path) -> None:
        """Stops the server and leaves. The second rename decides: from then on, a start finishes the job."""
        with refusing_os_errors(), self._lock("control"), self._users:
            self._stop()
            successor.rename(self._folder / _SUCCESSOR)
            _sync_folder(self._folder)
            self._data.rename(keep_as)
            self._settle_succession()

    def _settle_succession(self) -> None:
        if (successor := self._folder / _SUCCESSOR).exists():
            shutil.rmtree(successor) if self._data.exists() else successor.rename(self._data)
            _sync_folder(self._folder)

    def _join(self) -> None:
        try:
            fcntl.flock(self._users, (fcntl.LOCK_EX if self._alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            if self._alone:
                raise WrongState("Other Runstone processes are using this home. Stop them first.") from None
            message = "This home's database is being upgraded. Try again when that has ended."
            raise Unavailable(message, code="DATABASE_UNAVAILABLE") from None

    def _stop(self) -> None:
        asked = False
        for _ in self._patiently("stop"):
            if self._is_stopped():
                break
            # A server that is only just starting has yet to write its id.
            if not asked and (postmaster := self._postmaster()):
                asked = True
                with contextlib.suppress(ProcessLookupError):
                    os.kill(postmaster.pid, signal.SIGINT)
        if self.socket_folder.is_symlink():
            self.socket_folder.unlink()

    def _start(self) -> None:
        if (other := self._postmaster()) and not _works_elsewhere(other, self._data):
            raise Unavailable(
                f"Another PostgreSQL (process {other.pid}) is using {self._data}. Stop it first."
            )
        self._settle_succession()
        version = version_in(self._folder)
        binaries = find_binaries(version)
        with self._lock("server") as server_lock, self._log.open("ab") as log:
            if version is None:
                # Made aside and renamed, so that an interrupted first start leaves no half-made cluster.
                unfinished = self._folder / "unfinished"
                shutil.rmtree(unfinished, ignore_errors=True)
                unfinished.mkdir(mode=0o700)
                if binaries.start("initdb", unfinished, _INITDB, log, server_lock).wait():
                    raise self._failure("start")
                unfinished.rename(self._data)
                # Were a power cut to undo the rename, the next start would delete what was written since.
                for folder in (self._folder, self._folder.parent):
                    _sync_folder(folder)
            # Left by a crash. PostgreSQL would take any process that now has the old id for itself.
            for stale in ("postmaster.pid", ".s.PGSQL.5432.lock"):
                (self._data / stale).unlink(missing_ok=True)
            server = binaries.start("postgres", self._data, [f"--{s}" for s in _SETTINGS], log, server_lock)
        threading.Thread(target=server.wait, daemon=True).start()

    def _pid_file(self) -> list[str]:
        try:
            return [line.strip() for line in (self._data / "postmaster.pid").read_text().splitlines()]
        except FileNotFoundError:
            return []

    def _postmaster(self) -> psutil.Process | None:
        with contextlib.suppress(IndexError, ValueError, psutil.Error):
            process = psutil.Process(int(self._pid_file()[0]))
            if process.name() in ("postgres", "postmaster") and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def _is_stopped(self) -> bool:
        """True only once the last backend has gone, which can be some time after the postmaster."""
        with contextlib.suppress(BlockingIOError), self._lock("server", fcntl.LOCK_NB):
            return True
        return False

    def _link_socket_folder(self) -> None:
        if self.socket_folder == self._data:
            return
        links = self.socket_folder.parent
        links.mkdir(mode=0o700, exist_ok=True)
        status = links.lstat()
        if status.st_uid != os.geteuid() or status.st_mode != stat.S_IFDIR | 0o700:
            raise Unavailable(f"{links} must be a folder that only you can use. Remove it and try again.")
        if not self.socket_folder.is_symlink():
            self.socket_folder.symlink_to(self._data)

    @contextlib.contextmanager
    def _lock(self, name: str, flags: int = 0) -> Iterator[int]:
        with (self._folder / f"{name}.lock").open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX | flags)
            yield file.fileno()

    def _patiently(self, verb: str) -> Iterator[None]:
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < give_up_at:
            yield
            time.sleep(0.003)
        raise self._failure(verb)

    def _failure(self, verb: str) -> Unavailable:
        last_lines = "\n".join(self._log.read_text(errors="replace").strip().splitlines()[-4:])
        message = f"The embedded PostgreSQL did not {verb}. {self._log} ends:\n{last_lines}"
        return Unavailable(message, code="DATABASE_UNAVAILABLE")


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _works_elsewhere(process: psutil.Process, data: Path) -> bool:
    """After a reboot, the id in postmaster.pid can belong to another cluster."""
    try:
        return not data.samefile(process.cwd())
    except (psutil.AccessDenied, OSError):
        return False
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def refusing_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The embedded PostgreSQL could not be started: {error}"
        raise Unavailable(message, code="DATABASE_UNAVAILABLE") from error


if __name__ == "__main__":
    Cluster(Path(sys.argv[1])).leave()
