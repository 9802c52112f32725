"""A thin row for each call. Its model, duration, tokens and hashes stay in the log, under its version."""

from collections.abc import Sequence

from runstone.engine.domain.events.registry import EVENT_TYPES
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.privacy import has_private_facts
from runstone.engine.log.database import Connection
from runstone.projections.projection import Projection
from runstone.projections.rows import copy

TABLES = """
CREATE TABLE {schema}.calls (
    version integer NOT NULL,
    private boolean NOT NULL,
    episode text COLLATE "C" NOT NULL
)
"""


async def apply(connection: Connection, schema: str, batch: Sequence[Recorded]) -> None:
    rows = [(recorded.version, has_private_facts(recorded.event), recorded.stream) for recorded in batch]
    await copy(connection, schema, "calls", rows)


TRACES = Projection(
    name="traces",
    code_version=1,
    reads=tuple(each.shape for each in EVENT_TYPES if each.trace),
    tables=TABLES,
    apply=apply,
    indexes="CREATE INDEX ON {schema}.calls (episode, version)",
)
