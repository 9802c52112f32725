"""Running async work beside a command, so that a signal always ends it: in good order, or else in time."""

import asyncio
import contextlib
import os
import resource
import signal
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import uvloop

from runstone.cli.collector import keep_for_good

T = TypeVar("T")

# What closing may take beyond a worker's drain, before the process ends without it.
CLOSING_SECONDS = 9


@contextlib.contextmanager
def in_thread(context: contextlib.AbstractAsyncContextManager[T], drain_seconds: float = 0) -> Iterator[T]:
    """Keeps an async context open on a loop of its own, while the command goes on in this thread.

    Signals arrive here, so they are heard whatever that loop is waiting for.
    """
    opened: Future[T] = Future()
    finished: Future[None] = Future()
    closed: Future[None] = Future()

    async def keep_open() -> None:
        task, asked = asyncio.current_task(), asyncio.wrap_future(finished)
        asked.add_done_callback(lambda _: opened.done() or (task and task.cancel()))
        async with context as value:
            opened.set_result(value)
            await asked

    def run() -> None:
        try:
            _run_loop(keep_open())
        except BaseException as error:
            (closed if opened.done() else opened).set_exception(error)
        if not closed.done():
            closed.set_result(None)

    with stopping_within(drain_seconds):
        threading.Thread(target=run, daemon=True).start()
        try:
            yield result_of(opened)
        finally:
            finished.set_result(None)
            result_of(closed)


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, but a signal cancels it in good order and in bounded time."""

    @contextlib.asynccontextmanager
    async def done() -> AsyncIterator[T]:
        yield await work

    with in_thread(done()) as result:
        return result


def result_of(future: Future[T]) -> T:
    """Python hears a signal only when it wakes, and one that lands just before a wait does not wake it."""
    while not wait([future], 0.1).done:
        pass
    return future.result()


def wait_for_signal() -> None:
    result_of(Future[None]())


def _run_loop(main: Coroutine[Any, Any, T]) -> T:
    # Every open stream and model call is a descriptor, and the usual soft limit is only 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
    keep_for_good()
    return uvloop.run(main)


@contextlib.contextmanager
def stopping_within(drain_seconds: float) -> Iterator[None]:
    """SIGINT, SIGTERM and SIGHUP unwind as Ctrl-C does. A second one, or the deadline, ends the process."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]
    deadline = threading.Timer(drain_seconds + CLOSING_SECONDS, os._exit, [1])
    deadline.daemon = True

    def stop(number: int, _frame: object) -> None:
        if number == signal.SIGHUP:
            # Writing to a terminal that has gone is an error, which would cut the unwinding short.
            for descriptor in terminals:
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        if deadline.ident is None:
            deadline.start()
            raise KeyboardInterrupt
        # A closing terminal sends SIGHUP more than once.
        if number != signal.SIGHUP:
            os._exit(128 + number)

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = (signal.SIGINT, signal.SIGTERM, *(() if under_nohup else (signal.SIGHUP,)))
    earlier = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        # Once stopping, the deadline also covers whatever would hold up the interpreter's exit.
        if deadline.ident is None:
            for number, handler in earlier.items():
                signal.signal(number, handler)
