"""What each user has started and spent, by the minute, so that a day's total never takes long to add up."""

from msgspec import Struct

from runstone.engine.domain.generation import Usage
from runstone.engine.log.database import Connection
from runstone.projections.rows import as_key, for_each

MINUTE_US = 60_000_000
# A provider can report any number, and none may overflow the column.
MAX_TOKENS_OF_A_CALL = 2**31


class _Minute(Struct, gc=False):
    latest_us: int = 0
    episodes: int = 0
    tokens: int = 0


class Ledger:
    """One batch's additions to the usage table."""

    def __init__(self) -> None:
        self._minutes: dict[tuple[str, int], _Minute] = {}

    def add(self, owner: str, time_us: int, episodes: int = 0, tokens: int = 0) -> None:
        key = owner, time_us // MINUTE_US
        minute = self._minutes.get(key)
        if minute is None:
            minute = self._minutes[key] = _Minute()
        minute.latest_us = time_us
        minute.episodes += episodes
        minute.tokens += tokens

    def spend(self, owner: str, time_us: int, usage: Usage) -> None:
        tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
        if tokens > 0:
            self.add(owner, time_us, 0, min(tokens, MAX_TOKENS_OF_A_CALL))

    async def write(self, connection: Connection, schema: str) -> None:
        await for_each(
            connection,
            f"INSERT INTO {schema}.usage AS old VALUES ($1, $2, $3, $4, $5) ON CONFLICT (owner, minute)"
            " DO UPDATE SET latest_us = $2, episodes = old.episodes + $3, tokens = old.tokens + $4",
            [
                (number, minute.latest_us, minute.episodes, minute.tokens, as_key(owner))
                for (owner, number), minute in self._minutes.items()
            ],
        )
