"""Keeps the event that each list shows: the latest publication or binding, or the definition."""

from collections.abc import Sequence
from typing import assert_never, cast, get_args

from runstone.engine.domain.events import catalog, wire
from runstone.engine.domain.events.suite_run import SuiteRunStarted
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.log.database import Connection
from runstone.projections.projection import Projection
from runstone.projections.rows import END_OF_LOG, as_key, copy, for_each

TABLES = """
CREATE TABLE {schema}.listings (
    kind text COLLATE "C",
    key text COLLATE "C",
    owner text COLLATE "C" NOT NULL,
    words text COLLATE "C" NOT NULL,
    document bytea NOT NULL,
    stream text COLLATE "C" NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE TABLE {schema}.submissions (
    position bigint PRIMARY KEY,
    owner text COLLATE "C" NOT NULL,
    document bytea NOT NULL
);
"""

INDEXES = """
CREATE INDEX ON {schema}.listings (kind, owner, key);
CREATE INDEX ON {schema}.submissions (owner, position);
"""

_Listed = (
    catalog.ChallengePublished
    | catalog.SkillPublished
    | catalog.HarnessPublished
    | catalog.EnvironmentDefined
    | catalog.EnvironmentBound
    | catalog.Submitted
    | SuiteRunStarted
)


def newest_first(position: int) -> str:
    """A key that sorts a later event before an earlier one."""
    return f"{END_OF_LOG - position:019d}"


async def apply(connection: Connection, schema: str, batch: Sequence[Recorded]) -> None:
    listings, submissions = [], []
    for recorded in batch:
        document = wire.encode(recorded)
        stored = (document, recorded.stream)
        match event := cast("_Listed", recorded.event):
            case catalog.ChallengePublished():
                words = f"{event.slug} {event.title}".casefold()
                listings.append(("challenge", event.slug, event.owner, as_key(words), *stored))
            case catalog.SkillPublished():
                listings.append(("skill", f"{event.owner}/{event.name}", event.owner, "", *stored))
            case catalog.HarnessPublished():
                listings.append(("harness", f"{event.owner}/{event.name}", event.owner, "", *stored))
            case catalog.EnvironmentDefined():
                listings.append(("environment", event.name, event.owner, "", *stored))
            case catalog.EnvironmentBound():
                listings.append(("binding", recorded.stream, event.name, "", *stored))
            case SuiteRunStarted():
                listings.append(("suite_run", newest_first(recorded.position), event.owner, "", *stored))
            case catalog.Submitted():
                submissions.append((recorded.position, event.owner, document))
            case _:
                assert_never(event)
    await for_each(
        connection,
        f"INSERT INTO {schema}.listings VALUES ($1, $2, $3, $4, $5, $6)"
        " ON CONFLICT (kind, key) DO UPDATE SET owner = $3, words = $4, document = $5",
        listings,
    )
    await copy(connection, schema, "submissions", submissions)


CATALOG = Projection("catalog", 2, get_args(_Listed), TABLES, apply, INDEXES)
