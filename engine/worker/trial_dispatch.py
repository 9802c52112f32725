"""Handing trials to workers: each takes what it has room for, from the user who has the fewest running.

PgQueuer takes jobs by entrypoint, so a trial's entrypoint spells out whose it is and what it needs.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

import asyncpg
from pgqueuer.models import Job
from pgqueuer.ports.repository import EntrypointExecutionParameter
from pgqueuer.qm import QueueManager
from pgqueuer.types import QueueEntrypoint

from runstone.engine.domain.availability import WorkspaceOffer
from runstone.engine.log.database import Connection, Queryable
from runstone.engine.settings import WorkerSettings
from runstone.engine.worker.dispatch import Dispatcher, Handler
from runstone.engine.worker.jobs import holder_of, queries_on

SHARED_LANE = "trials"

_WAITING = """
SELECT entrypoint, count(*) FILTER (WHERE in_hand),
    min(id) FILTER (WHERE NOT in_hand AND execute_after < now())
FROM pgqueuer, LATERAL (SELECT status = 'picked' AND heartbeat >= now() - $2::interval AS in_hand) lease
WHERE starts_with(entrypoint, $1) AND status IN ('queued', 'picked') GROUP BY entrypoint
"""


class Demand(NamedTuple):
    """What a trial needs of a worker. It takes one of its places for each core that it asks for."""

    environment: str
    places: int
    memory_mb: int
    network: bool
    owner: str

    def spelled(self) -> str:
        return f"{self.environment} {self.places} {self.memory_mb} {self.network:d} {self.owner}"

    @classmethod
    def of(cls, entrypoint: str) -> "Demand":
        _, environment, places, memory_mb, network, owner = entrypoint.split(" ", 5)
        return cls(environment, int(places), int(memory_mb), network == "1", owner)


def _prefix(lane: str) -> str:
    return f"{lane}:trial "


async def offer_trials(connection: Connection, episode_id: str, trials: Mapping[str, Demand]) -> None:
    """Queues those that have no job."""
    prefix = _prefix(await holder_of(connection, episode_id) or SHARED_LANE)
    with_jobs = await _with_jobs(connection, prefix, trials)
    if jobless := [trial for trial in trials if trial not in with_jobs]:
        await queries_on(connection).enqueue(
            [prefix + trials[trial].spelled() for trial in jobless],
            [trial.encode() for trial in jobless],
            [0] * len(jobless),
        )


async def _with_jobs(database: Queryable, prefix: str, trials: Mapping[str, Demand]) -> set[str]:
    rows = await database.fetch(
        "SELECT payload FROM pgqueuer WHERE entrypoint = ANY($1)",
        list({prefix + demand.spelled() for demand in trials.values()}),
    )
    return {payload.decode() for (payload,) in rows}


class TrialDispatcher(Dispatcher):
    """`offer` gives what the worker has for trials at that moment."""

    def __init__(
        self,
        url: str,
        lane: str,
        settings: WorkerSettings,
        handle: Handler,
        offer: Callable[[], WorkspaceOffer | None],
    ) -> None:
        super().__init__(url, lane, settings, handle)
        self._offer, self._batch_size, self._max_jobs = offer, 1, None
        self._in_hand: list[Demand] = []

    def _new_manager(self, connection: Connection) -> QueueManager:
        dispatcher = self

        class Manager(QueueManager):
            def fetch_jobs(self, *_: Any, **__: Any) -> AsyncGenerator[Job, None]:
                return dispatcher._fetch(self)

            async def _effective_dequeue_timeout(self, dequeue_timeout: timedelta) -> timedelta:
                # PgQueuer would poll fast while any job waits. Room is made by a job's end, which notifies.
                return dequeue_timeout

        return Manager(queries_on(connection))

    def _register(self) -> None:
        """Entrypoints are registered as they are met."""

    async def _fetch(self, manager: QueueManager) -> AsyncGenerator[Job, None]:
        lease = timedelta(seconds=self._settings.lease_seconds)
        with contextlib.suppress(asyncpg.InsufficientResourcesError):
            while not manager.shutdown.is_set() and (name := await self._next_entrypoint(manager, lease)):
                if name not in manager.entrypoint_registry:
                    manager.entrypoint(name)(self._take)
                wanted = {name: EntrypointExecutionParameter(concurrency_limit=0)}
                if not (
                    jobs := await manager.queries.dequeue(1, wanted, manager.queue_manager_id, None, lease)
                ):
                    return
                if jobs[0].id not in manager.job_context:
                    self._in_hand.append(Demand.of(name))
                    yield jobs[0]

    async def _next_entrypoint(self, manager: QueueManager, lease: timedelta) -> QueueEntrypoint | None:
        """A trial whose turn it is, but which does not fit yet, is not passed over: it might never fit."""
        offer = self._offer()
        if not offer or sum(each.places for each in self._in_hand) >= offer.places:
            return None
        running: Counter[str] = Counter()
        waiting = []
        rows: list[dict[str, Any]] = await manager.queries.driver.fetch(_WAITING, _prefix(self._lane), lease)
        for row in rows:
            name, in_hand, oldest = row.values()
            demand = Demand.of(name)
            running[demand.owner] += in_hand
            if oldest and demand.environment in self._environments and demand.network <= offer.network:
                waiting.append((demand, oldest, name))
        if not waiting:
            return None
        demand, _, name = min(waiting, key=lambda each: (running[each[0].owner], each[1]))
        return QueueEntrypoint(name) if not self._in_hand or _fit([*self._in_hand, demand], offer) else None

    def _begin(self, job: Job) -> asyncio.Future[float | None]:
        # A trial runs on when the connection is lost, and keeps its room until it ends.
        handling = super()._begin(job)
        handling.add_done_callback(lambda _: self._in_hand.remove(Demand.of(job.entrypoint)))
        return asyncio.shield(handling)


def _fit(demands: list[Demand], offer: WorkspaceOffer) -> bool:
    places, memory_mb = sum(each.places for each in demands), sum(each.memory_mb for each in demands)
    return places <= offer.places and memory_mb <= offer.memory_mb
