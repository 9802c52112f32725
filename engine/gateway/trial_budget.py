"""An episode's cap on cost, where its trials spend on many workers. With no cap, nothing is shared."""

import asyncio
from functools import partial

from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.generation import Usage
from runstone.engine.domain.trial.state import TrialState
from runstone.engine.gateway.budget import Budget
from runstone.engine.gateway.spending import MAX_OF_A_CALL, Account
from runstone.engine.halting import Halt
from runstone.engine.log.database import Queryable
from runstone.engine.log.store import EventLog
from runstone.engine.providers.adapters.reader import Tokens
from runstone.engine.providers.settings import Price

# Only near the cap, and until one call's cost is known, does a call wait for others to end.
ASK_AGAIN_SECONDS = 0.1
# A call of a worker that has been silent for this long is no longer in flight.
CALL_LAPSES_SECONDS = 30
# The row for all draws that had their answers when the episode's latest attempt began.
_ANSWERED = -1

_LOCK = "SELECT pg_advisory_xact_lock(2, hashtext($1))"
_WRITE = """
INSERT INTO trial_costs AS old VALUES ($1, $2, $3, $4, $5) ON CONFLICT (episode, draw)
DO UPDATE SET nanodollars = $3, dearest_call = greatest(old.dearest_call, $4), calling = $5
"""
_OTHERS = """
SELECT coalesce(sum(nanodollars) FILTER (WHERE draw <> $2), 0), max(dearest_call),
    count(*) FILTER (WHERE draw <> $2 AND calling IN (
        SELECT id FROM workers WHERE seen_at > now() - make_interval(secs => $3)))
FROM trial_costs WHERE episode = $1
"""


async def share_costs(log: EventLog, episode_id: str, episode: EpisodeState, under_way: list[int]) -> None:
    """Brings the rows level with the episode's stream. Trials that are `under_way` may know better."""
    costs = dict.fromkeys(under_way, 0) | {
        draw: spent.cost_nanodollars or 0 for draw, spent in episode.begun.items()
    }
    answered = episode.cost_nanodollars - _lost(episode) - sum(costs.values())
    async with log.transaction() as connection:
        await connection.execute(_LOCK, episode_id)
        await connection.execute(
            "DELETE FROM trial_costs WHERE episode = $1 AND draw <> ALL($2)", episode_id, list(costs)
        )
        await connection.execute(
            "INSERT INTO trial_costs AS old SELECT $1, * FROM unnest($2::integer[], $3::bigint[])"
            " ON CONFLICT (episode, draw)"
            " DO UPDATE SET nanodollars = greatest(old.nanodollars, excluded.nanodollars)",
            episode_id,
            [_ANSWERED, *costs],
            [answered, *costs.values()],
        )


async def forget_costs(database: Queryable, episode_id: str) -> None:
    await database.execute("DELETE FROM trial_costs WHERE episode = $1", episode_id)


def _lost(episode: EpisodeState) -> int:
    """No row holds it, since a trial records it in the episode's stream at once."""
    return episode.lost_spending.cost_nanodollars or 0


class TrialBudget(Budget):
    """One trial's view of it. `episode` is a state that is kept up to date."""

    def __init__(self, log: EventLog, episode: EpisodeState, trial: TrialState, account: Account) -> None:
        super().__init__(episode, account)
        self._log, self._episode, self._worker = log, episode, trial.worker
        self._key = trial.opened.episode, trial.opened.draw
        self._own = trial.usage.cost_nanodollars or 0
        self._last_call: int | None = None
        self._writing: asyncio.Task[object] | None = None

    async def reserve(self, model: str, halt: Halt) -> None:
        while True:
            await self._require_allowance()
            halt.check()
            if self._cap is None or await self._take_room(model):
                return
            async with halt.interrupting():
                await asyncio.sleep(ASK_AGAIN_SECONDS)

    def charge(self, model: str, usage: Usage, tokens: Tokens, price: Price | None) -> None:
        super().charge(model, usage, tokens, price)
        if (cost := usage.cost_nanodollars) is not None:
            self._last_call = min(cost, MAX_OF_A_CALL)
            self._own += self._last_call

    def free(self) -> None:
        if self._cap is not None:
            write = partial(self._log.pool.execute, _WRITE, *self._key, self._own, self._last_call, None)
            self._writing = asyncio.create_task(self._log.outages.outlast(write))

    async def flush(self) -> None:
        await self._written()
        await super().flush()

    async def _written(self) -> None:
        if self._writing:
            await self._writing

    async def _take_room(self, model: str) -> bool:
        await self._written()
        self._cap = self._episode.max_cost_nanodollars
        async with self._log.transaction() as connection:
            await connection.execute(_LOCK, self._key[0])
            ((others, dearest, self._in_flight),) = await connection.fetch(
                _OTHERS, *self._key, CALL_LAPSES_SECONDS
            )
            self._spent = max(int(others) + self._own + _lost(self._episode), self._episode.cost_nanodollars)
            self._dearest = {} if dearest is None else {model: dearest}
            self._require_under_cap()
            if has_room := self._has_room(model):
                await connection.execute(_WRITE, *self._key, self._own, None, self._worker)
        return has_room
