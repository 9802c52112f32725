"""Folds each episode's answers and attempts into its provenance."""

from collections.abc import Sequence
from typing import cast, get_args

import msgspec

from runstone.engine.domain import events
from runstone.engine.domain.episode.provenance import Provenance, ProvenanceEvent, begin, fold
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.log.database import Connection
from runstone.projections.projection import Projection
from runstone.projections.rows import copy, earlier_episodes, for_each

decode_provenance = msgspec.json.Decoder(Provenance).decode


async def apply(connection: Connection, schema: str, batch: Sequence[Recorded]) -> None:
    labels = await earlier_episodes(connection, schema, batch, decode_provenance)
    earlier = len(labels)
    for recorded in batch:
        event = recorded.event
        if type(event) is events.Created:
            labels[recorded.stream] = begin(event)
        else:
            fold(labels[recorded.stream], cast("ProvenanceEvent", event))
    rows = [(stream, wire.encode(label)) for stream, label in labels.items()]
    await for_each(connection, f"UPDATE {schema}.episodes SET document = $2 WHERE id = $1", rows[:earlier])
    await copy(connection, schema, "episodes", rows[earlier:])


PROVENANCE = Projection(
    name="provenance",
    code_version=1,
    reads=(events.Created, *get_args(ProvenanceEvent)),
    tables='CREATE TABLE {schema}.episodes (id text COLLATE "C" PRIMARY KEY, document bytea NOT NULL)',
    apply=apply,
)
