"""Folds each episode into one document, with a thin row for each step that settles."""

from collections.abc import Sequence

import msgspec

from runstone.engine.domain import events
from runstone.engine.domain.episode.provenance import level_of
from runstone.engine.domain.episode.summary import Summary, begin, fold
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.registry import shapes_in
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.log.database import Connection
from runstone.projections.history.starts import Starts
from runstone.projections.projection import Projection
from runstone.projections.rows import as_key, copy, earlier_episodes, for_each

TABLES = """
CREATE TABLE {schema}.episodes (
    position bigint NOT NULL,
    id text COLLATE "C" PRIMARY KEY,
    owner text COLLATE "C" NOT NULL,
    challenge text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    provenance text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL,
    landing boolean NOT NULL,
    regrades text COLLATE "C",
    document bytea NOT NULL
);
-- `episode` is its position. `passed` is NULL where the step failed, and such a row outlives a resume.
CREATE TABLE {schema}.steps (
    episode bigint NOT NULL,
    step integer NOT NULL,
    version integer NOT NULL,
    private boolean NOT NULL,
    passed boolean,
    points integer
);
CREATE TABLE {schema}.starts (
    minute bigint NOT NULL,
    latest_us bigint NOT NULL,
    episodes bigint NOT NULL,
    owner text COLLATE "C" NOT NULL,
    PRIMARY KEY (owner, minute)
);
"""

# There is none on position alone: the planner would walk it for a filter whose matches are all old.
INDEXES = """
CREATE INDEX ON {schema}.episodes (owner, position);
CREATE INDEX ON {schema}.episodes (challenge, position);
CREATE INDEX ON {schema}.episodes (model, position);
CREATE INDEX ON {schema}.episodes (provenance, position);
CREATE INDEX ON {schema}.episodes (status, position);
CREATE INDEX ON {schema}.episodes (owner) WHERE status IN ('queued', 'running');
CREATE INDEX ON {schema}.episodes (position) WHERE landing;
CREATE INDEX ON {schema}.episodes (regrades) WHERE regrades IS NOT NULL;
CREATE INDEX ON {schema}.steps (episode, step);
"""

decode_summary = msgspec.json.Decoder(Summary).decode


async def apply(connection: Connection, schema: str, batch: Sequence[Recorded]) -> None:
    summaries = await earlier_episodes(connection, schema, batch, decode_summary)
    earlier = len(summaries)
    steps: list[tuple[int, int, int, bool, bool | None, int | None]] = []
    starts = Starts()
    for recorded in batch:
        event = recorded.event
        if type(event) is events.Created:
            summaries[recorded.stream] = begin(recorded, event)
            if not event.spec.regrade:
                starts.add(event.spec.owner, recorded.time_us)
            continue
        summary = summaries[recorded.stream]
        fold(summary, recorded)
        if type(event) is events.Judged:
            passed = event.kind == "passed"
            steps.append(
                (summary.position, event.step, recorded.version, event.private, passed, event.points)
            )
        elif type(event) is events.StepFailed:
            steps.append((summary.position, event.step, recorded.version, event.private, None, None))

    touched = list(summaries.values())
    await for_each(
        connection,
        f"UPDATE {schema}.episodes SET status = $2, landing = $3, document = $4 WHERE id = $1",
        [
            (summary.id, summary.status, summary.landing, wire.encode(summary))
            for summary in touched[:earlier]
        ],
    )
    await copy(connection, schema, "episodes", [_row(summary) for summary in touched[earlier:]])
    await copy(connection, schema, "steps", steps)
    await starts.write(connection, schema)


def _row(summary: Summary) -> tuple[object, ...]:
    spec = summary.spec
    return (
        summary.position,
        summary.id,
        as_key(spec.owner),
        spec.challenge.id,
        as_key(spec.model),
        level_of(spec),
        summary.status,
        summary.landing,
        spec.rejudges if spec.regrade else None,
        wire.encode(summary),
    )


HISTORY = Projection(
    name="history",
    code_version=5,
    reads=shapes_in("episode"),
    tables=TABLES,
    apply=apply,
    indexes=INDEXES,
)
