import asyncio

import asyncpg
import pytest

from runstone.engine.domain.events import ClaimsReleased, Resumed, chain
from runstone.engine.domain.events.catalog import LOG_STREAM, BlobErased
from runstone.engine.domain.events.wire import UnreadableEvent
from runstone.engine.log.appending import Blob, Conflict, Head, NewEvent
from runstone.engine.log.feed import Feed
from runstone.engine.log.store import EventLog, read_range


def entries(*marks):
    return [NewEvent(Resumed(mark), Blob.of(mark)) for mark in marks]


async def contents(log, stream):
    return [(row.position, row.content_as(str)) for row in await log.read_stream(stream, content=True)]


async def test_each_event_is_hashed_onto_the_one_before(log):
    head = await log.append(Head("a"), [*entries("nul \0 and 語"), NewEvent(ClaimsReleased())])
    head = await log.append(head, entries("last"))
    previous = chain.NO_HASH
    for row in await log.read_stream("a"):
        assert row.previous_hash == previous
        body = chain.commitment(row.salt, row.body)
        previous = chain.event_hash(previous, "a", row.version, row.wire_type, body, row.content_commitment)
        assert row.hash == previous
    assert head == Head("a", 3, previous)
    assert await contents(log, "a") == [(0, "nul \0 and 語"), (1, None), (2, "last")]


async def test_equal_contents_have_unlike_commitments(log):
    await log.append(Head("a"), entries("same", "same"))
    rows = await log.pool.fetch(
        "SELECT b.salt, content, content_commitment FROM blobs b JOIN events USING (position)"
    )
    assert all(chain.commitment(salt, content) == commitment for salt, content, commitment in rows)
    assert len({row["content_commitment"] for row in rows}) == 2


async def test_a_conflict_fails_one_append_and_leaves_no_gap(log):
    await log.append(Head("b"), entries("first"))
    results = await asyncio.gather(
        *(log.append(Head(stream), entries(f"{stream}1", f"{stream}2")) for stream in "abc"),
        return_exceptions=True,
    )
    assert [type(result) for result in results] == [Head, Conflict, Head]
    assert await log.pool.fetchval("SELECT count(DISTINCT xmin::text) FROM events") == 2
    assert await contents(log, "a") == [(1, "a1"), (2, "a2")]
    assert await contents(log, "b") == [(0, "first")]
    assert await contents(log, "c") == [(3, "c1"), (4, "c2")]


async def test_an_append_that_the_database_refuses_fails_alone(log):
    appends = (log.append(Head(stream), entries("x")) for stream in ("a", "\0", "c"))
    results = await asyncio.gather(*appends, return_exceptions=True)
    assert [isinstance(result, Head) for result in results] == [True, False, True]


async def test_a_head_must_match_in_both_version_and_hash(log):
    head = await log.append(Head("a"), entries("first"))
    for wrong in (head._replace(version=2), head._replace(hash=b"x" * 32), head._replace(stream="b")):
        with pytest.raises(Conflict):
            await log.append(wrong, entries("second"))
    assert await log.append(head, []) == head
    assert await log.size() == 1


async def test_racing_updates_each_decide_on_the_latest_history(log):
    logs = [log, EventLog(log.pool)] * 3
    await asyncio.gather(*(each.update("a", lambda history: entries(str(len(history)))) for each in logs))
    assert await contents(log, "a") == [(n, str(n)) for n in range(6)]


async def test_a_writer_that_is_cancelled_does_not_hold_up_the_others(log):
    first, second = (asyncio.create_task(log.append(Head(stream), entries("x"))) for stream in "ab")
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).version == 1


async def test_a_stream_is_read_by_page_type_and_version(log):
    await log.append(Head("a"), [*entries("1", "2"), NewEvent(ClaimsReleased()), *entries("4", "5")])
    page = await log.read_stream("a", after=1, limit=2, types=["resumed/1"])
    assert [(row.version, row.content) for row in page] == [(2, None), (4, None)]
    assert (await log.read_versions("a", [5, 1, 9])).keys() == {1, 5}
    assert [await log.read_content("a", version, str) for version in (3, 4, 9)] == [None, "4", None]
    assert [recorded.position for recorded in await read_range(log.pool, 1, 4, ["resumed/1"])] == [1, 3]


async def test_a_range_never_skips_an_event_of_an_unknown_type(log):
    await log.pool.execute("INSERT INTO events VALUES (0, 0, 1, 'a', 'newer/1', '', '{}', NULL, '', '')")
    with pytest.raises(UnreadableEvent):
        await read_range(log.pool, 0, 1, ["resumed/1"])


async def test_the_database_refuses_to_change_history(log):
    await log.append(Head("a"), entries("first"))
    for statement in [
        "UPDATE events SET body = ''",
        "UPDATE blobs SET content = ''",
        "UPDATE blobs SET content = NULL, salt = NULL",
        "UPDATE log_head SET size = 0",
        "UPDATE log_head SET time_us = 0",
        *(
            f"{verb} {table}"
            for verb in ("DELETE FROM", "TRUNCATE")
            for table in ("events", "blobs", "log_head")
        ),
    ]:
        with pytest.raises(asyncpg.RaiseError, match="is refused"):
            await log.pool.execute(statement)


async def test_only_content_whose_erasure_is_recorded_can_be_erased(log):
    erase = "UPDATE blobs SET content = NULL, salt = NULL WHERE position = $1"
    await log.append(Head("a"), entries(*map(str, range(11))))
    await log.append(Head(LOG_STREAM), [NewEvent(BlobErased(10, "operator", '{"position":1,'))])
    await log.pool.execute(erase, 10)
    with pytest.raises(asyncpg.RaiseError):
        await log.pool.execute(erase, 1)
    assert (await contents(log, "a"))[-2:] == [(9, "9"), (10, None)]


async def test_a_watcher_hears_of_events_from_before_and_after_it_listened(database_url, log):
    feed, head = Feed(database_url), await log.append(Head("a"), entries("before"))
    with feed.watch("a") as watch:
        following = asyncio.create_task(feed.follow())
        assert await watch.until(lambda: watch.version == 1, 30)
        await log.append(head, [NewEvent(ClaimsReleased())])
        await asyncio.wait_for(feed.appended.wait(), 30)
        following.cancel()
        assert (watch.version, watch.wire_type) == (2, "claims_released/1")
