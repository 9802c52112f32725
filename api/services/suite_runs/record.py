"""A suite run as the log has it: its own stream, and where each of its episodes stands."""

from collections.abc import Sequence
from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.episode.lifecycle import EpisodeStatus
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.registry import shapes_in
from runstone.engine.domain.events.suite_run import SuiteRunCancelled, SuiteRunRecapped, SuiteRunStarted
from runstone.engine.errors import NotFound
from runstone.projections.history import queries as history
from runstone.projections.rows import as_key


class SuiteRecord(NamedTuple):
    """`episodes` are in the order of the cells."""

    id: str
    started: SuiteRunStarted
    created_us: int
    max_cost_nanodollars: int | None
    cancelled: bool
    episodes: Sequence[Summary]

    @property
    def cost_nanodollars(self) -> int:
        return sum(each.cost_nanodollars for each in self.episodes)

    @property
    def status(self) -> EpisodeStatus:
        statuses = {each.status for each in self.episodes}
        if statuses in ({"queued"}, {"completed"}):
            return statuses.pop()
        if any(each.is_open for each in self.episodes):
            return "running"
        return "cancelled" if self.cancelled or "failed" not in statuses else "failed"


async def read_suite_run(platform: Platform, caller: Caller, suite_run_id: str) -> SuiteRecord:
    """Owners can always follow their own."""
    types = wire.wire_types(*shapes_in("suite_run"))
    stored = await platform.log.read_stream(as_key(suite_run_id), types=types)
    recorded = [row.decoded().event for row in stored]
    started = next((event for event in recorded if isinstance(event, SuiteRunStarted)), None)
    if not (started and started.owner == caller.user and caller.has("run:episodes")):
        caller.require("read:episodes")
    if started is None:
        raise NotFound(f"There is no suite run {suite_run_id[:200]!r}.", code="SUITE_RUN_NOT_FOUND")
    caps = [
        each.max_cost_nanodollars for each in recorded if isinstance(each, SuiteRunStarted | SuiteRunRecapped)
    ]
    await platform.projector.caught_up("history")
    return SuiteRecord(
        id=suite_run_id,
        started=started,
        created_us=stored[0].time_us,
        max_cost_nanodollars=caps[-1],
        cancelled=any(isinstance(event, SuiteRunCancelled) for event in recorded),
        episodes=await history.episodes_by_id(platform.pool, [cell.episode for cell in started.cells]),
    )
