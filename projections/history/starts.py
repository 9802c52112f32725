"""How many episodes each user has started, by the minute, so that a day's total is quick to add up."""

from runstone.engine.domain.allowance import MINUTE_US, Use
from runstone.engine.log.database import Connection
from runstone.projections.rows import as_key, for_each


class Starts:
    """One batch's additions to the table."""

    def __init__(self) -> None:
        self._minutes: dict[tuple[str, int], Use] = {}

    def add(self, owner: str, time_us: int) -> None:
        key = owner, time_us // MINUTE_US
        self._minutes[key] = Use(time_us, self._minutes[key].amount + 1 if key in self._minutes else 1)

    async def write(self, connection: Connection, schema: str) -> None:
        await for_each(
            connection,
            f"INSERT INTO {schema}.starts AS old VALUES ($1, $2, $3, $4) ON CONFLICT (owner, minute)"
            " DO UPDATE SET latest_us = $2, episodes = old.episodes + $3",
            [(minute, *use, as_key(owner)) for (owner, minute), use in self._minutes.items()],
        )
