from random import Random

import msgspec
import pytest

from runstone.engine.domain.ranking.moves import MOVES_SHOWN
from runstone.engine.domain.ranking.v2 import RANKED_EVENTS, Ranking
from runstone.projections.leaderboard import boards, timeline
from runstone.projections.leaderboard.differences import differences
from runstone.projections.leaderboard.projection import LEADERBOARD, decode_draws
from runstone.projections.rows import END_OF_LOG
from tests.leaderboard.given import FOUR_CASES, cancelled, completed, in_turn, standings_of
from tests.support import histories


async def project(pool, history, *, schema="leaderboard", batch_sizes=lambda: 1000):
    left = [each for each in histories.recorded(history) if isinstance(each.event, RANKED_EVENTS)]
    async with pool.acquire() as connection, connection.transaction():
        await connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}")
        await connection.execute((LEADERBOARD.tables + LEADERBOARD.indexes).format(schema=schema))
        while left:
            size = batch_sizes()
            await LEADERBOARD.apply(connection, schema, left[:size])
            del left[:size]


async def given(log, history, **options):
    await histories.append(log, history)
    await project(log.pool, history, **options)


def ranks(standings):
    return {row.entry: row.rank for row in standings.rows + standings.unranked}


@pytest.mark.parametrize("seed", range(3))
async def test_the_projection_equals_the_pure_fold_at_every_position(log, monkeypatch, seed):
    monkeypatch.setattr(histories, "MODELS", histories.MODELS[:2])
    monkeypatch.setattr(histories, "USERS", histories.USERS[:1])
    history, rng = histories.history(seed, episodes=35), Random(seed)
    await given(log, history, batch_sizes=lambda: rng.choice((1, 1, 2, 7, 30)))
    ranking, expected, by_position = Ranking(), {}, []
    for each in histories.recorded(history):
        if entries := ranking.feed(each):
            expected = expected | {entries[0].board: standings_of(ranking, entries[0].board)}
        by_position.append((each.position, expected))
    rng.shuffle(by_position)
    for position, expected in by_position:
        found = await boards.revisions(log.pool, None, position)
        tables = {each.board.id: await boards.remembered_table(log.pool, each) for each in found}
        assert {board: table.standings() for board, table in tables.items()} == expected


async def test_each_change_names_its_event_and_exactly_the_ranks_that_it_moved(log):
    rng = Random(4)
    scripts = [
        histories.episode(rng, FOUR_CASES, rng.choice(histories.ENDINGS[:4]), model=f"lab:{rng.randrange(6)}")
        for _ in range(40)
    ]
    history = in_turn(*(each.disqualify() if rng.random() < 0.3 else each for each in scripts))
    await given(log, history)
    ranking, before, expected = Ranking(), {}, []
    for each in histories.recorded(history):
        if entries := ranking.feed(each):
            after = ranks(standings_of(ranking, entries[0].board))
            moved = {key: (before.get(key), rank) for key, rank in after.items() if before.get(key) != rank}
            expected += [(each.position, each.stream, moved)] * (each.version > 1)
            before = after

    (revision,), found, cursor = await boards.revisions(log.pool, None), [], END_OF_LOG
    while page := await timeline.changes(log.pool, revision, before=cursor, limit=7):
        cursor = page[-1].position
        for change in page:
            moves = {m.entry: (m.rank_before, m.rank_after) for m in (change.shift.own, *change.shift.others)}
            found.append((change.position, change.episode, {k: v for k, v in moves.items() if v[0] != v[1]}))
    assert found[::-1] == expected


async def test_a_change_that_moves_many_entries_lists_the_best_placed_or_the_one_followed(log):
    others = (completed("+---", model=f"lab:{number}") for number in range(MOVES_SHOWN + 5))
    await given(log, in_turn(*others, completed("++++")))
    (revision,) = await boards.revisions(log.pool, None)
    (change,) = await timeline.changes(log.pool, revision, before=END_OF_LOG, limit=1)
    assert (len(change.shift.others), change.shift.others_moved) == (MOVES_SHOWN, MOVES_SHOWN + 5)
    last = max(row.entry for row in (await boards.read_table(log.pool, revision)).standings(1).rows)
    (change,) = await timeline.changes(log.pool, revision, before=END_OF_LOG, limit=1, following=last)
    assert [(move.entry, move.rank_before, move.rank_after) for move in change.shift.others] == [(last, 1, 2)]


async def test_a_time_is_the_last_position_written_by_then(log):
    assert await boards.position_at(log.pool, 2**60) == -1
    await histories.append(log, in_turn(completed("++++")))
    times = [time for (time,) in await log.pool.fetch("SELECT time_us FROM events ORDER BY position")]
    for time in (*times, *(time - 1 for time in times), times[-1] + 1):
        assert await boards.position_at(log.pool, time) == sum(each <= time for each in times) - 1


async def test_an_edited_or_missing_row_is_a_difference_from_a_fresh_build(log):
    history = in_turn(
        completed("+---"), completed("++--", model="lab:large"), cancelled("", model="lab:gone")
    )
    await given(log, history)
    await project(log.pool, history, schema="fresh")
    assert await differences(log.pool, "leaderboard", "fresh") == []

    query = "SELECT position, tally FROM leaderboard.tallies WHERE entry = 0 ORDER BY position DESC"
    position, stored = await log.pool.fetchrow(query)
    tally = decode_draws(stored)
    tally.points = [max(tally.points)] * 4
    edit = "UPDATE leaderboard.tallies SET tally = $2 WHERE position = $1"
    await log.pool.execute(edit, position, msgspec.json.encode(tally))
    await log.pool.execute("DELETE FROM leaderboard.entries WHERE encode(definition, 'escape') LIKE '%gone%'")
    found = {each.model: each for each in await differences(log.pool, "leaderboard", "fresh")}
    assert (found["lab:small"].old.score, found["lab:small"].new.score) == (100, 25)
    assert (found["lab:large"].fields, found["lab:gone"].old) == (("rank",), None)
