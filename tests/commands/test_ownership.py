"""With no server, work belongs to the command that starts it."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from ops.faults.terminals import CASES, LANES, Terminal, open_terminals, output_of, working_in
from runstone.cli.connection import HomeClient
from runstone.cli.home_server import running_server
from runstone.engine.providers.scripted import scripted_endpoint
from tests.support.deployment import eventually, run_command
from tests.support.processes import started

START = ("episode", "start", "count", "--model", "openai:m")


@pytest.fixture(scope="module")
async def published(tmp_path_factory):
    home = tmp_path_factory.mktemp("published") / "home"
    async with open_terminals(home, 1):
        return home


@pytest.fixture
def home(published, tmp_path):
    return shutil.copytree(published, tmp_path / "home")


@pytest.fixture
async def terminals(home):
    """The first one's provider stops halfway. The other's answers at once."""
    ours, theirs = Terminal(home), Terminal(home)
    theirs.may_finish.set()
    async with scripted_endpoint(ours.answer) as ours.url, scripted_endpoint(theirs.answer) as theirs.url:
        yield ours, theirs
        ours.may_finish.set()


def serving(terminal):
    return started("serve", "--port=0", env=terminal.variables)


async def test_a_server_leaves_a_living_command_s_episode_and_fails_a_killed_one_s(terminals):
    ours, theirs = terminals
    queued = await ours.run(*START, "--no-wait")
    command = await ours.begin(*START)
    await ours.is_halfway.wait()

    def statuses():
        with HomeClient(lambda: running_server(ours.home)) as client:
            return [(each.status, each.stop_reason) for each in client.episodes.list()]

    async with serving(theirs):
        await eventually(lambda: statuses() == [("running", None), ("completed", None)])
        command.kill()
        await eventually(lambda: statuses() == [("failed", "interrupted"), ("completed", None)])
    assert (queued["status"], len(ours.asked), len(theirs.asked)) == ("queued", 2 * LANES, CASES)
    assert queued["holdup"]["code"] == "no_worker"


async def test_a_killed_command_s_episode_is_resumed_and_rejudged_only_by_asking(home, terminals):
    ours, theirs = terminals
    command = await ours.begin(*START)
    await ours.is_halfway.wait()
    command.kill()
    await eventually(lambda: not working_in(home))

    (episode,) = (await theirs.run("episode", "list"))["items"]
    assert (episode["stop_reason"], theirs.asked) == ("interrupted", [])
    assert (await theirs.run("episode", "resume", episode["id"]))["score"] == 100
    assert (await theirs.run("episode", "rejudge", episode["id"]))["score"] == 100
    assert (len(theirs.asked), list((home / "commands").iterdir())) == (CASES - LANES, [])


async def test_a_command_records_the_calls_in_flight_when_its_episode_is_stopped(terminals):
    ours, theirs = terminals
    command = await ours.begin(*START)
    await ours.is_halfway.wait()
    (episode,) = (await theirs.run("episode", "list"))["items"]
    await theirs.run("episode", "cancel", episode["id"])

    assert b"calls that were in flight" in await command.stderr.readline()
    ours.may_finish.set()
    ended = await output_of(command)

    assert (ended["status"], ended["landing"], len(ours.asked)) == ("cancelled", False, 2 * LANES)


async def test_an_interrupted_own_machine_run_goes_on_with_the_same_command(terminals):
    ours, theirs = terminals
    run = ("challenge", "run", "count", "--model", "openai:m")
    command = await ours.begin(*run)
    await ours.is_halfway.wait()
    command.send_signal(signal.SIGINT)
    await output_of(command)

    (episode,) = (await theirs.run("episode", "list"))["items"]
    finished = await theirs.run(*run)

    assert (episode["stop_reason"], finished["id"], finished["score"]) == ("interrupted", episode["id"], 100)
    assert len(theirs.asked) == CASES - LANES


async def test_an_agent_s_server_runs_only_its_own_episodes_and_outlasts_the_home_s(terminals):
    ours, theirs = terminals
    arguments = ["-m", "runstone.cli", "mcp"]
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=ours.variables)
    ) as agent:
        async with serving(theirs):
            assert not (await agent.call_tool("find_challenges", {})).is_error
        await theirs.run("episode", "start", "count", "--model", "openai:queued", "--no-wait")
        assert not (await agent.call_tool("start_run", {"challenge": "count", "model": "openai:m"})).is_error
        await ours.is_halfway.wait()

    listed = (await theirs.run("episode", "list"))["items"]
    assert [(each["status"], each["stop_reason"]) for each in listed] == [
        ("failed", "interrupted"),
        ("queued", None),
    ]
    assert (set(ours.asked), theirs.asked) == ({"m"}, [])


@pytest.mark.parametrize("is_served", [False, True])
async def test_a_key_that_is_given_is_used(terminals, is_served):
    terminal = terminals[1]
    async with serving(terminal) if is_served else contextlib.nullcontext():
        made = await terminal.run("keys", "create", "--user", "ada", "--scopes", "read:episodes")
        codes = [
            (
                await run_command(
                    "users", "list", "--json", env=terminal.variables | {"RUNSTONE_API_KEY": key}
                )
            ).json
            for key in (made["secret"], "rsk_unknown")
        ]

    assert [each["error"]["code"][:4] for each in codes] == ["FORB", "UNAU"]


async def test_a_demo_that_serves_uses_the_key_that_is_given(terminals):
    terminal = terminals[1]
    env = terminal.variables | {"RUNSTONE_API_KEY": "rsk_unknown"}

    ran = await run_command("demo", "--model", "openai:m", "--serve", "--port=0", "--json", env=env)

    assert (ran.json["error"]["code"], terminal.asked) == ("UNAUTHENTICATED", [])


async def test_revoking_a_key_on_the_wrong_home_makes_no_installation(tmp_path):
    ran = await run_command("keys", "revoke", "key_" + "0" * 20, env={"RUNSTONE_HOME": str(tmp_path / "new")})

    assert ("holds no Runstone installation" in ran.stderr, (tmp_path / "new").exists()) == (True, False)


async def test_no_reading_command_makes_an_installation(tmp_path, databases):
    env = {"RUNSTONE_HOME": str(tmp_path / "new"), "OLLAMA_HOST": "127.0.0.1:9"}
    async with databases.fresh(migrated=False) as url:
        on_home, outside, again = [
            await run_command("audit", "key", env=env | variables)
            for variables in ({}, {"RUNSTONE_DATABASE_URL": url}, {"RUNSTONE_DATABASE_URL": url})
        ]

    assert {(ran.exit_code, ran.stdout) for ran in (on_home, outside, again)} == {(2, "")}
    assert "holds no Runstone installation" in on_home.stderr
    assert not (tmp_path / "new").exists()


async def test_doctor_tries_out_a_new_home_without_making_an_installation(tmp_path, deployment):
    (tmp_path / "runstone.toml").write_text("[sandbox]\nenabled = false")

    ran = await run_command(
        "doctor", "--json", env={"RUNSTONE_HOME": str(tmp_path), "OLLAMA_HOST": deployment.url}
    )

    assert (ran.exit_code, [path.name for path in tmp_path.iterdir()]) == (0, ["runstone.toml"])
    assert "installation" in {check["name"] for check in ran.json["checks"]}


SCRIPT = """
import gc, signal, sys, weakref, runstone
assert "urllib3" not in sys.modules
class Weights: pass
weights = Weights()
weights.cycle, freed = weights, weakref.ref(weights)
gc.disable()
handler = signal.getsignal(signal.SIGINT)
client = runstone.Client()
episode = client.episodes.start("count", "openai:m", limit=2)
print(client.episodes.wait(episode.id).status, "runstone.cli.hosting" in sys.modules)
assert signal.getsignal(signal.SIGINT) is handler
del weights
gc.collect()
assert (freed(), gc.isenabled()) == (None, False), "The collector is the program's own."
"""


async def test_a_client_with_no_address_uses_the_homes_server_or_starts_one(terminals):
    _, theirs = terminals

    async def run_script():
        run, variables = [sys.executable, "-c", SCRIPT], os.environ | theirs.variables
        ran = await asyncio.to_thread(subprocess.run, run, env=variables, capture_output=True, text=True)
        return ran.returncode, ran.stdout, ran.stderr

    assert await run_script() == (0, "completed True\n", "")
    async with serving(theirs):
        await eventually(lambda: running_server(theirs.home))
        assert await run_script() == (0, "completed False\n", "")


def test_a_command_that_only_reads_loads_neither_a_worker_nor_the_pages(home):
    program = "import sys; from runstone.cli.main import main; main(); print(*sys.modules)"

    for command in ("challenge list", "episode list", "leaderboard count"):
        ran = subprocess.run(
            [sys.executable, "-c", program, *command.split()],
            env={**os.environ, "RUNSTONE_HOME": str(home)},
            capture_output=True,
            text=True,
            check=True,
        )

        loaded = set(ran.stdout.split())
        assert ("litestar" in loaded, ran.stderr) == (True, "")
        assert not loaded & {"aiohttp", "pgqueuer", "pydantic", "runstone.api.pages"}, command


def test_a_client_makes_an_installation_for_what_a_command_would_and_not_to_read(tmp_path):
    program = """
import runstone
try:
    runstone.Client().accounts.identity()
except runstone.Refusal as refusal:
    print(refusal.code, runstone.Client().accounts.create_key(["read:challenges"]).user)
"""
    variables = {**os.environ, "RUNSTONE_HOME": str(tmp_path / "home")}

    ran = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True)

    assert (ran.stdout.split(), ran.stderr) == (["NO_INSTALLATION", "operator"], "")
