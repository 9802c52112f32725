import asyncio
import sys
from pathlib import Path
from subprocess import PIPE

from runstone.engine.domain.events import Resumed
from runstone.engine.log.appending import Head, NewEvent
from runstone.engine.log.store import read_range

WRITER = Path(__file__).with_name("writer.py")


async def test_a_reader_sees_each_committed_event_once_and_in_order(database_url, log):
    writers = [
        await asyncio.create_subprocess_exec(
            sys.executable, WRITER, database_url, name, stdin=PIPE, stdout=PIPE
        )
        for name in "abc"
    ]
    for writer in writers:
        assert await writer.stdout.readline() == b"ready\n"
    writing = asyncio.gather(*(writer.communicate(b"go\n") for writer in writers))

    seen, cursor, pages = [], 0, 0
    while not writing.done() or cursor < await log.size():
        size = await log.size()
        seen += await read_range(log.pool, cursor, size, ["resumed/1"])
        cursor, pages = size, pages + (size > cursor)

    committed = b" ".join(output for output, _ in await writing).decode().split()
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert pages > 1
    assert [recorded.position for recorded in seen] == list(range(len(committed)))
    assert [recorded.time_us for recorded in seen] == sorted(recorded.time_us for recorded in seen)
    for stream in {mark.partition(".")[0] for mark in committed}:
        marks = [mark for mark in committed if mark.startswith(stream)]
        assert [(r.version, r.event.by) for r in seen if r.stream == stream] == list(enumerate(marks, 1))


async def test_time_stands_still_while_the_clock_is_behind_the_log(log):
    ahead = await log.pool.fetchval("UPDATE log_head SET time_us = 4e15 RETURNING time_us")
    await log.append(Head("a"), [NewEvent(Resumed("owner"))])
    assert [recorded.time_us for recorded in await log.history("a")] == [ahead]
