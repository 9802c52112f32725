"""The cap on a container's storage. Few filesystems give one a quota, so its use is measured."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from shlex import join

from runstone.sandbox.workspace.container import WorkspaceContainer
from runstone.sandbox.workspace.engine import or_lost
from runstone.sandbox.workspace.results import BadImage, WorkspaceLost

MEASURING_SECONDS = 3.0

Measure = Callable[[], Awaitable[int]]


async def volume_growth(gauge: WorkspaceContainer, volumes: Sequence[str]) -> Measure:
    """The engine leaves volumes out of a container's size. `gauge` sees them, and no agent can touch it."""

    async def size() -> int | None:
        total = (await gauge.ask(f"du -skc -- {join(volumes)}")).split()[-2:]
        return int(total[0]) * 1024 if total and total[0].isdecimal() else None

    if (first := await size()) is None:
        raise BadImage("The image has a VOLUME, and no `du` with which to keep that within its storage.")

    async def growth() -> int:
        return max(0, (await size() or 0) - first)

    return growth


async def watch_storage(container: WorkspaceContainer, in_volumes: Measure | None) -> None:
    """Stops whatever grows past the limit. Far past it, the container is removed."""
    allowed = limit = container.resources.storage_mb * 2**20
    pause = MEASURING_SECONDS
    while True:
        await asyncio.sleep(pause)
        started = time.monotonic()
        with suppress(WorkspaceLost):
            async with or_lost():
                size = (await container.docker.show(size=True)).get("SizeRw") or 0
            size += await in_volumes() if in_volumes else 0
            if size > allowed:
                container.times_over_storage += 1
                if size > limit + container.engine.settings.max_storage_mb * 2**20:
                    container.begin_removal()
                    return
                await container.stop_processes()
            allowed = max(limit, size + 2**20 if size > limit else 0)
        pause = max(MEASURING_SECONDS, 10 * (time.monotonic() - started))
