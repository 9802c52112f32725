"""Every container of one process: the spares that no one has used, and those that belong to a session."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from typing import Any

from runstone.sandbox.python.container import Container
from runstone.sandbox.python.profile import SandboxFailure

_PARKED_PER_SLOT = 8
_PAUSE_AFTER_FAILURE_SECONDS = 2


class Stock:
    def __init__(self, new_container: Callable[[], Container], slots: int) -> None:
        self._new_container = new_container
        self._slots = slots
        self._all: set[Container] = set()
        # Started ahead of need, and since when.
        self._spares: dict[Container, float] = {}
        # Used and idle, oldest first: whose each is, and since when.
        self._parked: dict[Container, tuple[Hashable, float]] = {}
        self._starting = 0
        self._wanted = 0
        self._changed = asyncio.Event()
        self._chores: set[asyncio.Task[None]] = set()
        self.closed = False
        self._failed_at = 0.0
        # Why the latest start failed, until one succeeds.
        self.failure: Exception | None = None

    async def take(self, session: Hashable) -> Container:
        """One of the session's own, or else a spare: whichever is ready first."""
        known_failure = self.failure
        self._wanted += 1
        try:
            while not self.closed:
                self._drop_dead()
                if own := self.parked(session):
                    del self._parked[own[-1]]
                    return own[-1]
                if self._spares:
                    return self._spares.popitem()[0]
                if self.failure and self.failure is not known_failure:
                    raise SandboxFailure(str(self.failure)) from self.failure
                self._start_up_to(self._wanted)
                self._changed.clear()
                await self._changed.wait()
        finally:
            self._wanted -= 1
        raise SandboxFailure("The sandbox is closed.")

    async def prove(self) -> None:
        """Starts a container, which stays as a spare. Raises SandboxFailure."""
        self.keep_as_spare(await self.take(self))

    def keep_as_spare(self, container: Container) -> None:
        self._spares[container] = time.monotonic()

    def park(self, container: Container, session: Hashable) -> None:
        self._parked[container] = session, time.monotonic()
        if len(self._parked) > _PARKED_PER_SLOT * self._slots:
            self.discard(next(iter(self._parked)))
        self._changed.set()

    def parked(self, session: Hashable) -> list[Container]:
        return [container for container, (owner, _) in self._parked.items() if owner is session]

    def discard(self, container: Container) -> None:
        self._parked.pop(container, None)
        self._spares.pop(container, None)
        if container in self._all:
            self._all.remove(container)
            self._in_background(container.destroy())

    def discard_idle(self, seconds: float) -> None:
        parked = {container: since for container, (_, since) in self._parked.items()}
        # A spare that someone is waiting for is not idle.
        for container, since in (parked if self._wanted else parked | self._spares).items():
            if time.monotonic() - since >= seconds:
                self.discard(container)

    def replenish(self, spares: int) -> None:
        self._drop_dead()
        if not self.failure or time.monotonic() - self._failed_at >= _PAUSE_AFTER_FAILURE_SECONDS:
            self._start_up_to(min(spares, self._slots))

    async def close(self) -> None:
        self.closed = True
        self._changed.set()
        for container in list(self._all):
            self.discard(container)
        while self._chores:
            await asyncio.wait(self._chores)

    def _drop_dead(self) -> None:
        for container in [held for held in (*self._spares, *self._parked) if not held.usable]:
            self.discard(container)

    def _start_up_to(self, spares: int) -> None:
        while not self.closed and len(self._spares) + self._starting < spares:
            self._starting += 1
            self._in_background(self._start())

    async def _start(self) -> None:
        """Never cancelled: a creation that is abandoned half-way could leave a container behind."""
        container = self._new_container()
        try:
            await container.start()
        except Exception as failure:
            self.failure, self._failed_at = failure, time.monotonic()
        else:
            self.failure = None
        self._starting -= 1
        self._changed.set()
        if self.failure or self.closed:
            await container.destroy()
        else:
            self._all.add(container)
            self.keep_as_spare(container)

    def _in_background(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
