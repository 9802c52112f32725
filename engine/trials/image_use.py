"""Which images trials still use. Only those stay in the database for other engines to load."""

from runstone.engine.log.database import Queryable

IN_USE = (
    "SELECT DISTINCT unnest(ARRAY[agent, coalesce(verifier, agent)]) AS image FROM image_pins"
    " WHERE used_at > now() - interval '1 day'"
)


async def forget_unused_images(database: Queryable) -> None:
    await database.execute(f"DELETE FROM image_chunks WHERE image NOT IN ({IN_USE})")
