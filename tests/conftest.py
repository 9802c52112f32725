import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from runstone.engine.log.database import open_pool
from runstone.engine.log.embedded import embedded_postgres
from runstone.engine.log.store import EventLog
from tests.support.postgres import Databases

pytest_plugins = ["tests.support.fixtures", "tests.released.stored"]

settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# No test may reach the developer's own deployment, or spend their credit with a provider.
for name in list(os.environ):
    if name.startswith(("RUNSTONE_", "OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_")):
        del os.environ[name]

# `nohup` and a shell's `&` ignore these, and so would the processes that tests stop with them.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def _no_real_home(tmp_path_factory):
    os.environ["RUNSTONE_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
async def databases(tmp_path_factory):
    """For fixtures of a wider scope: `async with databases.fresh() as url`."""
    async with embedded_postgres(tmp_path_factory.mktemp("cluster")) as url:
        databases = Databases(url)
        await databases.prepare()
        yield databases


@pytest.fixture
async def database_url(databases):
    async with databases.fresh() as url:
        yield url


@pytest.fixture
async def pool(database_url):
    async with open_pool(database_url, 8) as pool:
        yield pool


@pytest.fixture
def log(pool):
    return EventLog(pool)
