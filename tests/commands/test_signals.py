"""However a process is told to stop, it stops, and so does the database that it started."""

import asyncio
import os
import signal
import sys
import time
from subprocess import PIPE

import psutil
import pytest

from ops.faults.relay import open_relay
from ops.faults.terminals import working_in
from runstone.engine.log.database import own_connection
from tests.support.deployment import eventually
from tests.support.processes import started, write_settings

STUCK = """
import asyncio, contextlib, time
from runstone.cli import lifetime

@contextlib.asynccontextmanager
async def never_closing():
    yield
    time.sleep(600)

lifetime.CLOSING_SECONDS = 0.2
with lifetime.in_thread(never_closing()):
    print(flush=True)
    lifetime.wait_for_signal()
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("signals")
    write_settings(home, "http://127.0.0.1:9/v1", sandbox={"enabled": False})
    return home


@pytest.mark.parametrize(
    "numbers", [[signal.SIGHUP] * 2, [signal.SIGINT] * 2], ids=["hang-up", "Ctrl-C twice"]
)
async def test_no_database_is_left_running(home, numbers):
    async with started("worker", env={"RUNSTONE_HOME": str(home)}) as (process, _):
        assert working_in(home)
        for number in numbers:
            process.send_signal(number)
            time.sleep(0.002)
        await process.wait()
    await eventually(lambda: not working_in(home))


async def test_ctrl_c_while_it_loads_prints_no_traceback(home):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "runstone.cli", "worker"),
        env=os.environ | {"RUNSTONE_HOME": str(home)},
        stderr=PIPE,
    )
    await eventually(lambda: sum(psutil.Process(process.pid).cpu_times()[:2]) > 0.1)
    process.send_signal(signal.SIGINT)

    assert b"Traceback" not in (await process.communicate())[1]


async def test_sigterm_ends_a_start_that_is_waiting_for_the_database(home, database_url):
    async with own_connection(database_url) as holder:
        # A start takes the lock only if it has something to migrate.
        await holder.execute("DELETE FROM migrations WHERE number = (SELECT max(number) FROM migrations)")
        await holder.execute("SELECT pg_advisory_lock(hashtext('runstone migrations'))")
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "runstone.cli", "worker"),
            env=os.environ | {"RUNSTONE_HOME": str(home), "RUNSTONE_DATABASE_URL": database_url},
            stderr=PIPE,
        )
        await eventually(lambda: holder.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        process.terminate()

        assert ((await process.communicate())[1], process.returncode) == (b"", 0)


async def test_sigterm_ends_a_server_whose_database_is_silent(home, database_url):
    async with open_relay(database_url) as relay:
        env = {"RUNSTONE_HOME": str(home), "RUNSTONE_DATABASE_URL": relay.url}
        async with started("serve", "--port=0", "--no-worker", env=env) as (process, _):
            relay.silence()
            relay.is_dark = True
            process.terminate()
            await asyncio.wait_for(process.wait(), 30)


async def test_sigterm_ends_a_process_that_cannot_close():
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", STUCK, stdout=PIPE)
    await process.stdout.readline()
    process.terminate()

    assert await asyncio.wait_for(process.wait(), 30) == 1
