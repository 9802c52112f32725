"""The short form of `make faults`, and proof that each of its checks can fail."""

import copy
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace

from ops.faults import checks
from ops.faults.injection import MIX
from ops.faults.suite import open_suite
from runstone.engine.domain import events
from runstone.engine.log.database import own_connection
from tests.support.deployment import eventually


@pytest.fixture(scope="module")
async def suite():
    with tempfile.TemporaryDirectory(prefix="runstone-faults-") as folder:
        async with open_suite(Path(folder), seed=1, lease=3, workers=2) as suite:
            suite.problems = await suite.round(len(MIX))
            yield suite


# One test, because each test process would otherwise run the round again.
async def test_nothing_is_lost_to_one_fault_of_each_kind_and_every_check_notices_damage(suite):
    assert suite.problems == []
    assert set(suite.injector.counts) == set(MIX)

    notices_damage_to_streams(suite)
    await notices_an_altered_export(suite)
    await notices_an_altered_board(suite)
    await notices_a_container(suite.cluster)


def notices_damage_to_streams(suite):
    told, episode = suite.traffic.told, suite.undisturbed["quiz"]
    rows = suite.streams[episode]
    verdict = next(row for row in rows if isinstance(row.event, events.Judged))
    without = suite.streams | {episode: [row for row in rows if row is not verdict]}
    altered = replace(verdict, event=replace(verdict.event, points=7))
    rescored = copy.deepcopy(told)
    rescored.scores[episode] += 1

    def having(*changed):
        return suite.streams | {episode: list(changed)}

    assert "has lost event" in next(checks.acknowledged(without, told))
    assert "made twice" in next(checks.acknowledged(suite.streams | {"ep_twin": rows}, told))
    assert "0 verdicts" in next(checks.one_verdict(without, told))
    assert "2 verdicts" in next(checks.one_verdict(having(verdict, *rows), told))
    assert "out of turn" in next(checks.one_ending(having(*rows, rows[-1])))
    assert "never ended" in next(checks.one_ending(having(*rows[:-1])))
    assert "has verdicts" in next(checks.same_scores(having(altered), told, suite.undisturbed))
    bought_again = suite.model.calls + Counter([rows[0].event.spec.model])
    assert "made 31 calls" in next(
        checks.nothing_bought_twice(having(*rows), bought_again, suite.injector.silenced, 8)
    )
    more = Counter({name: count + 1_000 for name, count in suite.model.calls.items()})
    assert "turns" in next(checks.no_turn_bought_twice(suite.streams, suite.trials, more))
    assert "scored" in next(checks.same_scores(suite.streams, rescored, suite.undisturbed))


async def notices_an_altered_export(suite):
    export = suite.cluster.home / "export.jsonl"
    lines = export.read_bytes().splitlines(keepends=True)
    del lines[len(lines) // 2]
    export.write_bytes(b"".join(lines))

    assert len(await checks.audit_file(suite.cluster, export, suite.key)) == 2


async def notices_an_altered_board(suite):
    async with own_connection(suite.cluster.url) as connection:
        tables = (
            "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname ~ 'leaderboard'"
        )
        for (table,) in await connection.fetch(tables):
            await connection.execute(f"DELETE FROM {table}")

    assert await checks.rebuild(suite.cluster)


async def notices_a_container(cluster):
    async with cluster.running(cluster.workers[:1]):
        await eventually(lambda: checks.no_containers(cluster, 0))
