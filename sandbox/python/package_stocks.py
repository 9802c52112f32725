"""A sandbox's containers for each set of wheels. What goes wrong with one set touches no other work."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from runstone.sandbox.packages.wheel import PackagesUnavailable, Wheels
from runstone.sandbox.python.container import Container, Host
from runstone.sandbox.python.profile import Execution, Outcome, SandboxFailure
from runstone.sandbox.python.spares import Stock

if TYPE_CHECKING:
    from runstone.sandbox.packages.target import Target

# How long a failure stands, so that an index is not asked again for every waiting episode.
RETRY_SECONDS = 15

_PROBE = b"""
import os, sys
try:
    glibc = os.confstr("CS_GNU_LIBC_VERSION").split()[1]
except (OSError, ValueError, AttributeError):
    glibc = ""
print("%d.%d.%d" % sys.version_info[:3], os.uname().machine, glibc, sep=",", end="")
"""


class PackageStocks:
    """While `preloads` is off, no package's code runs with the supervisor's privileges."""

    def __init__(self, host: Host, slots: int, run: Callable[[Execution], Awaitable[Outcome]]) -> None:
        self.preloads = True
        self._host, self._slots, self._run = host, slots, run
        self._preparing: dict[Wheels, asyncio.Task[Stock | PackagesUnavailable]] = {}
        self._failed_at: dict[Wheels, float] = {}
        self._ready: dict[Wheels, Stock] = {}
        self._target: Target | None = None

    def ready(self) -> list[Stock]:
        return list(self._ready.values())

    async def stock(self, wheels: Wheels) -> Stock:
        """Raises PackagesUnavailable. The image goes on being made if the caller stops waiting."""
        if wheels in self._failed_at and time.monotonic() - self._failed_at[wheels] >= RETRY_SECONDS:
            del self._failed_at[wheels], self._preparing[wheels]
        if wheels not in self._preparing:
            self._preparing[wheels] = asyncio.create_task(self._prepare(wheels))
        prepared = await asyncio.shield(self._preparing[wheels])
        if isinstance(prepared, PackagesUnavailable):
            raise PackagesUnavailable(str(prepared))
        return prepared

    async def wheels_for(self, requirements: Sequence[str], recorded: Wheels = ()) -> Wheels:
        """Those `recorded` for them, unless they are for another Python. Raises PackagesUnavailable."""
        from runstone.sandbox.packages.store import resolve

        target = await self._find_target()
        return (
            recorded
            if recorded and not target.misfit_among(recorded)
            else await resolve(requirements, target)
        )

    async def _find_target(self) -> "Target":
        """Asked of the image itself, since an operator's may be nothing like this host."""
        from runstone.sandbox.packages.target import Target, glibc_minor, like_this_host

        if self._target is None and self._host.has_own_python:
            self._target = like_this_host()
        if self._target is None:
            outcome = await self._run(Execution(_PROBE, b"", timeout_seconds=30))
            version, machine, glibc = outcome.stdout.decode().split(",")
            self._target = Target(version, machine, glibc_minor(glibc))
        return self._target

    async def close(self) -> None:
        for task in self._preparing.values():
            task.cancel()
        await asyncio.gather(*self._preparing.values(), return_exceptions=True)
        await asyncio.gather(*(stock.close() for stock in self._ready.values()))

    async def _prepare(self, wheels: Wheels) -> Stock | PackagesUnavailable:
        from runstone.sandbox.packages.store import require_fit

        try:
            require_fit(wheels, target := await self._find_target())
            host = await self._host.with_packages(wheels, target)
            stock = self._ready[wheels] = Stock(partial(self._container, host), self._slots)
            await stock.prove()
        except Exception as failure:
            if broken := self._ready.get(wheels):
                await broken.close()
                del self._ready[wheels]
            self._failed_at[wheels] = time.monotonic()
            if isinstance(failure, PackagesUnavailable):
                return failure
            cause = failure if isinstance(failure, SandboxFailure) else repr(failure)
            return PackagesUnavailable(f"A container with the packages did not start. {cause}")
        return stock

    def _container(self, host: Host) -> Container:
        container = host.container()
        container.has_packages, container.preloads = True, self.preloads
        return container
