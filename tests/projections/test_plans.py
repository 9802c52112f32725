import json

from ops.bench import synthetic
from runstone.engine.domain.digests import challenge_id
from runstone.projections.history import queries
from runstone.projections.provenance.queries import provenance
from runstone.projections.traces.queries import calls


class Explaining:
    """Stands where the pool would, and notes the most rows that any part of a query's plan looked at."""

    def __init__(self, connection):
        self._connection = connection
        self.most_rows = 0

    async def fetch(self, query, *arguments):
        explained = await self._connection.fetchval(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}", *arguments)
        nodes = [json.loads(explained)[0]["Plan"]]
        for node in nodes:
            nodes += node.get("Plans", [])
            rows = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
            self.most_rows = max(self.most_rows, rows)
        return await self._connection.fetch(query, *arguments)

    async def fetchval(self, query, *arguments):
        return (await self.fetch(query, *arguments))[0][0]


async def test_no_read_looks_at_many_more_rows_than_it_returns(log, make_projector):
    ids = await synthetic.fill(log, episodes=3_000, cases=2)
    await make_projector()
    summary = await queries.episode(log.pool, ids[1_500])
    filters = [
        {},
        {"owner": "user-3"},
        {"owner": "nobody"},
        {"challenge_id": challenge_id("synthetic-1")},
        {"model": "lab:model-1"},
        {"status": "completed"},
        {"status": "failed"},
        {"provenance": "platform_verified"},
        {"provenance": "self_reported"},
    ]
    reads = [
        *(lambda db, f=f: queries.episodes(db, **f, before=summary.position, limit=10) for f in filters),
        lambda db: queries.episode(db, summary.id),
        queries.unfinished_episodes,
        lambda db: queries.starts(db, "user-3", 0),
        lambda db: queries.count_open(db, "user-3"),
        lambda db: queries.settled_steps(db, summary, queries.StepChoice(True), beyond=-1, limit=10),
        lambda db: provenance(db, ids[:10]),
        lambda db: calls(db, summary, limit=10, public_only=False),
    ]
    for number, read in enumerate(reads):
        explaining = Explaining(log.pool)
        await read(explaining)
        assert explaining.most_rows <= 100, number
