"""What a worker's episodes share on their way to providers: users' accounts, caps, and places."""

import asyncio
from functools import partial
from weakref import WeakValueDictionary

from runstone.engine.domain import events
from runstone.engine.domain.episode.lifecycle import Lifecycle
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.trial.state import TrialState
from runstone.engine.errors import InvalidInput
from runstone.engine.gateway.budget import Budget
from runstone.engine.gateway.channel import Channel, RecordLoss
from runstone.engine.gateway.shared_cap import SharedCap, shared_cap_of
from runstone.engine.gateway.spending import Account
from runstone.engine.gateway.trial_budget import TrialBudget
from runstone.engine.gateway.waits import Occupancy
from runstone.engine.log.store import EventLog
from runstone.engine.providers.client import ModelClient
from runstone.engine.settings import Limits


class Gateway:
    def __init__(self, models: ModelClient, log: EventLog, limits: Limits) -> None:
        self._models, self._log, self._limits = models, log, limits
        self._accounts: dict[str, Account] = {}
        self._shared_caps: WeakValueDictionary[str, SharedCap] = WeakValueDictionary()
        self._occupancies: WeakValueDictionary[str, Occupancy] = WeakValueDictionary()
        self._queues: WeakValueDictionary[tuple[str | None, str], asyncio.Semaphore] = WeakValueDictionary()

    def budget(self, episode: Lifecycle) -> Budget:
        return Budget(episode, self._account(episode.spec.payer))

    def trial_budget(self, episode: EpisodeState, trial: TrialState) -> Budget:
        return TrialBudget(self._log, episode, trial, self._account(episode.spec.payer))

    def _account(self, owner: str) -> Account:
        if owner not in self._accounts:
            self._accounts[owner] = Account(self._log.pool, self._limits, owner)
        return self._accounts[owner]

    async def _shared_cap(self, episode_id: str, spec: events.EpisodeSpec) -> SharedCap | None:
        """Every episode that shares a cap has one of its own too, which spares the rest this query."""
        cap_id = spec.max_cost_nanodollars and await shared_cap_of(self._log.pool, episode_id)
        return self._shared_caps.setdefault(cap_id, SharedCap(self._log.pool, cap_id)) if cap_id else None

    def channel(
        self, episode_id: str, spec: events.EpisodeSpec, model: str, budget: Budget, record: RecordLoss
    ) -> Channel:
        try:
            concurrency = self._models.concurrency(model)
        except InvalidInput:
            concurrency = 1  # The first call will say what is wrong.
        # However many episodes a user has, they hold one provider's worth of places in its queue.
        queues = [
            self._queues.setdefault((whose, model.partition(":")[0]), asyncio.Semaphore(concurrency))
            for whose in (spec.payer, None)
        ]
        occupancy = self._occupancies.setdefault(episode_id, Occupancy())
        occupancy.most = max(occupancy.most, concurrency)
        shared_cap = partial(self._shared_cap, episode_id, spec)
        return Channel(
            self._models, model, concurrency, queues, occupancy, budget, shared_cap, self._log.outages, record
        )
