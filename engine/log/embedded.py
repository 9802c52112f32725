"""A private PostgreSQL in the home, shared by every process on that home.

Three file locks coordinate them, because the kernel frees a lock however its holder dies. `control` is held
to start or stop the server, `users` is shared by all who need it, and `server` is inherited by PostgreSQL.
"""

import asyncio
import contextlib
import fcntl
import os
import re
import shutil
import signal
import stat
import threading
import time
from collections.abc import AsyncIterator, Iterator
from hashlib import sha256
from pathlib import Path

import psutil
import structlog

from runstone.engine.errors import Unavailable
from runstone.engine.log.binaries import find_binaries

WATCH_SECONDS = 0.5
PATIENCE_SECONDS = 300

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


@contextlib.asynccontextmanager
async def embedded_postgres(home: Path) -> AsyncIterator[str]:
    """Yields the database's URL. Meanwhile, a server that dies is restarted. The last one out stops it."""
    with _refusing_os_errors():
        cluster = _Cluster(home.resolve() / "postgres")
    try:
        await asyncio.to_thread(cluster.ensure_running)
        watcher = asyncio.create_task(_keep_running(cluster))
        try:
            yield f"postgresql://runstone@/postgres?host={cluster.socket_folder}&port=5432"
        finally:
            watcher.cancel()
    finally:
        await asyncio.shield(asyncio.to_thread(cluster.leave))


async def _keep_running(cluster: "_Cluster") -> None:
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        try:
            await asyncio.to_thread(cluster.ensure_running)
        except Unavailable as refusal:
            structlog.get_logger().error("database_restart_failed", reason=refusal.message)
            await asyncio.sleep(4 * WATCH_SECONDS)


class _Cluster:
    def __init__(self, folder: Path) -> None:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        self._folder, self._data, self._log = folder, folder / "data", folder / "postgres.log"
        self._users = (folder / "users.lock").open("ab")
        # A socket's path holds about 100 bytes, and clients give some characters a meaning of their own.
        self.socket_folder = self._data
        if not re.fullmatch(r"[\w./-]{,85}", str(self._data), re.ASCII):
            self.socket_folder = Path(f"/tmp/runstone-{os.geteuid()}", sha256(bytes(folder)).hexdigest()[:24])

    def ensure_running(self) -> None:
        with _refusing_os_errors(), self._lock("control"):
            if self._users.closed:
                return
            fcntl.flock(self._users, fcntl.LOCK_SH)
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
        with contextlib.suppress(BlockingIOError, FileNotFoundError), self._users, self._lock("control"):
            self._users.close()
            with self._lock("users", fcntl.LOCK_NB):
                if not self._is_stopped() and (postmaster := self._postmaster()):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(postmaster.pid, signal.SIGINT)
                for _ in self._patiently("stop"):
                    if self._is_stopped():
                        break
                if self.socket_folder.is_symlink():
                    self.socket_folder.unlink()

    def _start(self) -> None:
        if (other := self._postmaster()) and not _works_elsewhere(other, self._data):
            raise Unavailable(
                f"Another PostgreSQL (process {other.pid}) is using {self._data}. Stop it first."
            )
        version = int((self._data / "PG_VERSION").read_text()) if self._data.exists() else None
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
            time.sleep(0.01)
        raise self._failure(verb)

    def _failure(self, verb: str) -> Unavailable:
        last_lines = "\n".join(self._log.read_text(errors="replace").strip().splitlines()[-4:])
        message = f"The embedded PostgreSQL did not {verb}. {self._log} ends:\n{last_lines}"
        return Unavailable(message, code="DATABASE_UNAVAILABLE")


def _works_elsewhere(process: psutil.Process, data: Path) -> bool:
    """After a reboot, the id in postmaster.pid can belong to another cluster."""
    try:
        return not data.samefile(process.cwd())
    except (psutil.AccessDenied, OSError):
        return False
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def _refusing_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The embedded PostgreSQL could not be started: {error}"
        raise Unavailable(message, code="DATABASE_UNAVAILABLE") from error
