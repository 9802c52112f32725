"""Runs a command under a deadline, showing its output live and streaming it to disk."""

import os
import select
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from runstone.cli.records.formats import CommandRecord, RecordStatus
from runstone.cli.records.process_tree import ProcessTree

E = TypeVar("E", bound=CommandRecord)

_CHUNK_BYTES = 1 << 16
_LARGEST_PIPE_BYTES = 1 << 20
_TICK_SECONDS = 0.1
_LAST_WORDS_SECONDS = 1.0


class Interruptions:
    """Turns the signals that would end this process into a fact that it can record."""

    def __init__(self, wakeups: int) -> None:
        self.received: signal.Signals | None = None
        self._wakeups = wakeups

    def handle(self, number: int, _frame: object) -> None:
        if number != signal.SIGCHLD:
            self.received = self.received or signal.Signals(number)

    def sleep(self, seconds: float) -> None:
        """Returns early when a signal arrives or a child ends."""
        if select.select([self._wakeups], [], [], seconds)[0]:
            os.read(self._wakeups, _CHUNK_BYTES)


@contextmanager
def catching_interruptions() -> Iterator[Interruptions]:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    interruptions = Interruptions(reader)
    numbers = [signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGQUIT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # It is ignored under nohup.
        numbers.append(signal.SIGHUP)
    handlers = {number: signal.signal(number, interruptions.handle) for number in numbers}
    wakeups = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    try:
        yield interruptions
    finally:
        signal.set_wakeup_fd(wakeups)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        os.close(reader)
        os.close(writer)


def execute(record: E, variables: dict[str, str], interruptions: Interruptions, *, keep_stdout: bool) -> E:
    """Returns the record with its ending filled in. Under `keep_stdout`, all live output goes to stderr."""
    tees = (_Tee(Path(record.stdout_log), 2 if keep_stdout else 1), _Tee(Path(record.stderr_log), 2))
    started = time.monotonic()
    try:
        tree = ProcessTree(record.command, {**os.environ, **variables}, tees[0].inlet, tees[1].inlet)
    finally:
        for tee in tees:
            os.close(tee.inlet)
    try:
        status = _watch(tree, tees, interruptions, deadline=started + record.timeout_seconds)
        duration = time.monotonic() - started
        if tree.returncode is not None:
            # A filter such as `> >(tee log)` outlives the shell by a moment.
            _wait_for(tees, seconds=_LAST_WORDS_SECONDS)
    finally:
        ctrl_c = [signal.SIGINT] if interruptions.received == signal.SIGINT else []
        tree.end(*ctrl_c, signal.SIGTERM)
        _drain(tees, interruptions)
    for tee in tees:
        if tee.log_error:
            raise tee.log_error

    code = tree.returncode
    killer = -code if code is not None and code < 0 else None
    return replace(
        record,
        status=status,
        exit_code=None if killer else code,
        signal=_signal_name(interruptions.received if status == "interrupted" else killer),
        duration_seconds=round(duration, 3),
    )


class _Tee(threading.Thread):
    """Copies a pipe to a log and a live stream. In a thread, a slow reader cannot delay the deadline."""

    def __init__(self, log: Path, live: int) -> None:
        super().__init__(daemon=True)
        self._log = log.open("wb")
        self._live: int | None = live
        self._outlet, self.inlet = os.pipe()
        self.finishing = False
        self.log_error: OSError | None = None
        self.start()

    def run(self) -> None:
        try:
            with self._log:
                for chunk in self._chunks():
                    self._log.write(chunk)
                    self._log.flush()
                    self._show(chunk)
        except OSError as error:
            self.log_error = OSError(error.errno, error.strerror, self._log.name)
        finally:
            os.close(self._outlet)

    def _chunks(self) -> Iterator[bytes]:
        while not self.finishing:
            if select.select([self._outlet], [], [], _TICK_SECONDS)[0]:
                if not (chunk := os.read(self._outlet, _CHUNK_BYTES)):
                    return
                yield chunk
        # A process that could not be ended may hold the pipe for ever, so only what is in it now counts.
        if select.select([self._outlet], [], [], 0)[0]:
            yield os.read(self._outlet, _LARGEST_PIPE_BYTES)

    def _show(self, chunk: bytes) -> None:
        while chunk and self._live is not None:
            try:
                chunk = chunk[os.write(self._live, chunk) :]
            except BlockingIOError:
                select.select([], [self._live], [])
            except OSError:
                self._live = None  # The reader left, as `head` does. The log goes on.


def _watch(
    tree: ProcessTree, tees: tuple[_Tee, ...], interruptions: Interruptions, deadline: float
) -> RecordStatus:
    while True:
        tree.reap()
        if tree.returncode is not None:
            return "succeeded" if tree.returncode == 0 else "failed"
        if interruptions.received:
            return "interrupted"
        if any(tee.log_error for tee in tees):
            return "failed"
        if (left := deadline - time.monotonic()) <= 0:
            return "timeout"
        interruptions.sleep(min(left, 1.0))


def _wait_for(tees: tuple[_Tee, ...], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for tee in tees:
        tee.join(max(0.0, deadline - time.monotonic()))


def _drain(tees: tuple[_Tee, ...], interruptions: Interruptions) -> None:
    """Waits for a slow reader such as a pager, unless the user wants out."""
    for tee in tees:
        tee.finishing = True
    while any(tee.is_alive() for tee in tees):
        _wait_for(tees, seconds=_LAST_WORDS_SECONDS)
        if interruptions.received:
            return


def _signal_name(number: int | None) -> str | None:
    if number is None:
        return None
    return {known.value: known.name for known in signal.Signals}.get(number, f"signal {number}")
