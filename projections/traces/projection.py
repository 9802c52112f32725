"""A thin row for each call. Its model, duration, tokens and hashes stay in the log, under its version."""

from collections.abc import Sequence
from typing import cast, get_args

from runstone.engine.domain import events
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.log.database import Connection
from runstone.projections.projection import Projection
from runstone.projections.rows import copy

Call = events.CallEvent | events.JudgeResponded | events.SandboxResult | events.CheckerResult

TABLES = """
CREATE TABLE {schema}.calls (
    version integer NOT NULL,
    private boolean NOT NULL,
    episode text COLLATE "C" NOT NULL
)
"""


async def apply(connection: Connection, schema: str, batch: Sequence[Recorded]) -> None:
    rows = [(recorded.version, cast("Call", recorded.event).private, recorded.stream) for recorded in batch]
    await copy(connection, schema, "calls", rows)


TRACES = Projection(
    name="traces",
    code_version=1,
    reads=get_args(Call),
    tables=TABLES,
    apply=apply,
    indexes="CREATE INDEX ON {schema}.calls (episode, version)",
)
