"""Loops that must outlive a restart of whatever they depend on."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

import structlog

from runstone.engine.errors import Unavailable
from runstone.engine.log.database import OUTAGES

RESTART_SECONDS = 0.5

logger = structlog.get_logger()


async def keep_running(name: str, loop: Callable[[], Awaitable[object]]) -> None:
    """Starts `loop` again whenever it raises, until it returns or is cancelled."""
    last_problem = None
    while True:
        try:
            await loop()
        except Exception as error:
            if repr(error) != last_problem:
                expected = isinstance(error, (*OUTAGES, Unavailable))
                logger.warning("restarting", loop=name, problem=repr(error), exc_info=not expected)
            last_problem = repr(error)
            await asyncio.sleep(RESTART_SECONDS)
        else:
            return


def every(seconds: float, action: Callable[[], Awaitable[object]]) -> Callable[[], Awaitable[None]]:
    async def loop() -> None:
        while True:
            await action()
            await asyncio.sleep(seconds)

    return loop


@contextlib.asynccontextmanager
async def in_background(**loops: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(keep_running(name, loop), name=name) for name, loop in loops.items()]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
