"""A process that appends to streams of its own, rolling some appends back. Prints those that committed."""

import asyncio
import contextlib
import sys
from random import Random

from runstone.engine.domain.events import Resumed
from runstone.engine.log.appending import Head, NewEvent
from runstone.engine.log.database import open_pool
from runstone.engine.log.store import EventLog


class RolledBack(Exception):
    pass


async def write(log, stream):
    rng, head = Random(stream), Head(stream)
    for turn in range(30):
        marks = [f"{stream}.{turn}.{n}" for n in range(rng.randint(1, 3))]
        entries = [NewEvent(Resumed(mark)) for mark in marks]
        way = rng.choice(("grouped", "grouped", "slow", "rolled back"))
        with contextlib.suppress(RolledBack):
            if way == "grouped":
                head = await log.append(head, entries)
            else:
                async with log.transaction() as connection:
                    written = await log.append(head, entries, on=connection)
                    await asyncio.sleep(0.001)
                    if way == "rolled back":
                        raise RolledBack
                head = written
            print(*marks)


async def main(url, name):
    async with open_pool(url, 4) as pool:
        log = EventLog(pool)
        print("ready", flush=True)
        sys.stdin.readline()
        await asyncio.gather(*(write(log, f"{name}{n}") for n in range(4)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
