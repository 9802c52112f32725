"""Reads of provenance labels."""

from collections.abc import Iterable

from runstone.engine.domain.episode.provenance import Provenance
from runstone.engine.log.database import Queryable
from runstone.projections.provenance.projection import decode_provenance


async def provenance(db: Queryable, ids: Iterable[str]) -> dict[str, Provenance]:
    """By episode id. An id that names no episode is left out."""
    rows = await db.fetch(
        "SELECT id, document FROM provenance.episodes WHERE id = ANY($1::text[])", list(ids)
    )
    return {episode: decode_provenance(document) for episode, document in rows}
